// The items of the first rules, with a line between those on opposite sides of a rule.
"use strict";

const SEAT_WIDTH = 92;
const SEAT_ROWS = 6;

function describeItem(item, rules) {
  const own = rules.filter((rule) => rule.items.includes(item)).length;
  const baskets = countItemBaskets(item);
  const sales = baskets ? `${counted(baskets, "basket")}${inSegment(view.segment)}, and in ` : "";
  return `${listed([item])} is in ${sales}${counted(own, "rule")} here.`;
}

// Bent, so that a line does not run through the items that stand between its ends.
function curve({ from: { at: a }, to: { at: b }, rule }, mostBaskets) {
  const via = { x: (a.x + b.x) / 2 + 0.07 * (b.y - a.y), y: (a.y + b.y) / 2 - 0.28 * (b.x - a.x) };
  return {
    type: "path",
    layer: "below",
    path: `M${a.x},${a.y} Q${via.x},${via.y} ${b.x},${b.y}`,
    line: { color: rule.lift < 1 ? "#c9681f66" : `${ACCENT}66`, width: 0.8 + (4 * rule.support_count) / mostBaskets },
  };
}

function drawNetwork(rules) {
  const columns = Math.max(3, Math.floor(plotWidth("network") / SEAT_WIDTH));
  const mostNodes = Math.floor((columns - 0.5) * SEAT_ROWS * 0.85);
  const { nodes, links } = graphOf(rules, mostNodes, 2 * mostNodes);
  seat(nodes, columns, SEAT_ROWS);
  const picked = [...view.items, ...view.also];
  const sizes = nodes.map((node) => 9 + 3 * Math.sqrt(node.neighbours.size));
  const dots = {
    type: "scatter",
    mode: "markers",
    x: nodes.map((node) => node.at.x),
    y: nodes.map((node) => node.at.y),
    marker: {
      size: sizes,
      color: nodes.map(({ item }) => (picked.includes(item) ? MARKED : ACCENT)),
      opacity: 1,
      line: { color: CARD, width: 2 },
    },
  };
  const names = plotLabels(
    nodes.map(({ item }) => item),
    plotWidth("network") / columns - 10,
    3,
  );
  const labels = nodes.map(({ at: { x, y } }, at) =>
    plotLabel({ x, y, text: names[at], yanchor: "top", yshift: -sizes[at] / 2, bgcolor: `${CARD}c0` }),
  );
  const mostBaskets = Math.max(...links.map((link) => link.rule.support_count));
  const repelling = links.some((link) => link.rule.lift < 1) ? "; orange is lift under 1" : "";
  const last = picked.at(-1);
  const about = last
    ? [`${describeItem(last, rules)} `, button("link", () => openProduct(last), "See what goes with it")]
    : [];
  byId("network-marked").replaceChildren(...about);
  draw("network", {
    caption: nodes.length
      ? `The first rules. Thicker lines have more baskets${repelling}. Click an item to keep its rules.`
      : rules.length
        ? "These rules have too many items to draw."
        : "No rule matches.",
    traces: [dots],
    layout: {
      shapes: links.map((link) => curve(link, mostBaskets)),
      annotations: labels,
      margin: { l: 0, r: 0, t: 0, b: 0 },
      xaxis: axis({ visible: false, range: [0, columns] }),
      yaxis: axis({ visible: false, range: [-0.3, SEAT_ROWS - 0.2] }),
    },
    describe: (at) => describeItem(nodes[at].item, rules),
    pick: (at) => pickItem(nodes[at].item),
  });
}
