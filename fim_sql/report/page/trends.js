// A product's or a finding's share in each period, drawn as a line inside its 95% interval.
"use strict";

function createSvgElement(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

// `REPORT.trends[trendIndex]` has [period, count, total, low, high] for each period with a total above 0.
function createTrendChart(trendIndex, caption) {
  const points = REPORT.trends[trendIndex].map(([periodIndex, count, total, low, high]) => ({
    x: periodIndex,
    period: REPORT.periods[periodIndex],
    share: count / total,
    count,
    total,
    low,
    high,
  }));
  const lastX = REPORT.periods.length - 1;
  const maxShare = Math.max(...points.map(({ high }) => high));
  const toCoordinates = (some, key) => some.map((point) => `${point.x},${1 - point[key] / maxShare}`).join(" ");
  const describeInterval = ({ low, high }) => `${percent(low)} to ${percent(high)}`;
  const hoverAreas = points.map((point) =>
    createSvgElement(
      "rect",
      { x: point.x - 0.5, y: 0, width: 1, height: 1 },
      createSvgElement("title", {}, `${point.period}: ${percent(point.share)} (${describeInterval(point)})`),
    ),
  );
  const chart = createSvgElement(
    "svg",
    { viewBox: `-0.5 0 ${lastX + 1} 1`, preserveAspectRatio: "none", role: "img", "aria-label": caption },
    createSvgElement("polygon", {
      points: `${toCoordinates(points, "high")} ${toCoordinates(points.toReversed(), "low")}`,
    }),
    // The first point is repeated, so that a lone point is still drawn.
    createSvgElement("polyline", { points: toCoordinates([points[0], ...points], "share") }),
    ...hoverAreas,
  );
  const createLabels = (className, ...texts) =>
    element("div", { className }, ...texts.map((text) => element("span", {}, text)));
  const createRow = (tag, texts) => element("tr", {}, ...texts.map((text) => element(tag, {}, text)));
  const rows = points.map((point) =>
    createRow("td", [
      point.period,
      `${whole(point.count)} of ${whole(point.total)}`,
      percent(point.share),
      describeInterval(point),
    ]),
  );
  const head = element("thead", {}, createRow("th", ["From", "Baskets", "Share", "95% interval"]));
  return [
    note(`${caption}, by ${REPORT.period_unit}. The band is the 95% interval.`),
    element(
      "div",
      { className: "trend" },
      createLabels("ticks", percent(maxShare), percent(maxShare / 2), "0%"),
      chart,
      createLabels("periods", REPORT.periods[0], REPORT.periods[lastX]),
    ),
    element(
      "details",
      {},
      element("summary", {}, "Numbers"),
      element("table", { className: "result" }, head, element("tbody", {}, ...rows)),
    ),
  ];
}

function createTrendDisclosure(trendIndex, ruleName) {
  return element(
    "details",
    {},
    element("summary", {}, "Trend"),
    ...createTrendChart(trendIndex, `Confidence of ${ruleName}`),
  );
}

function showProductTrend(trendIndex) {
  const card = byId("product-trend");
  card.hidden = !REPORT.periods.length;
  const content =
    trendIndex === undefined
      ? [note("This report has trends for the best-selling products only. fim-sql trends gives that of any item.")]
      : createTrendChart(trendIndex, "Share of baskets");
  card.replaceChildren(element("h3", {}, "Trend"), ...content);
}
