// A dot for each rule: support against confidence, coloured by lift.
"use strict";

const MOST_DOTS = 3000;

function describeDot(rule, rules) {
  const others = rules.filter((other) => isSameDot(other, rule)).length - 1;
  const shared = others ? ` This dot also stands for ${counted(others, "other rule")}.` : "";
  return `${sentence(rule)} Lift ${twoDecimals(rule.lift)}.${shared}`;
}

// Lift is a ratio, so colours follow its logarithm.
function liftBar(low, high) {
  const digits = high - low > 1 ? 2 : 3;
  const lifts = [0.05, 0.35, 0.65, 0.95].map((share) =>
    Number(Math.exp(low + share * (high - low)).toPrecision(digits)),
  );
  const [tickvals, ticktext] = [lifts.map(Math.log), lifts.map(String)];
  return {
    title: { text: "Lift" },
    tickvals,
    ticktext,
    thickness: 10,
    outlinewidth: 0,
    len: 0.8,
    xpad: 4,
    tickfont: { size: 11 },
  };
}

function drawScatter(every) {
  const rules = every.slice(0, MOST_DOTS).sort((a, b) => a.lift - b.lift);
  const color = rules.map((rule) => Math.log(rule.lift));
  const cmin = color[0] ?? 0;
  const cmax = Math.max(color.at(-1) ?? 0, cmin + 0.1);
  const size = rules.length > 500 ? 5 : 9;
  const dotsOf = (some, marker) => ({
    type: "scatter",
    mode: "markers",
    x: some.map((rule) => 100 * rule.support),
    y: some.map((rule) => 100 * rule.confidence),
    marker,
  });
  const dots = dotsOf(rules, {
    color,
    cmin,
    cmax,
    colorscale: readColorScale("lift-scale"),
    colorbar: liftBar(cmin, cmax),
    size,
    opacity: 0.8,
  });
  const marked = rules.filter((rule) => rule === (view.rule ?? view.marked));
  const ring = dotsOf(marked, { symbol: "circle-open", size: 18, color: MARKED, line: { width: 3 } });
  const which = rules.length < every.length ? `each of the first ${whole(MOST_DOTS)} rules` : "each rule";
  const ticks = { ticksuffix: "%", visible: rules.length > 0 };
  const isWide = Math.max(...dots.x) > 10 * Math.min(...dots.x);
  const tickvals = [-5, -4, -3, -2, -1, 0, 1, 2].flatMap((power) => [1, 3].map((digit) => Number(`${digit}e${power}`)));
  // The ranges are given, or the ring would widen them and move the dots from under the pointer.
  const rangeOf = (values) => {
    const [low, high] = [Math.min(...values), Math.max(...values)];
    const margin = 0.05 * (high - low || Math.abs(high) || 1);
    return values.length ? [low - margin, high + margin] : [0, 1];
  };
  const scale = isWide
    ? { type: "log", tickvals, tickformat: "~f", range: rangeOf(dots.x.map(Math.log10)) }
    : { type: "linear", range: rangeOf(dots.x) };
  byId("scatter-marked").textContent = marked.map((rule) => describeDot(rule, rules)).join("");
  draw("scatter", {
    caption: rules.length ? `A dot for ${which}. Click one to narrow the table to it.` : "No rule matches.",
    traces: [dots, ring],
    layout: {
      xaxis: axis({ title: axisTitle("Support: the share of all baskets"), ...ticks, ...scale }),
      yaxis: axis({ title: axisTitle("Confidence"), ...ticks, range: rangeOf(dots.y) }),
    },
    describe: (at) => describeDot(rules[at], rules),
    pick: (at) => markRule(rules[at]),
  });
}
