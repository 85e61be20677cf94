// Renders a command's result, as the Python class `ResultTable` serializes it: a sortable table and its glossary.
"use strict";

const INITIAL_ROW_COUNT = 15;
const COLUMN_CLASSES = { item: "item-name", items: "items", text: "text", segment: "text" };

function createResultCell({ kind }, value) {
  const isItems = kind === "item" || kind === "items";
  const children = isItems
    ? itemsAt([value ?? []].flat()).map((item) => itemButton(item, openProduct))
    : [formatValue(kind, value)];
  return element("td", { className: COLUMN_CLASSES[kind] ?? "" }, ...children);
}

// Items are indexes in name order, so every kind of cell sorts by its (first) value. Missing values come last.
function sortResultRows(rows, columnIndex, isAscending) {
  const readKey = (row) => [row[columnIndex]].flat()[0] ?? null;
  return rows.toSorted((firstRow, secondRow) => {
    const [first, second] = [readKey(firstRow), readKey(secondRow)];
    return (first === null) - (second === null) || (isAscending ? 1 : -1) * ((first > second) - (first < second));
  });
}

// The rows of the chosen segment. A table without a segment column applies to every segment.
function selectSegmentRows({ columns, rows }) {
  const segmentIndex = columns.findIndex(({ key }) => key === "segment");
  return segmentIndex < 0 || view.segment === WHOLE
    ? rows
    : rows.filter((row) => row[segmentIndex] === view.segment.name);
}

function createGlossary(columns) {
  const entries = columns
    .filter(({ meaning }) => meaning)
    .map(({ heading, meaning }) => element("div", {}, element("dt", {}, heading), element("dd", {}, meaning)));
  return entries.length > 0 && element("dl", { className: "glossary" }, ...entries);
}

// `rows` are some of the table's. The columns whose key is in `hiddenKeys` have the same value in all of them.
function createResultTable(table, rows = selectSegmentRows(table), hiddenKeys = []) {
  const isHidden = ({ key }) => hiddenKeys.includes(key) || (key === "segment" && view.segment !== WHOLE);
  const columns = table.columns.map((column, index) => ({ ...column, index })).filter((column) => !isHidden(column));
  const card = element("section", { className: "card" }, element("h3", {}, table.title));
  if (!rows.length) {
    card.append(note(`${table.empty_note} ${table.partial_note}`));
    return [card];
  }
  let [sortedRows, rowCount] = [rows, INITIAL_ROW_COUNT];
  const body = element("tbody", {});
  const createRow = (row) => element("tr", {}, ...columns.map((column) => createResultCell(column, row[column.index])));
  const showResultRows = () => {
    body.replaceChildren(...sortedRows.slice(0, rowCount).map(createRow));
    moreButton.textContent = `Show more (${whole(body.rows.length)} of ${whole(rows.length)} shown)`;
    moreButton.hidden = rowCount >= rows.length;
  };
  const moreButton = button("plain", () => {
    const firstNewIndex = rowCount;
    rowCount *= 4;
    showResultRows();
    body.rows[firstNewIndex].querySelector("button")?.focus();
  });
  const headers = columns.map(({ heading, kind, index }, headerIndex) => {
    const sortByColumn = () => {
      const { ariaSort } = headers[headerIndex];
      const isAscending = ariaSort ? ariaSort === "descending" : kind in COLUMN_CLASSES;
      for (const header of headers) header.ariaSort = null;
      headers[headerIndex].ariaSort = isAscending ? "ascending" : "descending";
      sortedRows = sortResultRows(rows, index, isAscending);
      showResultRows();
    };
    return element("th", { scope: "col", className: COLUMN_CLASSES[kind] ?? "" }, button("", sortByColumn, heading));
  });
  const grid = element("table", { className: "result" }, element("thead", {}, element("tr", {}, ...headers)), body);
  card.append(note(`${table.note} ${table.partial_note}`), element("div", { className: "scroller" }, grid), moreButton);
  showResultRows();
  return [card, createGlossary(columns)].filter(Boolean);
}
