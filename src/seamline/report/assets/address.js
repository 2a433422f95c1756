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
  const entries = [
    ...(q ? [["q", q]] : []),
    ...is.map(([name, value]) => [`is.${name}`, value]),
    ...(sort === WORST
      ? [["worst", 1]]
      : sort
        ? [
            ["sort", sort],
            ["order", order],
          ]
        : []),
    ...(audible ? [["audible", 1]] : []),
    ...(sample ? [["sample", sample]] : page > 1 ? [["page", page]] : []),
  ];
  return `#${new URLSearchParams(entries)}`;
}
