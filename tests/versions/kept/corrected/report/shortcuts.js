// The keyboard. A key acts on the marked sample if that is in sight, and else on the first that is.
"use strict";

function inSight({ node }) {
  const { top, bottom } = node.getBoundingClientRect();
  return bottom > 60 && top < innerHeight;
}

const markedCard = () => cards.find(({ sample }) => sample.uid === view.sample);

function cardToActOn({ target }) {
  const marked = markedCard();
  return marked && (inSight(marked) || marked.node.contains(target)) ? marked : (cards.find(inSight) ?? cards[0]);
}

function move(event, step) {
  const card = cardToActOn(event);
  if (card) focusOn((card === markedCard() && matching[matching.indexOf(card.sample) + step]) || card.sample);
}

function toggleTrack(event, key) {
  const card = cardToActOn(event);
  if (!card?.player.tracks[key]) return;
  focusOn(card.sample);
  card.player.toggle(key);
}

function startSearch() {
  byId("search").select();
  byId("search").focus();
}

listenForKeys(
  new Map([
    ...["a", "b", "j", "s"].map((key) => [key, (event) => toggleTrack(event, key)]),
    ["n", (event) => move(event, 1)],
    ["p", (event) => move(event, -1)],
    ["/", startSearch],
  ]),
  { repeating: ["n", "p"] },
);
