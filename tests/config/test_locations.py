"""No part of a password is in a URL's text, and a driver still gets the whole password."""

from contextlib import nullcontext, suppress
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest
from helpers import run_cli
from hypothesis import given
from hypothesis import strategies as st

from fim_sql import UsageError
from fim_sql.config.locations import Url, redact_location
from fim_sql.errors import redact_secrets

SECRET = "Zq9"
separators = st.sampled_from([*"'\"@/:?#&=;, \\[]é\n", "%zz", "?x=", "&x=", "://"])
passwords = st.lists(separators, max_size=4).map(lambda parts: SECRET + SECRET.join([*parts, ""]))


@given(passwords, st.sampled_from(["postgresql", "mysql", "sftp", "https", "jdbc:postgresql"]))
def test_no_part_of_a_password_is_shown(password, scheme):
    for text in (
        f"{scheme}://shop:{password}@127.0.0.1:1/db",
        f"{scheme}://shop@127.0.0.1:1/db?password={password}",
        f"{scheme}://127.0.0.1/db?sslmode=require&PWD={password}&connect_timeout=1",
        f"{scheme}://127.0.0.1/db;password={password}",
    ):
        assert SECRET not in f"{Url(text)} {Url(text)!r} {redact_location(Path(text))}"
    assert SECRET not in redact_location(f"host=127.0.0.1 password={password}")


@given(passwords)
def test_libpq_gets_the_password_in_its_own_parameter_or_not_at_all(password):
    def parse_uri(text):
        uri = urlsplit(Url(text).reveal())
        return uri.netloc, parse_qs(uri.query)

    expected = (
        "127.0.0.1:1",
        {"user": ["shop"], "password": [password], "dbname": ["db"], "sslmode": ["allow"]},
    )
    assert parse_uri(f"postgres://shop@127.0.0.1:1/db?password={password}&sslmode=allow") == expected
    with suppress(UsageError) if "?x=" in password else nullcontext():  # It may be read as a parameter.
        assert parse_uri(f"postgres://shop:{password}@127.0.0.1:1/db?sslmode=allow") == expected


@given(passwords)
def test_a_password_in_a_string_literal_of_a_query_is_redacted(password):
    escaped = password.replace("'", "''")
    for literal in (
        f"host=h password={escaped}",
        f"postgresql://u:{escaped}@h/db",
        f"pg://h?password={escaped}",
    ):
        redacted = redact_secrets(f"from postgres_scan('{literal}', 'public', 'lines')")
        assert SECRET not in redacted
        assert redacted.endswith("', 'public', 'lines')")


@pytest.mark.parametrize(
    "text",
    [
        "postgresql://shop@db.internal:5432/shop?sslmode=require",
        "postgresql:///shop?host=/tmp&user=ann@corp",
        "s3://shop/at=12:00/a@b/day-?.csv",
        "abfs://container@account/lines.csv",
        "http://127.0.0.1:8080/a@b.csv",
    ],
)
def test_a_url_without_a_secret_is_shown_whole(text):
    assert str(Url(text)) == text


@pytest.mark.usefixtures("working_directory")
@pytest.mark.parametrize("flag", ["--db", "--rules-out", "--min-support", "--config", "--temp-dir"])
def test_a_url_given_for_another_option_is_shown_without_its_password(flag):
    Path("a.dat").write_text("1 2\n")
    url = f"postgresql://shop@127.0.0.1:1/db?password=it's {SECRET}"
    assert SECRET not in run_cli("mine", "a.dat", flag, url, status=2).stderr
