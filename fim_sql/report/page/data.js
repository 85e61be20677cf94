// The run as objects: its items, its segments and its rules.
"use strict";

// Items come in the order of their names, and everything else names one by its place here.
const ITEMS = REPORT.items.map(([id, name, baskets, category], place) => ({
  id,
  name: name ?? id,
  baskets,
  category,
  place,
}));
const ITEM_BY_ID = new Map(ITEMS.map((item) => [item.id, item]));
const itemsAt = (places) => places.map((place) => ITEMS[place]);
const PARTLY_HELD = new Set(itemsAt(REPORT.partly_held_items));

// A run without segments has one, which is the whole.
const SEGMENTS = REPORT.segments;
const WHOLE = REPORT.whole ?? SEGMENTS[0];
const inSegment = (segment) => (REPORT.is_segmented && segment !== WHOLE ? ` in ${isolated(segment.name)}` : "");

// The item's basket count in the chosen segment, or undefined if the page has none for it there.
const countItemBaskets = (item) => (view.segment === WHOLE ? item : view.segment.products[item.place])?.baskets;

// The measures are divided as the SQL divides them, so that they are the same numbers.
const RULES = REPORT.rules.map(
  ([segmentPlace, left, right, count, leftCount, rightCount, expected, ...given], place) => {
    const segment = SEGMENTS[segmentPlace];
    const rule = {
      place,
      segment,
      leftCount,
      rightCount,
      antecedent: itemsAt(left),
      consequent: itemsAt(right),
      items: itemsAt([...left, ...right]),
      support_count: count,
      support: count / segment.baskets,
      confidence: count / leftCount,
      lift: (count * segment.baskets) / (leftCount * rightCount),
      expected,
      adjusted_lift: expected ? count / expected : null,
      excess: count - expected,
    };
    REPORT.given_measures.forEach((key, at) => (rule[key] = given[at]));
    return rule;
  },
);

const describeChance = (expected) =>
  `where chance would give ${expected < 1 ? "fewer than 1" : `about ${whole(expected)}`}`;

function sentence(rule) {
  const { segment, support_count: count, leftCount } = rule;
  return (
    `${REPORT.is_segmented ? `In ${isolated(segment.name)}, of` : "Of"} the ${counted(leftCount, "basket")} ` +
    `with ${listed(rule.antecedent)}, ${whole(count)} (${percent(rule.confidence)}) also ` +
    `${count === 1 ? "has" : "have"} ${listed(rule.consequent)}, ${describeChance(rule.expected)}.`
  );
}
