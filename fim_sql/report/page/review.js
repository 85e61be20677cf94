// The tabs of a category review: the category map and the clusters, the assortment, and the comparisons.
"use strict";

const MAX_CELL_PAIRS = 8;
const MAX_CELL_BEST_SELLERS = 4;
const ARROW_STEPS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

const listChosenSegments = () => (view.segment === WHOLE ? SEGMENTS : [view.segment]);
const readRecords = (table) =>
  selectSegmentRows(table).map((row) => Object.fromEntries(table.columns.map(({ key }, index) => [key, row[index]])));

// Returns a function from two category names to their { count, expected } in the chosen segment, or in all.
function indexCategoryPairs() {
  const buildKey = (...names) => JSON.stringify(names.sort());
  const records = readRecords(view.segment === WHOLE ? REPORT.category_pairs : REPORT.segment_category_pairs);
  const pairs = new Map(records.map((pair) => [buildKey(pair.category, pair.other_category), pair]));
  return (...names) => {
    const pair = pairs.get(buildKey(...names));
    return { count: pair?.support_count ?? 0, expected: pair?.expected ?? 0 };
  };
}

function createMapCell(names, { count, expected }) {
  const adjustedLift = count / expected;
  const cell = button("", () => selectMapCell(names), expected ? oneDecimal(adjustedLift) : "–");
  // A doubling or a halving has the full colour.
  const strength = expected ? Math.min(1, Math.abs(Math.log2(adjustedLift))) : 0;
  const isSelected = names.every((name, index) => name === view.cell[index]);
  cell.style.background = `color-mix(in srgb, var(--${adjustedLift > 1 ? "above" : "below"}) ${100 * strength}%, var(--paper))`;
  cell.title = `${names.join(" and ")}: ${cell.textContent}`;
  return Object.assign(cell, { ariaLabel: cell.title, ariaPressed: isSelected, tabIndex: isSelected ? 0 : -1 });
}

function selectMapCell(names) {
  change({ cell: names });
  byId("category-map").querySelector('[aria-pressed="true"]').focus({ preventScroll: true });
  byId("cell-details").scrollIntoView({ block: "nearest" });
}

// The map is one tab stop, and the arrow keys move within it. They skip the empty diagonal.
function moveMapFocus(event) {
  const step = ARROW_STEPS[event.key];
  const cell = event.target.closest("td");
  if (!step || !cell) return;
  const findButton = (distance) =>
    byId("category-map").rows[cell.parentElement.rowIndex + distance * step[0]]?.cells[
      cell.cellIndex + distance * step[1]
    ]?.querySelector("button");
  const target = findButton(1) ?? findButton(2);
  event.preventDefault();
  if (!target) return;
  [event.target.tabIndex, target.tabIndex] = [-1, 0];
  target.focus();
}

function showCategoryMap(findCounts) {
  const names = REPORT.mapped_categories;
  const createHeader = (scope, name) => element("th", { scope, title: name }, element("bdi", {}, name));
  const createRow = (name) =>
    element(
      "tr",
      {},
      createHeader("row", name),
      ...names.map((other) =>
        element("td", {}, other !== name && createMapCell([name, other], findCounts(name, other))),
      ),
    );
  const map = byId("category-map");
  map.replaceChildren(
    element("thead", {}, element("tr", {}, element("td", {}), ...names.map((name) => createHeader("col", name)))),
    element("tbody", {}, ...names.map(createRow)),
  );
  (map.querySelector('[aria-pressed="true"]') ?? map.querySelector("button")).tabIndex = 0;
  map.onkeydown = moveMapFocus;
}

// The product pairs that join two categories, from the two-item rules and the "Goes with" lists, by extra baskets.
function findProductPairs([category, otherCategory]) {
  const pairs = new Map();
  const addPair = (segment, items, count, expected) => {
    const [first, second] = items[0].category === category ? items : items.toReversed();
    if (first.category !== category || second.category !== otherCategory) return;
    pairs.set(`${first.place},${second.place},${segment.name}`, { segment, items: [first, second], count, expected });
  };
  const segments = new Set(listChosenSegments());
  for (const segment of segments) {
    for (const [index, { together = [] }] of Object.entries(segment.products)) {
      for (const [other, count, adjustedLift] of together)
        addPair(segment, itemsAt([index, other]), count, count / adjustedLift);
    }
  }
  for (const rule of RULES) {
    if (rule.items.length === 2 && segments.has(rule.segment))
      addPair(rule.segment, rule.items, rule.support_count, rule.expected);
  }
  return [...pairs.values()].sort((a, b) => b.count - b.expected - (a.count - a.expected)).slice(0, MAX_CELL_PAIRS);
}

function showCellDetails(findCounts) {
  const details = byId("cell-details");
  if (!view.cell.length) {
    details.replaceChildren(element("h3", {}, "Products behind a cell"), note("Choose a cell of the map."));
    return;
  }
  const [category, otherCategory] = view.cell.map((name) => REPORT.categories.indexOf(name));
  const { count, expected } = findCounts(...view.cell);
  const createButtons = (items) => items.map((item) => itemButton(item, openProduct));
  const pairs = findProductPairs([category, otherCategory]).map((pair) =>
    element(
      "li",
      {},
      ...createButtons(pair.items),
      note(`Together in ${counted(pair.count, "basket")}${inSegment(pair.segment)}, ${describeChance(pair.expected)}.`),
    ),
  );
  const listBestSellers = (index) =>
    ITEMS.filter((item) => item.category === index && countItemBaskets(item))
      .sort((a, b) => countItemBaskets(b) - countItemBaskets(a))
      .slice(0, MAX_CELL_BEST_SELLERS);
  details.replaceChildren(
    element("h3", {}, view.cell.map(isolated).join(" and ")),
    note(
      expected
        ? `Together in ${counted(count, "basket")}, ${describeChance(expected)}. Adjusted lift ${twoDecimals(count / expected)}.`
        : `This report has no count for this pair${inSegment(view.segment)}.`,
    ),
    element("h4", {}, "Product pairs"),
    pairs.length ? element("ul", {}, ...pairs) : note("No pair of their products is in a rule or in a product's list."),
    ...[category, otherCategory].flatMap((index) => [
      element("h4", {}, `Best sellers in ${isolated(REPORT.categories[index])}`),
      element("p", {}, ...createButtons(listBestSellers(index))),
    ]),
  );
}

function showCategories() {
  byId("categories-heading").textContent = `${REPORT.tabs.categories}${inSegment(view.segment)}`;
  if (REPORT.category_pairs) {
    const findCounts = indexCategoryPairs();
    showCategoryMap(findCounts);
    showCellDetails(findCounts);
  }
  if (REPORT.clusters) byId("clusters").replaceChildren(...createResultTable(REPORT.clusters));
}

function showAssortment() {
  const table = REPORT.assortment;
  const categoryIndex = table.columns.findIndex(({ key }) => key === "item_group");
  const rowsByCategory = Map.groupBy(selectSegmentRows(table), (row) => row[categoryIndex]);
  const names = REPORT.categories.filter((name) => rowsByCategory.has(name));
  const chosenName = names.includes(view.category) ? view.category : names[0];
  const createOption = (name) => new Option(isolated(name), name, false, name === chosenName);
  byId("assortment-heading").textContent = `Assortment${inSegment(view.segment)}`;
  byId("category").replaceChildren(...names.map(createOption));
  byId("category").onchange = ({ target }) => change({ category: target.value });
  byId("assortment-table").replaceChildren(
    ...createResultTable(table, rowsByCategory.get(chosenName) ?? [], ["item_group"]),
  );
}

function showComparison() {
  const { description, tables } = REPORT.comparisons[view.comparison];
  byId("comparison").value = view.comparison;
  byId("comparison").onchange = ({ target }) => change({ comparison: Number(target.value) });
  byId("comparison-sides").textContent = description;
  byId("comparison-tables").replaceChildren(...tables.flatMap((table) => createResultTable(table)));
}
