"""Each basket's customer, local time and instant."""

import os
import re
import shlex
from datetime import UTC, datetime, time
from pathlib import Path

import duckdb
import pandas as pd
import pytest
from helpers import fetch_rows, run_cli

import fim_sql
from fim_sql.errors import PARAMETER_REFERENCE, InputError, UsageError, parse_referenced_value

pytestmark = pytest.mark.usefixtures("working_directory")

LONG = {"basket": "order", "item": "item", "min_count": 1, "max_size": 1, "no_rules": True}


def write_times(*cells, header="at"):
    lines = [f"{index};tea;{cell}" for index, cell in enumerate(cells)]
    Path("a.csv").write_text("\n".join([f"order;item;{header}", *lines, ""]), encoding="utf-8")
    return "a.csv"


def read_times(source, column="time", **options):
    with duckdb.connect() as connection:
        connection.execute("set TimeZone = 'Asia/Tokyo'")
        fim_sql.mine(source, connection=connection, **LONG, **{"time": "at", **options}).close()
        rows = connection.sql(f"select {column} from fim_basket_codes order by basket").fetchall()
    return [value and str(value).removesuffix(" 00:00:00") for [value] in rows]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["24-03-13", "24-03-20", "24-04-02"], ["2024-03-13", "2024-03-20", "2024-04-02"]),
        (["13/03/24", "20/03/24", "02/04/24"], ["2024-03-13", "2024-03-20", "2024-04-02"]),
        (["12/31/99", "1/1/00"], ["1999-12-31", "2000-01-01"]),
        (["01.02.2024 7:05", "NA"], ["2024-02-01 07:05:00", None]),
        (["2024/1/31 11:30 PM", "2024.01.31 12:15:00 a.m."], ["2024-01-31 23:30:00", "2024-01-31 00:15:00"]),
        (["1/13/2024, 12:00:01\u202fPM", "1/14/2024 1:00AM"], ["2024-01-13 12:00:01", "2024-01-14 01:00:00"]),
        (
            ["Wed, 13 Mar 2024 09:30:00 GMT", "March 14, 2024 2:30 pm"],
            ["2024-03-13 09:30:00", "2024-03-14 14:30:00"],
        ),
        (
            ["2024-03-13T09:30:00.25Z", " 2024-03-13 10:00 EST"],
            ["2024-03-13 09:30:00.250000", "2024-03-13 10:00:00"],
        ),
        (["1741943100", ""], ["2025-03-14 09:05:00", None]),
        (["1741943100500"], ["2025-03-14 09:05:00.500000"]),
    ],
)
def test_time_reads_dates_as_people_write_them(cells, expected):
    assert read_times(write_times(*cells)) == expected


@pytest.mark.parametrize("option", ["day + clock", ["day", "clock"], ["clock", "day"], "day || ' ' || clock"])
def test_a_date_and_a_twelve_hour_clock_make_one_time(option):
    source = write_times("2025-03-14;9:05:10 am", "2025-03-15;1:30:00 pm", header="day;clock")
    assert read_times(source, time=option) == ["2025-03-14 09:05:10", "2025-03-15 13:30:00"]


def test_typed_dates_and_clocks_make_one_time():
    source = duckdb.sql(
        "select 1 as \"order\", 'a' as item, timestamp '2025-03-14' as day, time '13:30' as clock"
    )
    for option in ("day + clock", ["day", "clock"]):
        assert read_times(source.to_arrow_table(), time=option) == ["2025-03-14 13:30:00"]


def test_offsets_give_the_instant_and_time_zone_the_calendar():
    source = write_times(
        "2024-01-01T03:30:00Z", "2024-07-01 10:00+0530", "2024-07-01 10:00:00 -03:30", "2024-07-02"
    )
    instants = ["2024-01-01 03:30:00", "2024-07-01 04:30:00", "2024-07-01 13:30:00", "2024-07-02"]
    in_new_york = ["2023-12-31 22:30:00", "2024-07-01 00:30:00", "2024-07-01 09:30:00", "2024-07-02"]
    assert read_times(source) == [
        "2024-01-01 03:30:00",
        "2024-07-01 10:00:00",
        "2024-07-01 10:00:00",
        "2024-07-02",
    ]
    assert (
        read_times(source, "instant")
        == read_times(source, "instant", time_zone="America/New_York")
        == instants
    )
    assert read_times(source, time_zone="America/New_York") == in_new_york
    assert (
        read_times(source, time="\"at\"::timestamptz at time zone 'America/New_York'")[:3] == in_new_york[:3]
    )
    assert read_times(source, time_zone="America/New_York", where='year("at") = 2023') == in_new_york[:1]
    assert len(read_times(source, where="\"at\" < '2024-07-01 12:00:00+00'")) == 2


@pytest.mark.parametrize(
    "offset", ["+05:30", "+0530", " +0530", " +05:30", ".0+05:30", " AM +05:30", " GMT+0530"]
)
def test_every_spelling_of_an_offset_gives_the_same_instant(offset):
    source = write_times(f"2024-07-01 10:00:00{offset}", f"2024-07-01 10:00:00{offset.replace('+', '-')}")
    assert read_times(source, "time || ' ' || instant::time") == [
        "2024-07-01 10:00:00 04:30:00",
        "2024-07-01 10:00:00 15:30:00",
    ]


def test_visits_are_ordered_by_instant():
    lines = [
        f"{customer}{item},{item},{customer},2026-03-01T{clock}"
        for customer in range(3)
        for item, clock in (("razor", "10:00:00+09:00"), ("blades", "05:00:00+00:00"))
    ]
    Path("a.csv").write_text("\n".join(["order,item,customer,sold_at", *lines]))
    with fim_sql.mine("a.csv", customer="customer", time="sold_at", min_count=1) as result:
        [rule] = fetch_rows(result.next(all=True, min_count=1, min_customers=1))
    assert (rule["antecedent"], rule["consequent"]) == (["razor"], ["blades"])


def test_zoned_timestamps_do_not_depend_on_the_machine():
    frame = pd.DataFrame({"order": [1], "item": ["tea"], "at": [datetime(2024, 1, 1, 3, 30, tzinfo=UTC)]})
    frame.to_parquet("a.parquet")
    assert read_times(frame) == ["2024-01-01 03:30:00"]
    assert read_times(frame, time_zone="America/New_York") == ["2023-12-31 22:30:00"]
    options = ["--time", "at", "--by", '"at"::date', "--where", "\"at\"::timestamptz >= '2024-01-01'"]
    run_cli("mine", "a.parquet", *options, "--db", "a.duckdb", env=os.environ | {"TZ": "America/Los_Angeles"})
    with duckdb.connect("a.duckdb") as connection:
        rows = connection.sql("select segment, time::time from fim_segments, fim_basket_codes").fetchall()
    assert rows == [("2024-01-01", time(3, 30))]


@pytest.mark.parametrize(
    ("cells", "header", "expected"),
    [
        (["01/02/2024 13:05"], "at", ["2024-02-01 13:05:00", "2024-01-02 13:05:00"]),
        (["24-03-13"], "at", ["2013-03-24", "2024-03-13"]),
        (["45000,5"], "at", ["2023-03-15 12:00:00"]),
        (["20240213"], "at", ["2024-02-13"]),
        (["2024021309"], "at", ["2024-02-13 09:00:00"]),
        (["946684800"], "at", ["2000-01-01"]),
        (["711"], "at", ["2001-12-12"]),
        (["09:58:11"], "at", ["2000-01-01 09:58:11"]),
        (["30/10/2016;09:58:11"], "day;at", ["2016-10-30 09:58:11"]),
    ],
)
def test_each_hint_for_time_works(cells, header, expected):
    source = write_times(*cells, header=header)
    with pytest.raises(InputError) as error:
        read_times(source)
    hints = [parse_referenced_value(text) for _, text in re.findall(PARAMETER_REFERENCE, str(error.value))]
    assert [read_times(source, time=hint)[0] for hint in hints if hint != "at"] == expected


def test_a_hint_can_be_pasted_into_a_shell():
    source = write_times("20240213")
    hint = run_cli("mine", source, "--time", "at", status=3).stderr.strip().rpartition(" use ")[2]
    assert hint == r"""--time "strptime(\"at\" || '', '%Y%m%d')"."""
    run_cli("mine", source, *shlex.split(hint.removesuffix(".")))


@pytest.mark.parametrize(
    ("cells", "options", "error", "message"),
    [
        (["01/02/2024", "03/04/2024"], {}, InputError, "day or the month first"),
        (["45000", "45001"], {}, InputError, "`time='at'` needs dates.*45000"),
        (["2024-01-01"] * 1500 + ["soon"], {}, InputError, "'at' holds soon, which is not a date"),
        (["", ""], {}, InputError, "is empty"),
        (
            ["2024-01-01"],
            {"time": ["at", '"at"::date']},
            InputError,
            "expected a date, or a date and a clock",
        ),
        (["2024-01-01"], {"time": ["a", "b", "c"]}, UsageError, "a date column and a clock time column"),
        (["2024-01-01"], {"time_zone": "Mars/Base"}, UsageError, "expected an IANA name"),
    ],
)
def test_an_unclear_time_is_refused(cells, options, error, message):
    with pytest.raises(error, match=message):
        read_times(write_times(*cells), **options)


def test_a_customer_id_that_was_saved_as_a_float_is_the_same_customer():
    Path("a.csv").write_text("order,item,who,at\n1,tea,17.0,2024-02-13\n1,jam,17,\n2,tea,NA,\n")
    assert read_times("a.csv", "customer", customer="who") == ["17", None]
