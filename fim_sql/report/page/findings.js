// The tab of findings. Their sentences come ready, as the workbook has the same.
"use strict";

// The card of a finding shows its adjusted lift in large type instead.
function createMeasureList(values, omitsAdjustedLift) {
  const entries = REPORT.finding_measures
    .filter(({ key }) => values[key] !== null && !(omitsAdjustedLift && key === "adjusted_lift"))
    .map(({ key, heading, kind, meaning }) =>
      element("div", { title: meaning }, element("dt", {}, heading), element("dd", {}, formatValue(kind, values[key]))),
    );
  return element("dl", { className: "measures" }, ...entries);
}

function findingCard({
  antecedent,
  consequent,
  rule: index,
  measures,
  trend,
  sentence: text,
  beats_chance: beatsChance,
}) {
  const rule = { antecedent: itemsAt(antecedent), consequent: itemsAt(consequent) };
  const name = `${listed(rule.antecedent)} → ${listed(rule.consequent)}`;
  const link = index !== null && button("link", () => openRules({ rule: RULES[index] }), "Open in All rules");
  if (link) link.ariaLabel = `Open in All rules: ${name}`;
  return element(
    "li",
    { className: "card finding" },
    element("p", { className: "sides" }, ...ruleButtons(rule, openProduct)),
    beatsChance &&
      element(
        "p",
        { className: "times" },
        element("strong", {}, twoDecimals(measures.adjusted_lift)),
        " Adjusted lift",
      ),
    element("p", { className: "said" }, text),
    createMeasureList(measures, beatsChance),
    element("div", { className: "more" }, link, trend !== null && createTrendDisclosure(trend, name)),
  );
}

function showFindings() {
  const { findings, verdict } = view.segment;
  const isShown = ({ antecedent, consequent }) =>
    !itemsAt([...antecedent, ...consequent]).some((item) => view.without.includes(item));
  byId("findings-heading").textContent = `What was found${inSegment(view.segment)}`;
  byId("verdict").textContent = verdict;
  byId("finding-list").replaceChildren(...findings.filter(isShown).map(findingCard));
}
