// The filtered rules as a CSV file, and on paper.
"use strict";

const MOST_PRINTED = 1000;
const MAX_FILE_NAME_LENGTH = 80;

// A spreadsheet runs a cell that starts with one of these signs, and in some countries starts a cell at each semicolon.
const harmless = (text) => text.replace(/(^|[;\t\r\n])(?=[\s"]*[=+\-@])/g, "$1'");
const csvCell = (value) => (typeof value === "string" ? `"${harmless(value).replaceAll('"', '""')}"` : (value ?? ""));
const csvItems = (items, key) =>
  items.map((item) => (item[key].includes(",") && items.length > 1 ? `“${item[key]}”` : item[key])).join(", ");

function csvOf(rules) {
  const sides = (key, suffix) => [
    [`If${suffix}`, (rule) => csvItems(rule.antecedent, key)],
    [`Then${suffix}`, (rule) => csvItems(rule.consequent, key)],
  ];
  const columns = [
    ...(REPORT.is_segmented ? [["Segment", (rule) => rule.segment.name]] : []),
    ...sides("name", ""),
    ...REPORT.measures.map(({ key, heading }) => [heading, (rule) => rule[key]]),
    ...(REPORT.has_labels ? sides("id", " (ids)") : []),
  ];
  const caveat = caveatOn(rules);
  if (caveat) columns.push(["Note", (rule) => (rule === rules[0] ? caveat : null)]);
  const rows = [columns.map(([heading]) => heading), ...rules.map((rule) => columns.map(([, read]) => read(rule)))];
  // Without the byte order mark, Excel would not read the file as UTF-8.
  return `\ufeff${rows.map((row) => `${row.map(csvCell).join(",")}\r\n`).join("")}`;
}

// Such as `orders-rules-France-yogurt-on-the-left-confidence-40-partial.csv`.
function buildCsvName() {
  const { segment, search, items, also, without, side, rule, marked } = view;
  const listNames = (some) => some.map(({ name }) => name);
  const parts = [
    REPORT.source_stem,
    "rules",
    segment === WHOLE ? "" : segment.name,
    ...(rule ? listNames(rule.items) : [search, ...listNames(items), items.length || search.trim() ? SIDES[side] : ""]),
    ...listNames(also),
    ...listNames(without).map((name) => `without ${name}`),
    ...MINIMUMS.filter(readMinimum).map((key) => `${key} ${readMinimum(key)}`),
    marked ? "one dot" : "",
  ];
  const name = (parts.join(" ").match(/[\p{L}\p{M}\p{N}]+(\.\d+)?/gu) ?? []).join("-");
  return `${[...name].slice(0, MAX_FILE_NAME_LENGTH).join("")}${caveatOn(matches) ? "-partial" : ""}.csv`;
}

function download() {
  const href = URL.createObjectURL(new Blob([csvOf(matches)], { type: "text/csv" }));
  element("a", { href, download: buildCsvName() }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// Paper has no form, so it says in words which rules these are.
function printAllRows() {
  const asked = [
    view.search.trim() && `“${isolated(view.search.trim())}”${SIDES[view.side]}`,
    view.items.length && `${listed(view.items)}${SIDES[view.side]}`,
    view.also.length && listed(view.also),
    ...view.without.map((item) => `no ${listed([item])}`),
    view.marked && describeDotPosition(view.marked),
    view.rule && listed(view.rule.items),
    ...MINIMUMS.filter(readMinimum).map((key) => `${key} of at least ${readMinimum(key)}${key === "lift" ? "" : "%"}`),
  ].filter(Boolean);
  byId("printed").textContent =
    `${counted(matches.length, "rule")}${inSegment(view.segment)}` +
    `${asked.length ? ` with ${conjunction.format(asked)}` : ""}.` +
    (matches.length > MOST_PRINTED ? ` These are the first ${whole(MOST_PRINTED)}; the CSV file has them all.` : "");
  showRows(matches.slice(0, MOST_PRINTED).map((rule) => ({ rule })));
}

function startTakingAway() {
  byId("download").onclick = download;
  byId("print").onclick = () => print();
  addEventListener("beforeprint", () => view.tab === "rules" && printAllRows());
  addEventListener("afterprint", showView);
}
