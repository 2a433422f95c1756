// Which columns can be filtered by: the usual ones, and any other with few values.
"use strict";

const USUAL_FILTERS = ["task", "arm", "bucket", "score", "split", "speaker", "delivery"];
const FEW_VALUES = 24;
const MOST_VALUES = 2000; // of a usual one: a longer list is slow to open, and the search finds column:value
const LONGEST_VALUE = 60;
const MOST_OWN = 6;

// The columns that hold the words. Parts that were cut from recordings may have only the whole recording's.
const TEXTS = joins ? ["textA", "textB"].map((own) => [own, `source_${own}`].find(hasValues) ?? own) : ["text"];

// How the address writes a value.
const token = (value) => String(value ?? "");

function filterBy(name) {
  const usual = USUAL_FILTERS.includes(name);
  const most = usual ? MOST_VALUES : Math.min(FEW_VALUES, samples.length / 2);
  const read = (sample) =>
    name === "score" && sample.get(name) != null ? Math.round(sample.get(name)) : sample.get(name);
  const values = new Set();
  for (const sample of samples) {
    if (values.add(read(sample)).size > most || (!usual && read(sample)?.length > LONGEST_VALUE)) return [];
  }
  return values.size > 1 ? [[name, { name, read, values: [...values].sort(compare) }]] : [];
}

const filters = new Map([...new Set([...USUAL_FILTERS, ...fields.keys()])].flatMap(filterBy));

// The maintainer's own categories, such as `emotion`, stand beside the usual ones, on the cards too.
const ownCategories = [...filters.keys()]
  .filter((name) => !USUAL_FILTERS.includes(name) && !TITLES.has(name) && !TEXTS.includes(name))
  .filter((name) => fields.get(name).type === "string")
  .filter(
    (name) =>
      fields.get(name).role === "source" ||
      /^(human|judge|label)_(?!source$|rater$|raw$|outcome$|model$|usage$|heard$)/.test(name),
  )
  .slice(0, MOST_OWN);
const mainFilters = [...USUAL_FILTERS.filter((name) => filters.has(name)), ...ownCategories];

const passes = (sample, chosen) => chosen.every(([name, value]) => token(filters.get(name).read(sample)) === value);
