// The tab of one product: what goes with it, what replaces it, and what comes next.
"use strict";

const BEST_SELLERS = 12;

function openProduct(product) {
  byId("product-search").value = "";
  change({ tab: "product", product });
  scrollTo(0, 0);
  byId("product-name").focus({ preventScroll: true });
}

// Within three standard deviations of the count that chance would give. Passing this proves nothing.
const doubt = (count, expected) =>
  count - expected < 3 * Math.sqrt(expected) || count < 5 ? " This could well be chance." : "";

// What each list says of a companion, given its counts.
const COMPANIONS = {
  together: ([count, adjustedLift], baskets) =>
    `In ${whole(count)} of its ${counted(baskets, "basket")} (${percent(count / baskets)}), ` +
    `${describeChance(count / adjustedLift)}. Adjusted lift ${twoDecimals(adjustedLift)}.` +
    doubt(count, count / adjustedLift),
  instead: ([count, expected]) =>
    `${count ? `Together in only ${counted(count, "basket")}` : "Never together"}, ${describeChance(expected)}.`,
  next: ([count, visits, adjustedLift, days]) =>
    `In the next basket after ${whole(count)} of ${counted(visits, "visit")} (${percent(count / visits)}), ` +
    `${describeChance(count / adjustedLift)}. Adjusted lift ${twoDecimals(adjustedLift)}, ` +
    `typically ${days < 1 ? "within a day" : `${counted(Math.round(days), "day")} later`}.`,
};

// Companions are counted within a segment. With none chosen, it is the one that sells most of the product.
function segmentOf({ place }) {
  const sales = (segment) => segment.products[place]?.baskets ?? 0;
  return view.segment !== WHOLE
    ? view.segment
    : SEGMENTS.reduce((best, segment) => (sales(segment) > sales(best) ? segment : best));
}

function salesText(known, segment) {
  if (!known && REPORT.lacks_products)
    return `It sells too little${inSegment(view.segment)} for this page to say more.`;
  if (!known) return `It was not sold${inSegment(view.segment)}.`;
  return (
    `In ${whole(known.baskets)} of the ${counted(segment.baskets, "basket")}${inSegment(segment)} ` +
    `(${percent(known.baskets / segment.baskets)})${segment === view.segment ? "" : ", the segment that buys it most"}.`
  );
}

function showProduct() {
  const { product } = view;
  const isUnmatched = !suggestionsFor(byId("product-search").value).length;
  byId("product-details").hidden = !product || isUnmatched;
  byId("best-sellers").hidden = Boolean(product) && !isUnmatched;
  if (!product || isUnmatched) {
    const leaders = (view.segment.charts ?? WHOLE.charts).items.slice(0, BEST_SELLERS);
    byId("best-seller-list").replaceChildren(...leaders.map(([place]) => itemButton(ITEMS[place], openProduct)));
    return;
  }
  const segment = segmentOf(product);
  const known = segment.products[product.place];
  byId("product-name").replaceChildren(element("bdi", {}, product.name));
  byId("product-sales").textContent = salesText(known, segment);
  byId("companions").hidden = !known;
  showProductTrend(known?.trend);
  for (const [kind, say] of Object.entries(COMPANIONS)) {
    const rows = (known?.[kind] ?? [])
      .filter(([place]) => !view.without.includes(ITEMS[place]))
      .map(([place, ...counts]) =>
        element("li", {}, itemButton(ITEMS[place], openProduct), note(say(counts, known.baskets))),
      );
    const whyEmpty = REPORT.refused_lists.includes(kind)
      ? "This run has too many pairs of items to work that out."
      : known?.[kind]
        ? "Only items that you left out."
        : "Nothing differs from chance.";
    byId(`${kind}-list`)?.replaceChildren(...(rows.length ? rows : [element("li", {}, note(whyEmpty))]));
  }
}

function startProduct() {
  suggestItems(byId("product-search"), openProduct);
  byId("product-search").addEventListener("input", showProduct);
  byId("product-rules").onclick = () => openRules({ items: [view.product], ...omitItem("without", view.product) });
}
