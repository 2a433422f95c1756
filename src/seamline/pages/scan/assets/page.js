// The page of a scan: for each recording, its timeline and a card for each seam.

const ORDERS = { p_edit: (one, other) => other.p_edit - one.p_edit, time: (one, other) => one.time_s - other.time_s };
let listed = []; // the seams of all recordings, as the page lists them
let marked = null;

// The two sides of a seam are stretches of one clip.
function playerOf({ url, seconds, seam, outline }) {
  const source = "clip";
  const tracks = {
    a: { title: "Before", label: "Play up to the seam", source, to: seam },
    b: { title: "After", label: "Play from the seam", source, from: seam },
    j: { title: "Both", label: "Play across the seam", source },
    s: seamTrack(source, seam),
  };
  // Loaded only when played, since browsers limit how many media players a page may hold.
  return new Player({ sources: { clip: () => url }, tracks, seconds, seam, outline });
}

function cardOf(seam) {
  const figure = [html("small", {}, "p_edit"), html("strong", {}, seam.figure), html("i")];
  return html(
    "article",
    { class: "panel sample", id: seam.id, tabindex: -1, onfocusin: () => mark(seam) },
    html(
      "div",
      { class: "sample-head" },
      html("h3", {}, seam.clock),
      html("span", { class: "score", style: `--share:${100 * seam.p_edit}%` }, figure),
    ),
    seam.player.node,
    html("ul", {}, seam.evidence.map((sentence) => html("li", {}, sentence))),
  );
}

function sectionOf(recording, number) {
  recording.seams.forEach((seam, index) => {
    Object.assign(seam, { id: `seam-${number + 1}-${index + 1}`, recording, player: playerOf(seam.clip) });
    seam.card = cardOf(seam);
  });
  recording.timeline = new Timeline(recording);
  recording.list = html("div", { class: "seams" });
  const heading = html("h2", { class: "heading", dir: "auto" }, recording.file);
  return html("section", {}, heading, recording.timeline.node, recording.list);
}

function listBy(order) {
  listed = setup.flatMap(({ seams, list }) => {
    const sorted = seams.toSorted(ORDERS[order]);
    list.replaceChildren(...sorted.map(({ card }) => card));
    return sorted;
  });
}

function mark(seam) {
  marked?.card.classList.remove("marked");
  marked?.recording.timeline.mark(null);
  marked = seam;
  seam.card.classList.add("marked");
  seam.recording.timeline.mark(seam);
}

function goTo(seam) {
  if (!seam) return;
  mark(seam);
  if (!seam.card.contains(document.activeElement)) seam.card.focus({ preventScroll: true });
  seam.card.scrollIntoView({ block: "nearest" });
}

function toggle(key) {
  goTo(marked ?? listed[0]);
  marked?.player.toggle(key);
}

const zoomBy = (factor) => (marked?.recording ?? setup[0]).timeline.zoomBy(factor);
const drawTimelines = () => setup.forEach(({ timeline }) => timeline.draw());

byId("recordings").append(...setup.map(sectionOf));
listBy("p_edit");
drawTimelines();
goTo(listed.find(({ id }) => `#${id}` === location.hash));
addEventListener("resize", drawTimelines);
byId("order")?.addEventListener("change", ({ target }) => listBy(target.value));
listenForKeys(
  new Map([
    ...["a", "b", "j", "s"].map((key) => [key, () => toggle(key)]),
    ["n", () => goTo(listed[listed.indexOf(marked) + 1])],
    ["p", () => goTo(listed[listed.indexOf(marked) - 1])],
    ["+", () => zoomBy(2)],
    ["=", () => zoomBy(2)],
    ["-", () => zoomBy(1 / 2)],
  ]),
  { repeating: ["n", "p"] },
);
