// Showing the view that the address names. Only one page of samples is ever in the document.
"use strict";

const PAGE_SIZE = 25;
const TYPING_PAUSE_MS = 1000;
let view = WHOLE_VIEW;
let terms = [];
let matching = [];
let cards = [];
let typedAt = null; // of the last letter, while a search is being typed

// A search is one step of the history, not one for each letter. It ends when the box is left, when its text is
// typed over, and when it is changed after a pause in any way but by adding to it.
function continuesSearch(query) {
  if (typedAt == null) return false;
  const isTypedOver = view.q.length > 1 && query[0] !== view.q[0];
  return query.startsWith(view.q) || (!isTypedOver && performance.now() - typedAt < TYPING_PAUSE_MS);
}

function go(changesTo) {
  const changes = changesTo(view);
  const searching = Object.keys(changes).join() === "q";
  const isSameStep = searching && continuesSearch(changes.q);
  view = { ...view, page: 1, sample: "", ...changes };
  history[isSameStep ? "replaceState" : "pushState"](null, "", addressOf(view));
  typedAt = searching ? performance.now() : null;
  showView();
}

function showView() {
  terms = searchTerms(view.q, { fields, samples, texts: TEXTS });
  // A reload forgets the chosen tars, and "With audio" must not then hide the sample that the address names.
  const audible = (sample) => playable(sample) || sample.uid === view.sample;
  const wanted = (sample) =>
    passes(sample, view.is) && (!view.audible || audible(sample)) && terms.every(({ test }) => test(sample));
  matching = sorted(samples.filter(wanted), view);
  showControls(view);
  drawDistribution(matching);
  showStrata(matching, view);
  showPage();
}

function whyNone() {
  const unknown = terms.find((term) => term.unknown)?.unknown;
  if (unknown) return `There is no column ${unknown}.`;
  const isOneWord = /^\p{L}+$/u.test(view.q);
  return isOneWord && `The search takes whole words. For words that begin so, try ${view.q}*`;
}

function countNote(first) {
  const among = matching.length < samples.length ? `, out of ${counted(samples.length)}` : "";
  const lost = release.listed - samples.length;
  const notes = [
    cards.length
      ? `Showing ${counted(first + 1)}–${counted(first + cards.length)} of ${counted(matching.length)}${among}.`
      : "No sample matches these filters.",
    cards.length ? orderNote(view) : whyNone(),
    release.listed < release.count && `Another ${counted(release.count - release.listed)} are not listed.`,
    view.sample && !samples.some(({ uid }) => uid === view.sample) && `The page lists no sample ${view.sample}.`,
    lost && `${counted(lost)} samples are missing: the folder report/samples is incomplete.`,
  ];
  return notes.filter(Boolean).join(" ");
}

function showPage() {
  const last = Math.max(1, Math.ceil(matching.length / PAGE_SIZE));
  const place = matching.findIndex(({ uid }) => uid === view.sample);
  const page = place < 0 ? Math.min(view.page, last) : 1 + Math.floor(place / PAGE_SIZE);
  const first = (page - 1) * PAGE_SIZE;
  view = { ...view, page };
  for (const { player } of cards) player.close();
  cards = matching.slice(first, first + PAGE_SIZE).map((sample) => card(sample, view, terms));
  byId("samples").replaceChildren(...cards.map(({ node }) => node));
  byId("count").textContent = countNote(first);
  showMark();

  const turn = (title, to) =>
    html("button", { type: "button", disabled: to === page || to < 1 || to > last, onclick: () => turnTo(to) }, title);
  for (const nav of document.querySelectorAll(".pages")) {
    nav.hidden = last < 2;
    nav.replaceChildren(turn("First", 1), turn("Previous", page - 1), turn("Next", page + 1), turn("Last", last));
  }
}

function showMark() {
  for (const { node, sample } of cards) node.classList.toggle("marked", sample.uid === view.sample);
}

function turnTo(page) {
  go(() => ({ page }));
  byId("count").scrollIntoView({ block: "nearest" });
  cards[0].node.focus();
}

function mark(uid) {
  if (view.sample === uid) return;
  view = { ...view, sample: uid };
  history.replaceState(null, "", addressOf(view));
  showMark();
}

function focusOn(sample, block = "nearest") {
  mark(sample.uid);
  if (!cards.some((card) => card.sample === sample)) showPage();
  const { node } = cards.find((card) => card.sample === sample);
  if (!node.contains(document.activeElement)) node.focus({ preventScroll: true });
  node.scrollIntoView({ block });
}

function followAddress() {
  view = viewIn(location.hash);
  typedAt = null;
  showView();
  const sample = samples.find(({ uid }) => uid === view.sample);
  if (sample && !matching.includes(sample)) {
    // The sample is what a link is for, so it outranks the filters.
    view = { ...WHOLE_VIEW, sort: view.sort, order: view.order, sample: view.sample };
    history.replaceState(null, "", addressOf(view));
    showView();
  }
  if (sample) focusOn(sample, "center");
}

// A link to a section only scrolls, so that the address keeps the view.
function scrollToSection(event) {
  const section = byId(event.target.closest("a[href^='#']")?.hash.slice(1) ?? "");
  if (!section) return;
  event.preventDefault();
  section.tabIndex = -1;
  section.focus({ preventScroll: true });
  section.scrollIntoView();
}

const showStrata = drawStrata((cell) => go((view) => withFilters(view, cell)));
addControls(go);
followAddress();
if (location.hash.includes("=") && !cards.some(({ sample }) => sample.uid === view.sample)) {
  byId("listen").scrollIntoView();
}

addEventListener("popstate", followAddress);
addEventListener("click", scrollToSection);
byId("search").addEventListener("blur", () => (typedAt = null));
byId("samples").addEventListener("focusin", ({ target }) => mark(target.closest("article").dataset.uid));
byId("shards")?.addEventListener("change", async ({ target }) => {
  const files = [...target.files];
  target.value = ""; // or choosing a file again, once it is mended, would do nothing
  const faults = await openShards(files, byId("shards-status"));
  showView();
  if (faults.length) byId("shards-status").scrollIntoView({ block: "nearest" });
});
