// The keyboard. A key acts on the marked sample if that is in sight, and else on the first that is.
"use strict";

function inSight({ node }) {
  const { top, bottom } = node.getBoundingClientRect();
  return bottom > 60 && top < innerHeight;
}

addEventListener("keydown", (event) => {
  const key = event.key?.toLowerCase();
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input[type=search], select")) {
    if (key === "escape" && event.target.matches("select")) event.target.blur();
    return;
  }
  const marked = cards.find(({ sample }) => sample.uid === view.sample);
  const target =
    marked && (inSight(marked) || marked.node.contains(event.target)) ? marked : (cards.find(inSight) ?? cards[0]);
  if (key === "/") {
    byId("search").select();
    byId("search").focus();
  } else if (target && (key === "n" || key === "p")) {
    const step = target === marked ? { n: 1, p: -1 }[key] : 0;
    focusOn(matching[matching.indexOf(target.sample) + step] ?? target.sample);
  } else if (target && Object.hasOwn(target.player.tracks, key)) {
    focusOn(target.sample);
    if (!event.repeat) target.player.toggle(key);
  } else {
    return;
  }
  event.preventDefault();
});
