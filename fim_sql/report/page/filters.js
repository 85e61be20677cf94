// The tab of rules: its filters, and the table and charts that follow them.
"use strict";

const MINIMUMS = ["support", "confidence", "lift"];
const SIDES = { items: "", antecedent: " on the left", consequent: " on the right" };

// `plotted` passes the filters. `matches` is that, narrowed to the selected dot or rule, and `matchRows` its table rows.
let [plotted, matches, matchRows] = [[], [], []];
let matchedFor;

// Side applies to the search and to `items`. When both are empty, the first of `also` takes their role.
function promoteFirstItem(changes) {
  const { search, items, also } = { ...view, ...changes };
  if (search.trim() || items.length || !also.length) return changes;
  return relaxSide({ ...changes, items: also.slice(0, 1), also: also.slice(1) });
}

// Sets Side to Either if the chosen items have rules, but none on the chosen side.
function relaxSide(changes) {
  const hasRules = (side) => filterRules({ ...view, ...changes, side }).length > 0;
  return hasRules(changes.side ?? view.side) || !hasRules("items") ? changes : { ...changes, side: "items" };
}

// The first item asked for takes the chosen side. Further clicks narrow its rules, and leave the side alone.
function pickItem(item) {
  if (view.items.includes(item) || view.also.includes(item)) return;
  changeFilters({ also: [...view.also, item] });
}

function removeFilter(changes) {
  changeFilters({ marked: view.marked, rule: view.rule, ...changes });
  (byId("picked").firstElementChild ?? byId("matches")).focus({ preventScroll: true });
}

function createChip(text, onRemove) {
  const chip = button("item", () => isStrayClick || onRemove(), text);
  chip.ariaLabel = `Remove ${text}`;
  return chip;
}

const omitItem = (key, item) => ({ [key]: view[key].filter((other) => other !== item) });
const describeDotPosition = (rule) => `support ${percent(rule.support)}, confidence ${percent(rule.confidence)}`;

function createChips() {
  const createItemChips = (key, prefix, suffix = "") =>
    view[key].map((item) =>
      createChip(`${prefix}${isolated(item.name)}${suffix}`, () => removeFilter(omitItem(key, item))),
    );
  const { marked, rule } = view;
  return [
    ...createItemChips("items", "", SIDES[view.side]),
    ...createItemChips("also", ""),
    ...createItemChips("without", "without "),
    marked && createChip(`the dot at ${describeDotPosition(marked)}`, () => removeFilter({ marked: null })),
    rule && createChip(`${listed(rule.antecedent)} → ${listed(rule.consequent)}`, () => removeFilter({ rule: null })),
  ].filter(Boolean);
}

// The findings and the product lists also honour `without`, so they name it too.
function showLeftOutItems() {
  const chips = view.without.map((item) =>
    createChip(`without ${isolated(item.name)}`, () => changeFilters(omitItem("without", item))),
  );
  byId("left-out").replaceChildren(...(["findings", "product"].includes(view.tab) ? chips : []));
}

function markRule(rule) {
  changeFilters({ marked: rule });
  returnToTableTop();
}

function openRules(filters) {
  changeFilters({ ...NO_FILTERS, without: view.without, tab: "rules", ...filters });
  scrollTo(0, 0);
  byId("matches").focus({ preventScroll: true });
}

function showRules() {
  if (!RULES.length) return;
  const asked = JSON.stringify([
    view.segment.name,
    view.sort,
    view.reversed,
    ...Object.keys(NO_FILTERS).map((key) => [view[key]].flat().map((value) => value?.place ?? value)),
  ]);
  if (asked !== matchedFor) {
    [plotted, matchedFor] = [matchingRules(), asked];
    matches = narrowToSelection(plotted);
    matchRows = withMirrors(matches);
  }
  for (const id of ["search", "side", ...MINIMUMS]) if (byId(id).value !== view[id]) byId(id).value = view[id];
  const invalidKeys = MINIMUMS.filter((key) => !Number.isFinite(parseMinimum(view[key])));
  for (const key of MINIMUMS) byId(key).ariaInvalid = invalidKeys.includes(key);
  byId("invalid").textContent = invalidKeys
    .map((key) => `“${view[key]}” is not a number, so ${key} is not filtered.`)
    .join(" ");
  const where = heldRules() < view.segment.rules ? " on this page" : "";
  byId("matches").textContent = `${whole(matches.length)} of ${counted(heldRules(), "rule")}${where}`;
  byId("mirrors").hidden = matchRows.length === matches.length;
  byId("picked").replaceChildren(...createChips());
  byId("caveat").textContent = caveatOn(matches);
  showTable(matchRows);
  soon(drawRuleCharts);
}

function drawRuleCharts() {
  if (!matches.length) return;
  drawScatter(plotted);
  drawNetwork(plotted);
}

function startRules() {
  if (!RULES.length) return;
  for (const id of ["search", ...MINIMUMS])
    byId(id).addEventListener("input", () => changeFilters({ [id]: byId(id).value }, id));
  byId("side").onchange = () => changeFilters({ side: byId("side").value });
  suggestItems(byId("search"), (item) =>
    changeFilters(
      {
        search: "",
        items: [...new Set([...view.items, item])],
        ...omitItem("also", item),
        ...omitItem("without", item),
      },
      "search",
    ),
  );
  suggestItems(byId("without"), (item) =>
    changeFilters({
      without: [...new Set([...view.without, item])],
      ...omitItem("items", item),
      ...omitItem("also", item),
    }),
  );
  byId("clear").onclick = () => changeFilters(NO_FILTERS);
  startTable();
  startTakingAway();
  keepClearOfStickyBars();
}

// The column heads stick below the status bar. A browser takes what lies under the two for visible.
function keepClearOfStickyBars() {
  const [status, table] = [byId("status"), byId("rule-table")];
  new ResizeObserver(() => byId("rules").style.setProperty("--status-height", `${status.offsetHeight}px`)).observe(
    status,
  );
  byId("rules").addEventListener("focusin", ({ target }) => {
    const bar = table.tBodies[0].contains(target) ? table.tHead : status;
    const covered = bar.getBoundingClientRect().bottom + 8 - target.getBoundingClientRect().top;
    if (covered > 0 && target.matches(":focus-visible") && !target.closest(".form, #status, thead, #rule-charts"))
      scrollBy(0, -covered);
  });
}
