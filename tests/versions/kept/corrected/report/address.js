// The view, as the address holds it: #q=rain&is.arm=one_take&sort=proxy&order=high&page=2&sample=UID
"use strict";

const WHOLE_VIEW = { q: "", is: [], sort: "", order: "low", audible: false, page: 1, sample: "" };

// What this release does not have is passed over, since an address may be of another version.
function viewIn(hash) {
  const given = new URLSearchParams(hash.slice(1));
  const sort = given.has("worst") && release.worst.length ? WORST : given.get("sort");
  return {
    q: given.get("q") ?? "",
    is: [...filters.keys()].filter((name) => given.has(`is.${name}`)).map((name) => [name, given.get(`is.${name}`)]),
    sort: sort === WORST || sortable.includes(sort) ? sort : "",
    order: ORDERS.has(given.get("order")) ? given.get("order") : "low",
    audible: given.has("audible") && Boolean(byId("shards")),
    page: Math.max(1, parseInt(given.get("page")) || 1),
    sample: given.get("sample") ?? "",
  };
}

function addressOf({ q, is, sort, order, audible, page, sample }) {
  const address = new URLSearchParams();
  if (q) address.set("q", q);
  for (const [name, value] of is) address.set(`is.${name}`, value);
  if (sort === WORST) address.set("worst", 1);
  else if (sort) {
    address.set("sort", sort);
    address.set("order", order);
  }
  if (audible) address.set("audible", 1);
  if (sample) address.set("sample", sample);
  else if (page > 1) address.set("page", page);
  return `#${address}`;
}
