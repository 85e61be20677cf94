// Numbers and names as people read them. Users' text reaches the page as text nodes, or through `plotLabels`.
"use strict";

const byId = (id) => document.getElementById(id);

// A child that is empty or false is left out.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

const button = (className, onclick, ...children) =>
  element("button", { type: "button", className, onclick }, ...children);
const note = (text) => element("p", { className: "note" }, text);

const formatter = (options) => new Intl.NumberFormat("en", options).format;
const whole = formatter({ maximumFractionDigits: 0, signDisplay: "negative" });
const oneDecimal = formatter({ minimumFractionDigits: 1, maximumFractionDigits: 1, signDisplay: "negative" });
const twoDecimals = formatter({ minimumFractionDigits: 2, maximumFractionDigits: 2 });
const twoDigits = formatter({ maximumSignificantDigits: 2 });
const roughly = (value) => (Math.abs(value) < 9.95 ? oneDecimal : whole)(value);
const percent = (share) => `${(share >= 0.01 ? oneDecimal : twoDigits)(100 * share)}%`;
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const FORMATS = {
  count: whole,
  estimate: roughly,
  share: percent,
  decimal: twoDecimals,
  tiny: (value) => value.toPrecision(2),
  text: String,
  segment: String,
};
const formatValue = (kind, value) => (value === null || value === undefined ? "" : FORMATS[kind](value));

// A name that runs from right to left would pull the numbers and names around it out of order.
const RIGHT_TO_LEFT = /[\u0590-\u08ff\u200f\u202b\u202e\u2067\ufb1d-\ufdff\ufe70-\ufefc]/;
const isolated = (name) => (RIGHT_TO_LEFT.test(name) ? `\u2068${name}\u2069` : name);

const conjunction = new Intl.ListFormat("en-GB");
const listed = (items) =>
  conjunction.format(items.map(({ name }) => (/,| and /.test(name) ? `“${isolated(name)}”` : isolated(name))));
