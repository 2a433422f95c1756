// The orders of the samples.
"use strict";

const WORST = "(worst)"; // no column is called so
const ORDERS = new Map([
  ["low", "Low first"],
  ["high", "High first"],
  ["size", "Largest ± first"],
]);
const WORSE_WHEN = new Map([
  ...["score", "human_score", "judge_score", "spk_sim", "proxy", "dnsmos", "snr_db"].map((name) => [name, "low"]),
  ...["p_edit", "wer", "clipped_share"].map((name) => [name, "high"]),
]);
const sortable = [...fields]
  .filter(([name, { type }]) => /number|integer/.test(type) || name === "uid" || mainFilters.includes(name))
  .map(([name]) => name)
  .filter(hasValues);

// A step between the parts is bad whichever way it goes.
const worseWhen = (name) => WORSE_WHEN.get(name) ?? (fields.get(name)?.difference ? "size" : null);

// Each is [column, order], and settles the ties of the one before.
function sortKeys({ sort, order }) {
  if (sort === WORST) return release.worst.map(([name, sign]) => [name, sign > 0 ? "low" : "high"]);
  return sort ? [[sort, order]] : [];
}

function comparer([name, order]) {
  const direction = order === "low" ? 1 : -1;
  // Letter by letter, as in the manifest: the digits of a uid are no number.
  if (name === "uid") return (one, other) => (one.uid < other.uid ? -direction : direction);
  const key = (sample, value = sample.get(name)) =>
    order === "size" && typeof value === "number" ? Math.abs(value) : value;
  return (one, other) => compare(key(one), key(other), direction);
}

function sorted(some, view) {
  const comparers = sortKeys(view).map(comparer);
  return some.sort(
    (one, other) => comparers.reduce((found, next) => found || next(one, other), 0) || one.place - other.place,
  );
}

function orderNote(view) {
  const keys = sortKeys(view).map(([name, order]) => `${order === "low" ? "lowest" : "highest"} ${titleOf(name)}`);
  return view.sort === WORST ? `Worst first: ${keys.join(", then ")}.` : "";
}
