// The controls that name items: a button for one, and a search box that suggests them.
"use strict";

const MOST_SUGGESTIONS = 8;

// The first click of a double click redraws the page, so the second would land on some other item.
// And Plotly takes the end of a swipe for a click.
let isStrayClick = false;
addEventListener("mousedown", (event) => (isStrayClick = event.detail > 1), true);
addEventListener("pointercancel", () => (isStrayClick = true), true);
for (const type of ["keydown", "touchstart"]) addEventListener(type, () => (isStrayClick = false), true);

function itemButton(item, onPick, kind = "") {
  const made = button(`item ${kind}`, () => isStrayClick || onPick(item), element("bdi", {}, item.name));
  made.dataset.place = item.place;
  return made;
}

// The arrow stays on the line of the item that it points to.
function ruleButtons({ antecedent, consequent }, onPick) {
  const [first, ...others] = consequent.map((item) => itemButton(item, onPick, "then"));
  const pointed = element("span", { className: "pointed" }, element("span", { className: "arrow" }, "→"), first);
  return [...antecedent.map((item) => itemButton(item, onPick)), pointed, ...others];
}

function describeSales(item) {
  const count = countItemBaskets(item);
  if (count) return `${counted(count, "basket")}${inSegment(view.segment)}`;
  return `${REPORT.lacks_products ? "few or no baskets" : "not sold"}${inSegment(view.segment)}`;
}

function describeMatchCount(text, count) {
  if (count > MOST_SUGGESTIONS) return `${MOST_SUGGESTIONS} of ${whole(count)} matches`;
  if (count || !text.trim()) return "";
  const advice = REPORT.lacks_products
    ? "Check the spelling; the rarest products are left out."
    : "Check the spelling.";
  return `No item in this report matches “${isolated(text.trim())}”. ${advice}`;
}

// The combobox pattern of WAI-ARIA: the focus stays in the box while the arrow keys move through the list.
function suggestItems(box, onPick) {
  const list = byId(box.getAttribute("aria-controls"));
  const message = byId(`${box.id}-message`);
  let [items, active] = [[], -1];
  const show = (shown, place = -1) => {
    [items, active] = [shown, place];
    list.replaceChildren(...items.map(option));
    list.hidden = !items.length;
    if (!items.length) message.textContent = "";
    box.setAttribute("aria-expanded", items.length > 0);
    box.setAttribute("aria-activedescendant", list.children[active]?.id ?? "");
  };
  const suggest = () => {
    const found = suggestionsFor(box.value);
    show(found.slice(0, MOST_SUGGESTIONS));
    message.textContent = describeMatchCount(box.value, found.length);
  };
  const pick = (item) => {
    show([]);
    box.value = "";
    onPick(item);
  };
  const option = (item, place) =>
    element(
      "li",
      { id: `${list.id}-${place}`, role: "option", ariaSelected: place === active, onclick: () => pick(item) },
      element("bdi", {}, item.name),
      element("span", { className: "note" }, describeSales(item)),
    );
  list.onmousedown = (event) => event.preventDefault(); // Keeps the focus in the box.
  box.addEventListener("input", suggest);
  box.onblur = () => show([]);
  box.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.isComposing) return;
    if (step && !items.length) suggest();
    if (step && items.length)
      show(items, active < 0 && step < 0 ? items.length - 1 : (active + step + items.length) % items.length);
    else if (event.key === "Enter" && items.length) pick(items[Math.max(active, 0)]);
    else if (event.key === "Escape" && items.length) show([]);
    else return;
    event.preventDefault();
  };
}
