// Keeps the header and the open tab in step with the view.
"use strict";

const TABS = {
  findings: showFindings,
  product: showProduct,
  rules: showRules,
  categories: showCategories,
  assortment: showAssortment,
  compare: showComparison,
  baskets: showBaskets,
};

function showHeader() {
  const { segment } = view;
  const figures = { ...segment, mean_size: oneDecimal(segment.lines / segment.baskets) };
  for (const figure of document.querySelectorAll("[data-figure]")) {
    const value = figures[figure.dataset.figure];
    figure.textContent = typeof value === "number" ? whole(value) : value;
    figure.parentElement.hidden = value === null || value === undefined;
  }
  byId("segment").value = REPORT.is_segmented && segment !== WHOLE ? SEGMENTS.indexOf(segment) : "";
}

function showView() {
  hideTip();
  showHeader();
  showLeftOutItems();
  for (const tab of Object.keys(REPORT.tabs)) {
    byId(tab).hidden = tab !== view.tab;
    byId(`to-${tab}`).ariaCurrent = tab === view.tab ? "page" : null;
  }
  TABS[view.tab]();
}

if (REPORT.is_segmented) {
  const option = (segment, at) => new Option(`${isolated(segment.name)} (${counted(segment.baskets, "basket")})`, at);
  SEGMENTS.forEach((segment, at) => byId("segment").append(option(segment, at)));
  byId("segment").onchange = () => changeFilters({ segment: SEGMENTS[byId("segment").value] ?? WHOLE });
}
for (const tab of Object.keys(REPORT.tabs)) byId(`to-${tab}`).onclick = () => change({ tab });
startProduct();
startRules();
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", showView);
addEventListener("popstate", followAddress);
addEventListener("DOMContentLoaded", followAddress); // Plotly's text comes last, and is there by then.
followAddress();

// A phone changes its height whenever its address bar or keyboard comes or goes.
let width = innerWidth;
addEventListener("resize", () => {
  if (innerWidth !== width) showView();
  width = innerWidth;
});
