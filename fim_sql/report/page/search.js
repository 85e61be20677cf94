// Which items a typed text means. Case, accents and punctuation do not count.
"use strict";

// These scripts have no spaces, so any of their letters may start a word.
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]/u;
const PLAIN_LETTERS = { ß: "ss", æ: "ae", œ: "oe", ø: "o", ł: "l", đ: "d", ı: "i" };

function wordsOf(text) {
  const plain = text
    .normalize("NFKD")
    .toLowerCase()
    .replace(/[\p{M}'’]/gu, "");
  return plain.replace(/[ßæœøłđı]/g, (letter) => PLAIN_LETTERS[letter]).match(/[\p{L}\p{N}]+|\p{So}/gu) ?? [];
}

const itemWords = (item) => (item.words ??= wordsOf(`${item.name} ${item.id}`));
const hasWord = (item, word) => itemWords(item).includes(word);
const hasStart = (item, word) =>
  itemWords(item).some((own) => (UNSPACED.test(word) ? own.includes(word) : own.startsWith(word)));
const holdingSigns = (text) => (text.trim() ? ITEMS.filter((item) => item.name.includes(text.trim())) : ITEMS);

// The items that have every word, or null for no text. A whole word is taken at its word: "ham" is not the start of
// "hamburger".
function findSearchedItems(text) {
  const words = wordsOf(text);
  if (!words.length) return text.trim() ? new Set(holdingSigns(text)) : null;
  let found = ITEMS.filter((item) => words.every((word) => hasStart(item, word)));
  for (const word of words.filter((word) => !UNSPACED.test(word))) {
    const exact = found.filter((item) => hasWord(item, word));
    if (exact.length) found = exact;
  }
  return new Set(found);
}

// The very name first, then names with the whole words, then those that begin as typed; within each, by sales.
function suggestionsFor(text) {
  const words = wordsOf(text);
  const found = words.length ? ITEMS.filter((item) => words.every((word) => hasStart(item, word))) : holdingSigns(text);
  const isNamed = (item) => [item.name, item.id].some((name) => wordsOf(name).join() === words.join());
  const closeness = (item) =>
    4 * isNamed(item) + 2 * words.every((word) => hasWord(item, word)) + itemWords(item)[0].startsWith(words[0]);
  return found
    .map((item) => [item, words.length && closeness(item)])
    .sort(([a, near], [b, nearer]) => nearer - near || (countItemBaskets(b) ?? 0) - (countItemBaskets(a) ?? 0))
    .map(([item]) => item);
}
