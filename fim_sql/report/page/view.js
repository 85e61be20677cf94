// What the reader has chosen. It is kept in the address, so that reload, Back and a copied link all work.
"use strict";

// `items` must be on the chosen side, like the words of `search`; `also` may be on either, and `without` on neither.
// `marked` narrows the table to the rules of one dot, and `rule` to one rule.
const NO_FILTERS = {
  search: "",
  side: "items",
  items: [],
  also: [],
  without: [],
  support: "",
  confidence: "",
  lift: "",
  marked: null,
  rule: null,
};
const FIRST_VIEW = {
  tab: "findings",
  segment: WHOLE,
  product: null,
  ...NO_FILTERS,
  sort: REPORT.sort,
  reversed: false,
  page: 1,
  cell: [],
  category: null,
  comparison: 0,
};
const view = { ...FIRST_VIEW };

// How each part of the view is read from its values in the address. Anything unknown gives the first view's.
const oneOf =
  (...known) =>
  ([text]) =>
    known.find((word) => word === text);
const asItems = (ids) => [...new Set(ids)].map((id) => ITEM_BY_ID.get(id)).filter(Boolean);
// A decimal comma and a trailing percent sign are accepted. Other text gives NaN.
const parseMinimum = (text) => Number(text.replace(",", ".").replace(/%\s*$/, ""));
const asMinimum = ([text = ""]) => (Number.isFinite(parseMinimum(text)) ? text : "");
const findRule = ([place]) => RULES.find((rule) => String(rule.place) === place);
const READERS = {
  tab: oneOf(...Object.keys(REPORT.tabs)),
  segment: ([name]) => SEGMENTS.find((segment) => segment.name === name),
  product: (ids) => asItems(ids)[0],
  search: ([text]) => text,
  side: oneOf("antecedent", "consequent"),
  items: asItems,
  also: asItems,
  without: asItems,
  support: asMinimum,
  confidence: asMinimum,
  lift: asMinimum,
  sort: oneOf("rule", ...REPORT.measures.map(({ key }) => key)),
  reversed: ([text]) => text === "true",
  page: ([text]) => Math.max(1, Number.parseInt(text, 10) || 1),
  marked: findRule,
  rule: findRule,
  cell: (names) => (names.length === 2 && names.every((name) => REPORT.categories.includes(name)) ? names : []),
  category: oneOf(...REPORT.categories),
  comparison: ([text]) => (REPORT.comparisons[text]?.title ? Number(text) : 0),
};

function readAddress() {
  const address = new URLSearchParams(location.hash.slice(1));
  for (const [key, read] of Object.entries(READERS)) view[key] = read(address.getAll(key)) ?? FIRST_VIEW[key];
}

function addressOfView() {
  const changed = Object.keys(view).filter((key) => view[key] !== FIRST_VIEW[key]);
  const written = (value) => value.id ?? value.name ?? value.place ?? value;
  return `#${new URLSearchParams(changed.flatMap((key) => [view[key]].flat().map((value) => [key, written(value)])))}`;
}

// Keystrokes in one field, which `typedIn` names, make one step of the history.
let lastTypedIn;
function change(changes, typedIn) {
  const before = addressOfView();
  Object.assign(view, changes);
  const hasAddress = location.protocol !== "about:"; // A notebook's frame has none.
  if (hasAddress && addressOfView() !== before) {
    saveFocus();
    history[typedIn && typedIn === lastTypedIn ? "replaceState" : "pushState"](null, "", addressOfView());
  }
  lastTypedIn = typedIn;
  showView();
}

const changeFilters = (changes, typedIn) =>
  change({ page: 1, marked: null, rule: null, ...promoteFirstItem(changes) }, typedIn);

function followAddress() {
  lastTypedIn = undefined;
  readAddress();
  showView();
  restoreFocus();
}
