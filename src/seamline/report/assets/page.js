// Filtering, sorting and paging. Only one page of samples is ever in the document.
"use strict";

const PAGE_SIZE = 25;
const form = byId("filters");
const scoreBand = (sample) => (sample.get("score") == null ? null : Math.round(sample.get("score")));
const filters = new Map(); // name -> { read, values, select }
let matching = samples;
let page = 0;
let cards = [];

function control(title, input) {
  input.id = `control-${input.name}`;
  const node = html("div", { class: "control" }, html("label", { for: input.id }, title), input);
  form.append(node);
  return input;
}

function addFilter(name, title, read = (sample) => sample.get(name)) {
  const values = [...new Set(samples.map(read))].sort(compare);
  if (values.length < 2) return;
  const options = values.map((value, index) => html("option", { value: index }, shown(value)));
  const select = control(title, html("select", { name }, html("option", { value: "" }, "All"), options));
  filters.set(name, { read, values, select });
}

// Undefined where the filter is off, since null is a value that one can ask for.
const chosen = (name) => filters.get(name)?.values[filters.get(name).select.value];

function addControls() {
  control("Search", html("input", { name: "search", type: "search", placeholder: "Words or uid" }));
  addFilter("task", "Task");
  addFilter("arm", "Arm");
  addFilter("bucket", "Bucket");
  addFilter("score", "Score", scoreBand);
  addFilter("split", "Split");
  if (!joins) {
    addFilter("speaker", "Speaker");
    addFilter("delivery", "Delivery");
  }
  const main = ["score", "task", "arm", "bucket", "uid"];
  const numeric = [...fields].filter(([name, { type }]) => /number|integer/.test(type) && !main.includes(name));
  const options = (names) =>
    names
      .filter((name) => samples.some((each) => each.get(name) != null))
      .map((name) => html("option", { value: name }, name));
  const measures = html("optgroup", { label: "Measurements" }, options(numeric.map(([name]) => name)));
  control("Sort by", html("select", { name: "sort" }, html("option", { value: "" }, "Mixed"), options(main), measures));
  const directions = [html("option", { value: 1 }, "Low first"), html("option", { value: -1 }, "High first")];
  control("Order", html("select", { name: "order" }, directions));
  if (!samples.every(playable)) {
    form.append(html("label", { class: "check" }, html("input", { type: "checkbox", name: "audible" }), "With audio"));
  }
  form.append(html("button", { type: "reset" }, "Reset"));
}

function update() {
  const { search, sort, order, audible } = form.elements;
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const wanted = [...filters].map(([name, { read }]) => [read, chosen(name)]).filter(([, value]) => value !== undefined);
  const key = sort.value ? (sample) => sample.get(sort.value) : (sample) => sample.place;
  matching = samples
    .filter(
      (sample) =>
        wanted.every(([read, value]) => read(sample) === value) &&
        (!audible?.checked || playable(sample)) &&
        words.every((word) => sample.words.includes(word)),
    )
    .sort((one, other) => compare(key(one), key(other), +order.value) || compare(one.place, other.place));
  drawDistribution(matching);
  markStratum(chosen);
  showPage(0);
}

function showPage(number) {
  page = number;
  const first = page * PAGE_SIZE;
  const last = Math.ceil(matching.length / PAGE_SIZE) - 1;
  for (const { player } of cards) player.close();
  cards = matching.slice(first, first + PAGE_SIZE).map(card);
  byId("samples").replaceChildren(...cards.map(({ node }) => node));

  const among = matching.length < samples.length ? `, out of ${counted(samples.length)}` : "";
  const lost = release.listed - samples.length;
  byId("count").textContent =
    (cards.length
      ? `Showing ${counted(first + 1)}–${counted(first + cards.length)} of ${counted(matching.length)}${among}.`
      : "No sample matches these filters.") +
    (lost ? ` ${counted(lost)} samples are missing: the folder report/samples is incomplete.` : "");
  const turn = (title, to) =>
    html("button", { type: "button", disabled: to === page || to < 0 || to > last, onclick: () => turnTo(to) }, title);
  for (const nav of document.querySelectorAll(".pages")) {
    nav.hidden = last < 1;
    nav.replaceChildren(turn("First", 0), turn("Previous", page - 1), turn("Next", page + 1), turn("Last", last));
  }
}

function turnTo(number, index = 0) {
  showPage(number);
  byId("count").scrollIntoView({ block: "nearest" });
  cards.at(index).node.focus();
}

function onSampleKey(event) {
  const index = cards.findIndex(({ node }) => node.contains(event.target));
  const key = event.key.toLowerCase();
  if (index < 0 || event.ctrlKey || event.metaKey || event.altKey) return;
  const step = { n: 1, p: -1 }[key];
  if (key in cards[index].player.tracks) cards[index].player.toggle(key);
  else if (!step) return;
  else if (cards[index + step]) cards[index + step].node.focus();
  else if (matching[page * PAGE_SIZE + index + step]) turnTo(page + step, step > 0 ? 0 : -1);
  event.preventDefault();
}

const markStratum = drawStrata((cell, on) => {
  for (const [name, value] of Object.entries(cell)) {
    const filter = filters.get(name);
    if (filter) filter.select.value = on ? filter.values.indexOf(value) : "";
  }
  update();
});
addControls();
update();

form.addEventListener("input", update);
form.addEventListener("reset", () => setTimeout(update)); // the event comes before the controls are cleared
form.addEventListener("submit", (event) => event.preventDefault());
byId("samples").addEventListener("keydown", onSampleKey);
byId("shards")?.addEventListener("change", async (event) => {
  await openShards(event.target.files, byId("shards-status"));
  if (form.elements.audible?.checked) update();
  else showPage(page);
});
