// What the charts share: Plotly itself, their look, and what pointing and clicking do.
"use strict";

const MARKED = "#d9600b";
let INK, MUTED, GRID, ACCENT, CARD;

// Plotly takes no CSS variables, so the colours of the current theme are read before each drawing.
const readColor = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);
function readThemeColors() {
  [INK, MUTED, GRID, ACCENT, CARD] = ["ink", "muted", "line", "bar", "card"].map(readColor);
}
const readColorScale = (name) =>
  readColor(name)
    .split(",")
    .map((color, index, colors) => [index / (colors.length - 1), color.trim()]);

const axis = (own) => ({
  fixedrange: true,
  automargin: true,
  zeroline: false,
  gridcolor: GRID,
  tickfont: { size: 11 },
  ...own,
});
const axisTitle = (text) => ({ text, standoff: 8 });
const plotWidth = (id) => byId(id).clientWidth;
const plotLabel = (own) => ({
  showarrow: false,
  captureevents: true,
  borderpad: 0,
  font: { size: LABEL_SIZE, color: INK },
  ...own,
});

// Charts wait for a pause in typing. Plotly takes a second to start, so it is not run until one is needed.
let waiting;
function soon(drawCharts) {
  const tab = view.tab;
  clearTimeout(waiting);
  waiting = setTimeout(() => {
    if (view.tab !== tab || document.readyState === "loading") return;
    if (!window.Plotly) document.head.append(element("script", {}, byId("plotly").textContent));
    readThemeColors();
    drawCharts();
  }, 80);
}

// `describe` and `pick` are given the number of a point of the first trace, or of a label.
function draw(id, { caption, traces, layout, describe, pick }) {
  const plot = byId(id);
  const shared = {
    width: plot.clientWidth,
    height: plot.clientHeight,
    font: { family: FONT, size: 12, color: MUTED },
    margin: { l: 4, r: 4, t: 12, b: 4 },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    hovermode: "closest",
    showlegend: false,
    dragmode: false,
  };
  byId(`${id}-note`).textContent = caption;
  // Whatever comes to lie under a resting pointer is not what the reader pointed at.
  pointer = null;
  hideTip();
  const isNew = !plot.answers;
  plot.answers = { describe, pick };
  const silent = traces.map((trace, at) => ({ hoverinfo: at ? "skip" : "none", ...trace }));
  Plotly.react(
    plot,
    silent,
    { ...shared, ...layout },
    { displayModeBar: false, typesetMath: false, doubleClick: false },
  );
  if (isNew) listenTo(plot);
}

function listenTo(plot) {
  const explain = (number) => pointer && showTip(plot.answers.describe(number));
  const clicked = (number) => isStrayClick || (plot.answers.pick ?? explain)(number);
  plot.on("plotly_hover", ({ points }) => explain(points[0].pointNumber));
  plot.on("plotly_unhover", hideTip);
  plot.on("plotly_click", ({ points }) => clicked(points[0].pointNumber));
  plot.on("plotly_clickannotation", ({ index }) => clicked(index));
}

// Plotly answers a tap itself. The click that the browser would add lands on whatever has moved there since.
addEventListener(
  "touchend",
  (event) => event.cancelable && event.target.closest(".draglayer") && event.preventDefault(),
  { passive: false },
);

// The tip is HTML, so the browser wraps it and orders its scripts.
let pointer = null;
for (const type of ["pointermove", "pointerdown"]) addEventListener(type, (event) => (pointer = event), true);
addEventListener("scroll", hideTip);

function showTip(text) {
  const tip = Object.assign(byId("tip"), { textContent: text, hidden: false });
  const left = Math.max(8, Math.min(pointer.clientX + 14, innerWidth - tip.offsetWidth - 24));
  const above = pointer.clientY - tip.offsetHeight - 14;
  tip.style.translate = `${left}px ${above > 0 ? above : pointer.clientY + 20}px`;
}

function hideTip() {
  byId("tip").hidden = true;
}
