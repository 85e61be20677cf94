// Item names as labels in Plotly's charts: fitted by their width in pixels, told apart, and never read as markup.
"use strict";

const LABEL_SIZE = 12;
const FONT = getComputedStyle(document.body).fontFamily;
const ruler = Object.assign(document.createElement("canvas").getContext("2d"), { font: `${LABEL_SIZE}px ${FONT}` });
const fits = (text, width) => ruler.measureText(text).width <= width;
const lettersOf = (text) => [...new Intl.Segmenter().segment(text)].map(({ segment }) => segment);

// The first line of some letters, broken at a space or else outside a number, and the letters that are left.
function firstLine(letters, width) {
  let end = 1;
  while (end < letters.length && fits(letters.slice(0, end + 1).join(""), width)) end++;
  while (end > 4 && /^\d\d$/.test(letters[end - 1] + letters[end])) end--;
  const space = end < letters.length ? letters.lastIndexOf(" ", end) : -1;
  return space > 0 ? [letters.slice(0, space), letters.slice(space + 1)] : [letters.slice(0, end), letters.slice(end)];
}

// What overflows is cut before the last words, because the products of one range differ in those.
function wrapped(letters, width, mostLines, keepsEnd = true) {
  const [line, rest] = firstLine(letters, width);
  if (!rest.length) return [line.join("")];
  if (mostLines > 1) return [line.join(""), ...wrapped(rest, width, mostLines - 1, keepsEnd)];
  const cut = (kept, tail = keepsEnd ? kept >> 1 : 0) =>
    `${letters.slice(0, kept - tail).join("")}…${letters.slice(letters.length - tail).join("")}`;
  let kept = 1;
  while (fits(cut(kept + 1), width)) kept++;
  return [cut(kept)];
}

// For a name that was cut to look like others: its first letters, and then the word in which it differs.
function fromDifference(letters, lookalikes) {
  const differsAt = Math.max(...lookalikes.map((other) => letters.findIndex((letter, at) => letter !== other[at])));
  const start = Math.max(letters.lastIndexOf(" ", differsAt - 1) + 1, differsAt - 6);
  return start > 6 ? [...letters.slice(0, 5), "…", ...letters.slice(start)] : letters;
}

function plotLabels(items, width, mostLines) {
  const names = items.map(({ name }) => lettersOf(name.replace(/\s+/g, " ")));
  const labels = names.map((letters) => wrapped(letters, width, mostLines));
  const escaped = (line) => isolated(line).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
  return labels.map((lines, at) => {
    const lookalikes = names.filter((_, other) => other !== at && labels[other].join() === lines.join());
    return (lookalikes.length ? wrapped(fromDifference(names[at], lookalikes), width, mostLines, false) : lines)
      .map(escaped)
      .join("<br>");
  });
}
