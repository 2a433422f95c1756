// The search box: whole words of the text, "phrases", <tags>, uids and column:value. Needs dom.js.
"use strict";

const APOSTROPHE = "['’‘ʼ]";
// These scripts put no space between words, so any stretch of them counts as one.
const UNSPACED = "[\\p{scx=Han}\\p{scx=Hiragana}\\p{scx=Katakana}\\p{sc=Thai}\\p{sc=Lao}\\p{sc=Khmer}\\p{sc=Myanmar}]";
const LETTER = `(?:(?!${UNSPACED})[\\p{L}\\p{N}\\p{M}])`;
const WORDS = /([\p{L}\p{N}\p{M}]+(?:'[\p{L}\p{N}\p{M}]+)*)/u;
// Unlike a sentence's punctuation, these are typed on purpose: <laugh> is not the word laugh.
const SYMBOL = /[\p{Ps}\p{Pe}\p{S}*#%&@/\\]/u;
const TERM = /(?:([^\s:"“”„]+):)?(?:["“”„]([^"“”„]*)["“”„]?|([^\s"“”„]+))/g;
const COMPARISONS = {
  "<": (value, bound) => value < bound,
  "<=": (value, bound) => value <= bound,
  ">": (value, bound) => value > bound,
  ">=": (value, bound) => value >= bound,
  "": (value, bound) => value === bound || shown(value) === shown(bound),
};

const literal = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/\s+/g, "\\s*");

// The words in turn, with any spaces and punctuation between them. A last * stands for the rest of a word.
function wordsPattern(typed) {
  const text = typed.normalize().replace(new RegExp(APOSTROPHE, "gu"), "'");
  const isOpen = /^[^*]*[\p{L}\p{N}\p{M}]\*$/u.test(text); // *sigh* is a tag
  // Words are at the odd places, and the gaps around them at the even ones.
  const [before, ...pieces] = (isOpen ? text.slice(0, -1) : text).split(WORDS);
  const after = pieces.pop();
  const compiled = (pattern) => new RegExp(pattern.replaceAll("'", APOSTROPHE), "giu");
  if (!pieces.length) return compiled(literal(text));
  const gap = (given, otherwise) => (SYMBOL.test(given) ? literal(given) : otherwise);
  const isUnspaced = (character) => new RegExp(UNSPACED, "u").test(character);
  const start = isUnspaced([...pieces[0]][0]) ? "" : `(?<!${LETTER}'?)`;
  // "rain" finds "rain's", and "can" does not find "can't".
  const wordEnd = isUnspaced([...pieces.at(-1)].at(-1)) ? "" : `(?!${LETTER}|'(?!s(?!${LETTER}))${LETTER})`;
  const body = pieces.map((piece, index) => (index % 2 ? gap(piece, "[^\\p{L}\\p{N}\\p{M}]+") : piece));
  return compiled(gap(before, start) + body.join("") + gap(after, isOpen ? `${LETTER}*` : wordEnd));
}

const holds = (value, pattern) => value != null && String(value).normalize().search(pattern) >= 0;

// `speaker` names speakerA and speakerB too, and `text` names whichever columns hold the words.
function columnsCalled(name, { fields, texts }) {
  const spellings = ["", "a", "b"].map((side) => name.toLowerCase() + side);
  const named = [...fields.keys()].filter((column) => spellings.includes(column.toLowerCase()));
  return spellings[0] === "text" ? texts : named;
}

function valueTest(column, text, pattern, { fields, samples, texts }) {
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
  const named = !texts.includes(column) && samples.some((sample) => isIt(sample.get(column)));
  return named ? isIt : (value) => holds(value, pattern);
}

function wordTerm(text, { samples, texts }) {
  const pattern = wordsPattern(text);
  const columns = [...texts, "uid"];
  const isUid = samples.some(({ uid }) => uid === text);
  const beginsUid = (sample) =>
    text.length >= 4 && /\d/.test(text) && sample.uid.toLowerCase().startsWith(text.toLowerCase());
  const inUid = (sample) => (isUid ? sample.uid === text : beginsUid(sample) || holds(sample.uid, pattern));
  return {
    columns,
    pattern,
    test: (sample) => inUid(sample) || texts.some((name) => holds(sample.get(name), pattern)),
  };
}

// A sample must pass every term's `test`. `table` is what is searched: its `samples` each have a `uid` and
// `get(column)`, its `fields` map each column to { type }, and its `texts` are the columns of spoken words.
function searchTerms(query, table) {
  return [...query.matchAll(TERM)].flatMap(([, name, phrase, word]) => {
    const text = (phrase ?? word).trim();
    const columns = name ? columnsCalled(name, table) : [];
    if (!text) return [];
    if (!columns.length) return { ...wordTerm(name ? `${name}:${text}` : text, table), unknown: name };
    const pattern = wordsPattern(text);
    const tests = columns.map((column) => [column, valueTest(column, text, pattern, table)]);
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
