// The table of rules, a page at a time.
"use strict";

const PAGE_RULES = REPORT.page_rules;

const measureText = ({ key, kind }, rule) => formatValue(kind, rule[key]);
const pageCount = (rows) => Math.max(1, Math.ceil(rows.length / PAGE_RULES));

// A rule and its mirror image have the same counts and lift, so where they tie they share a row.
function withMirrors(rules) {
  const keyOf = (segment, ...sides) =>
    `${sides.map((side) => side.map(({ place }) => place).sort()).join(">")}@${segment.name}`;
  const rows = new Map();
  for (const rule of rules) {
    const first = rows.get((rule.mirrorKey ??= keyOf(rule.segment, rule.consequent, rule.antecedent)));
    if (first && first.rule[view.sort] === rule[view.sort]) first.mirror = rule;
    else rows.set((rule.key ??= keyOf(rule.segment, rule.antecedent, rule.consequent)), { rule });
  }
  return [...rows.values()];
}

function ruleRow({ rule, mirror }) {
  const otherWay = mirror ? ` The other way round: ${percent(mirror.confidence)}.` : "";
  const name = element("td", {}, ...ruleButtons(rule, pickInTable), note(sentence(rule) + otherWay));
  const cells = REPORT.measures.map((measure) => {
    const cell = element("td", { className: measure.key === view.sort ? "sorted" : "" }, measureText(measure, rule));
    cell.dataset.label = measure.heading;
    return cell;
  });
  return element("tr", {}, name, ...cells);
}

function showRows(rows) {
  byId("rule-table").tBodies[0].replaceChildren(...rows.map(ruleRow));
}

function showTable(rows) {
  view.page = Math.min(view.page, pageCount(rows));
  const first = (view.page - 1) * PAGE_RULES;
  const shown = rows.slice(first, first + PAGE_RULES);
  showRows(shown);
  COLUMNS.forEach(({ key }, at) => {
    byId("rule-table").tHead.rows[0].cells[at].ariaSort =
      key !== view.sort ? null : isAscending() ? "ascending" : "descending";
  });
  byId("no-match").textContent = rows.length ? "" : explainNoMatch();
  for (const id of ["table-card", "rule-charts"]) byId(id).hidden = !rows.length;
  for (const pager of document.querySelectorAll(".pager")) {
    const [range, previous, next] = pager.children;
    range.textContent = shown.length
      ? `Rows ${whole(first + 1)}–${whole(first + shown.length)} of ${whole(rows.length)}`
      : "";
    // A button that was truly disabled would drop the focus.
    previous.ariaDisabled = view.page === 1;
    next.ariaDisabled = view.page === pageCount(rows);
  }
}

function returnToTableTop() {
  if (byId("table-card").getBoundingClientRect().top < byId("status").offsetHeight) byId("table-card").scrollIntoView();
}

function pickInTable(item) {
  pickItem(item);
  returnToTableTop();
  (byId("rule-table").querySelector(`[data-place="${item.place}"]`) ?? byId("matches")).focus({ preventScroll: true });
}

function sortBy({ key }) {
  change({ sort: key, reversed: key === view.sort && !view.reversed, page: 1 });
  returnToTableTop();
}

function startTable() {
  const head = (column) =>
    element(
      "th",
      { scope: "col", title: column.meaning ?? "" },
      button("", () => sortBy(column), column.heading),
    );
  byId("rule-table").tHead.rows[0].append(...COLUMNS.map(head));
  for (const [name, step] of [
    ["previous", -1],
    ["next", 1],
  ]) {
    const buttons = document.querySelectorAll(`.pager .${name}`);
    for (const turner of buttons) {
      turner.onclick = () => {
        if (turner.ariaDisabled === "true") return;
        change({ page: view.page + step });
        returnToTableTop();
        buttons[0].focus({ preventScroll: true });
      };
    }
  }
}
