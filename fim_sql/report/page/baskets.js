// The tab of baskets: the commonest items, their pairs, and basket sizes.
// Axes of items are numbered, so that Plotly does not read `007` or `2024-01` as a value.
"use strict";

// Each name stands above its bar, where it has the chart's whole width.
function drawCommonest({ items: counts }, baskets) {
  const items = itemsAt(counts.map(([place]) => place));
  const shares = counts.map(([, count]) => count / baskets);
  const bars = {
    type: "bar",
    orientation: "h",
    x: shares,
    width: 0.3,
    text: shares.map(percent),
    textposition: "outside",
    textfont: { size: 11 },
    constraintext: "none",
    cliponaxis: false,
    marker: { color: ACCENT },
  };
  const names = plotLabels(items, plotWidth("commonest") - 16, 1);
  draw("commonest", {
    caption: `The share of the ${counted(baskets, "basket")} that hold each.`,
    traces: [bars],
    layout: {
      annotations: names.map((text, y) => plotLabel({ text, x: 0, y, xanchor: "left", yanchor: "bottom", yshift: 5 })),
      xaxis: axis({ visible: false, range: [0, 1.2 * (shares[0] ?? 1)] }),
      yaxis: axis({ visible: false, range: [Math.max(items.length, 8) - 0.6, -0.7] }),
    },
    describe: (at) => `${listed([items[at]])} is in ${counted(counts[at][1], "basket")}.`,
    pick: (at) => openProduct(items[at]),
  });
}

// A few huge baskets would squeeze the rest into a corner, so the last bar takes in all the larger ones.
function drawSizes({ sizes }) {
  const last = Math.min(sizes.max, Math.max(2 * sizes.p90, 20));
  const bars = sizes.histogram.filter((row) => row.size < last);
  const tail = sizes.histogram.slice(bars.length).reduce((sum, row) => sum + row.baskets, 0);
  bars.push({ size: last, baskets: tail, isOpen: last < sizes.max });
  const trace = {
    type: "bar",
    x: bars.map((bar) => bar.size),
    y: bars.map((bar) => bar.baskets),
    marker: { color: bars.map((bar) => (bar.isOpen ? MUTED : ACCENT)) },
  };
  const wholeTicks = (most) => (most < 8 ? { dtick: 1 } : {});
  draw("sizes", {
    caption:
      `The median is ${counted(sizes.median, "item")}, and the largest has ${whole(sizes.max)}.` +
      (last < sizes.max ? ` The grey bar is ${whole(last)} or more.` : ""),
    traces: [trace],
    layout: {
      bargap: 0.15,
      xaxis: axis({ title: axisTitle("Items in the basket"), ...wholeTicks(last - sizes.min) }),
      yaxis: axis({ title: axisTitle("Baskets"), ...wholeTicks(Math.max(...trace.y)) }),
    },
    describe: (at) =>
      `${counted(bars[at].baskets, "basket")} of ${counted(bars[at].size, "item")}` +
      `${bars[at].isOpen ? " or more" : ""}.`,
  });
}

// Rows have names and numbers, and columns only the numbers, which leaves the names room.
function drawHeat({ items: every, pairs }, baskets) {
  const isNarrow = plotWidth("heat") < 440;
  const counts = every.slice(0, isNarrow ? 7 : undefined);
  const items = itemsAt(counts.map(([place]) => place));
  const together = every.map(() => every.map(() => 0));
  for (const [a, b, count] of pairs) together[a][b] = together[b][a] = count;
  const liftOf = (a, b) => (together[a][b] * baskets) / (counts[a][1] * counts[b][1]);
  const cells = (value) => items.map((_, a) => items.map((_, b) => (a === b ? null : value(a, b))));
  const logs = cells((a, b) => Math.abs(Math.log(liftOf(a, b))))
    .flat()
    .filter(Number.isFinite);
  const reach = Math.max(Math.log(2), ...logs);
  const map = {
    type: "heatmap",
    z: cells((a, b) => Math.max(-reach, Math.log(liftOf(a, b)))),
    zmin: -reach,
    zmax: reach,
    colorscale: readColorScale("heat-scale"),
    showscale: false,
    xgap: 2,
    ygap: 2,
    hoverongaps: false,
    text: cells((a, b) => roughly(liftOf(a, b))).map((row) => row.map((text) => text ?? "")),
    texttemplate: "%{text}",
    textfont: { size: 11, color: INK },
  };
  const hasPairs = items.length > 1;
  const ticks = {
    tickvals: items.map((_, at) => at),
    ticks: "",
    showgrid: false,
    visible: hasPairs,
    tickfont: { size: LABEL_SIZE, color: INK },
  };
  const numbers = items.map((_, at) => String(at + 1));
  const names = plotLabels(
    items.map(({ name }, at) => ({ name: `${at + 1}. ${name}` })),
    isNarrow ? 120 : 170,
    isNarrow ? 3 : 2,
  );
  draw("heat", {
    caption: hasPairs
      ? "The plain lift of each pair, at no threshold: teal is above 1, and orange below. It is not adjusted, so large baskets raise it."
      : "There are no two items to pair.",
    traces: hasPairs ? [map] : [],
    layout: {
      xaxis: axis({ ...ticks, ticktext: numbers, side: "top", tickangle: 0 }),
      yaxis: axis({ ...ticks, ticktext: names, autorange: "reversed", ticklabelstandoff: 4 }),
    },
    describe: ([a, b]) =>
      `${listed([items[a], items[b]])} are together in ${counted(together[a][b], "basket")}. ` +
      `Lift ${twoDecimals(liftOf(a, b))}.`,
  });
}

function showBaskets() {
  const scope = view.segment.charts ? view.segment : WHOLE;
  byId("baskets-heading").textContent =
    `The baskets${scope === WHOLE && REPORT.is_segmented ? " of all segments together" : inSegment(scope)}`;
  soon(() => [drawCommonest, drawSizes, drawHeat].forEach((drawChart) => drawChart(scope.charts, scope.baskets)));
}
