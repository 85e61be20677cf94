// Which rules pass the filters, in what order, and how far that answer holds for the whole run.
"use strict";

const BY_NAME = { key: "rule", heading: "Rule", is_best_low: true };
const COLUMNS = [BY_NAME, ...REPORT.measures];
const sortedColumn = () => COLUMNS.find(({ key }) => key === view.sort);
const isAscending = () => sortedColumn().is_best_low !== view.reversed;

// A minimum that is no number filters nothing; its field is marked invalid.
const readMinimum = (key) => parseMinimum(view[key]) || 0;

function filterRules({ segment, side, items, also, without, search }) {
  const [support, confidence, lift] = MINIMUMS.map(readMinimum);
  const meant = findSearchedItems(search);
  // Each share is one division of whole numbers, so a rule that is exactly at a typed minimum passes it.
  return RULES.filter(
    (rule) =>
      (segment === WHOLE || rule.segment === segment) &&
      (100 * rule.support_count) / rule.segment.baskets >= support &&
      (100 * rule.support_count) / rule.leftCount >= confidence &&
      rule.lift >= lift &&
      items.every((item) => rule[side].includes(item)) &&
      also.every((item) => rule.items.includes(item)) &&
      !without.some((item) => rule.items.includes(item)) &&
      (!meant || rule[side].some((item) => meant.has(item))),
  );
}

const isSameDot = (a, b) => a.support === b.support && a.confidence === b.confidence;

function narrowToSelection(rules) {
  if (view.rule) return rules.filter((rule) => rule === view.rule);
  return view.marked ? rules.filter((rule) => isSameDot(rule, view.marked)) : rules;
}

function matchingRules() {
  const matches = filterRules(view);
  // Ties keep the order that the rules came in, which is that of `fim-sql rules`.
  const [key, sign] = [view.sort, isAscending() ? 1 : -1];
  const byMeasure = (a, b) => (a[key] === null) - (b[key] === null) || sign * (a[key] - b[key]);
  const byName = (a, b) =>
    sign * (compareItems(a.antecedent, b.antecedent) || compareItems(a.consequent, b.consequent));
  return matches.sort(key === BY_NAME.key ? byName : byMeasure);
}

function compareItems(first, second) {
  const at = first.findIndex((item, place) => item !== second[place]);
  return at < 0 || !second[at] ? first.length - second.length : first[at].place - second[at].place;
}

// Whether a rule that the page lacks could pass the filters. `omitted` has the range of each measure among those.
function mayLackMatches() {
  const { omitted } = view.segment;
  if (view.rule) return false;
  const couldReach = (key, scale) => omitted[key].highest * scale >= readMinimum(key) - 1e-9;
  const lackRules = [...view.items, ...view.also].every((item) => PARTLY_HELD.has(item));
  return omitted && lackRules && couldReach("support", 100) && couldReach("confidence", 100) && couldReach("lift", 1);
}

// How many of the first rules no omitted rule could come before.
function certainRules(rules) {
  if (view.sort === BY_NAME.key) return 0;
  const { lowest, highest } = view.segment.omitted[view.sort];
  const isCertain = (value) =>
    highest === null || (value !== null && (isAscending() ? value <= lowest : value >= highest));
  return rules.filter((rule) => isCertain(rule[view.sort])).length;
}

const heldRules = () => (view.segment === WHOLE ? RULES : RULES.filter((rule) => rule.segment === view.segment)).length;

function caveatOn(rules) {
  if (!mayLackMatches()) return "";
  const certain = certainRules(rules);
  const completeSize = view.segment.omitted.size.lowest - 1;
  return (
    `This list is partial: the report holds ${whole(heldRules())} of the ${counted(view.segment.rules, "rule")}` +
    `${inSegment(view.segment)}${completeSize > 1 ? `, among them every rule of up to ${completeSize} items` : ""}. ` +
    (certain
      ? `No missing rule beats the first ${certain === 1 ? "one" : whole(certain)}.`
      : "A missing rule may belong at the top.")
  );
}

// Why the table is empty. The filters are blamed only if the chosen segment and items have rules without them.
function explainNoMatch() {
  const { segment } = view;
  if (!segment.rules) return segment.no_rules;
  const segmentRules = RULES.filter((rule) => segment === WHOLE || rule.segment === segment);
  if (!segmentRules.length) return `The report's limit left out every rule${inSegment(segment)}.`;
  const meant = findSearchedItems(view.search);
  if (meant?.size === 0) return describeMatchCount(view.search, 0);
  const chosenItems = [...view.items, ...view.also, ...(meant?.size === 1 ? meant : [])];
  const item = chosenItems.find((item) => !segmentRules.some((rule) => rule.items.includes(item)));
  if (!item) return "No rule on this page matches the filters.";
  const [name, count] = [listed([item]), countItemBaskets(item)];
  if (!count)
    return `${name} is in no rule: it ${REPORT.lacks_products ? "sells too little" : "was not sold"}${inSegment(segment)}.`;
  const sales = `${name} is in ${counted(count, "basket")}${inSegment(segment)}`;
  if (count < segment.min_count) return `${sales}, and a rule needs at least ${whole(segment.min_count)}.`;
  if (segment.omitted && PARTLY_HELD.has(item))
    return `${sales}, but the report's limit left out any rules that it has.`;
  return `${sales}, but none of its combinations passes the settings at the foot of this page.`;
}
