// The search box: whole words of the text, "phrases", uids and column:value.
"use strict";

const APOSTROPHE = "['’‘ʼ]";
// These scripts put no space between words, so any stretch of them counts as one.
const UNSPACED = "[\\p{scx=Han}\\p{scx=Hiragana}\\p{scx=Katakana}\\p{sc=Thai}\\p{sc=Lao}\\p{sc=Khmer}\\p{sc=Myanmar}]";
const LETTER = `(?:(?!${UNSPACED})[\\p{L}\\p{N}\\p{M}])`;
const TERM = /(?:([^\s:"“”„]+):)?(?:["“”„]([^"“”„]*)["“”„]?|([^\s"“”„]+))/g;
const COMPARISONS = {
  "<": (value, bound) => value < bound,
  "<=": (value, bound) => value <= bound,
  ">": (value, bound) => value > bound,
  ">=": (value, bound) => value >= bound,
  "": (value, bound) => value === bound || shown(value) === shown(bound),
};

// The words in turn, with any spaces and punctuation between them. A last * stands for the rest of a word.
function wordsPattern(typed) {
  const text = typed.normalize().replace(new RegExp(APOSTROPHE, "gu"), "'");
  const words = text.match(/[\p{L}\p{N}\p{M}]+(?:'[\p{L}\p{N}\p{M}]+)*/gu);
  if (!words) return new RegExp(text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replaceAll("'", APOSTROPHE), "gu");
  const body = words.join("[^\\p{L}\\p{N}\\p{M}]+").replaceAll("'", APOSTROPHE);
  const start = new RegExp(`^${UNSPACED}`, "u").test(words[0]) ? "" : `(?<!${LETTER}${APOSTROPHE}?)`;
  // "rain" finds "rain's", and "can" does not find "can't".
  const whole = `(?!${LETTER}|${APOSTROPHE}(?!s(?!${LETTER}))${LETTER})`;
  const end = text.endsWith("*") ? `${LETTER}*` : new RegExp(`${UNSPACED}$`, "u").test(words.at(-1)) ? "" : whole;
  return new RegExp(start + body + end, "giu");
}

const holds = (value, pattern) => value != null && String(value).normalize().search(pattern) >= 0;

// `speaker` names speakerA and speakerB too.
const columnsCalled = (name) =>
  [...fields.keys()].filter((each) => ["", "a", "b"].some((side) => each.toLowerCase() === name.toLowerCase() + side));

function valueTest(column, text, pattern) {
  const { type } = fields.get(column);
  const lower = text.toLowerCase();
  if (lower === "null") return (value) => value == null;
  if (type === "boolean") return (value) => value != null && [String(value), shown(value)].includes(lower);
  if (type !== "string") {
    const [, sign = "", bound] = text.replace("−", "-").match(/^([<>]=?)?=?(.*)$/);
    return (value) => value != null && bound !== "" && COMPARISONS[sign](+value, +bound);
  }
  // A category that is named in full is not also found inside longer ones.
  const isIt = (value) => value?.toLowerCase() === lower;
  const named = !TEXTS.includes(column) && samples.some((sample) => isIt(sample.get(column)));
  return named ? isIt : (value) => holds(value, pattern);
}

function wordTerm(text) {
  const pattern = wordsPattern(text);
  const columns = [...TEXTS, "uid"];
  const isUid = samples.some(({ uid }) => uid === text);
  const beginsUid = (sample) =>
    text.length >= 4 && /\d/.test(text) && sample.uid.toLowerCase().startsWith(text.toLowerCase());
  const inUid = (sample) => (isUid ? sample.uid === text : beginsUid(sample) || holds(sample.uid, pattern));
  return {
    columns,
    pattern,
    test: (sample) => inUid(sample) || TEXTS.some((name) => holds(sample.get(name), pattern)),
  };
}

// A sample must pass every term.
function searchTerms(query) {
  return [...query.matchAll(TERM)].flatMap(([, name, phrase, word]) => {
    const text = (phrase ?? word).trim();
    const columns = name ? columnsCalled(name) : [];
    if (!text) return [];
    if (!columns.length) return { ...wordTerm(name ? `${name}:${text}` : text), unknown: name };
    const pattern = wordsPattern(text);
    const tests = columns.map((column) => [column, valueTest(column, text, pattern)]);
    return {
      columns,
      pattern,
      named: true,
      test: (sample) => tests.some(([column, test]) => test(sample.get(column))),
    };
  });
}

// A column's text, as strings and <mark> nodes.
function highlighted(value, column, terms) {
  const text = String(value).normalize();
  const matches = terms
    .filter(({ columns }) => columns.includes(column))
    .flatMap(({ pattern }) => [...text.matchAll(pattern)]);
  const pieces = [];
  let done = 0;
  for (const { index, 0: match } of matches.sort((one, other) => one.index - other.index)) {
    const [start, end] = [Math.max(index, done), index + match.length];
    if (end <= start) continue;
    pieces.push(text.slice(done, start), html("mark", {}, text.slice(start, end)));
    done = end;
  }
  return [...pieces, text.slice(done)];
}
