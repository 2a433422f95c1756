// The open clip's players, and that of the stretch which a duplicate repeats.

let players = new Map(); // by side. A duplicate's original is under "original"
let opening = null; // stands for the latest call of `loadPlayers`
let playsAll = false; // whether part B follows part A

const wholeKey = (side) => side.toLowerCase() || "space";

// `part` is as audio.py describes it.
function playerFor(part, tracks, whole, onEnded) {
  const player = new Player({
    sources: part.url ? { audio: part.url } : {},
    tracks,
    whole,
    seconds: part.seconds ?? 0,
    outline: part.outline,
    silent: part.problem,
    streamed: true,
    showKeys: true,
  });
  if (part.url) player.audio.audio.defaultPlaybackRate = player.audio.audio.playbackRate = +byId("speed").value;
  player.audio.audio?.addEventListener("ended", () => onEnded?.());
  player.problem.before(html("span", { class: "muted" }, part.where));
  return player;
}

async function loadPlayers(plays) {
  const [clip, turn] = [current(), (opening = { plays })];
  players.forEach((player) => player.close());
  players = new Map();
  [byId("original"), ...[...parts.values()].map(({ listening }) => listening)].forEach((node) =>
    node.replaceChildren(),
  );
  if (!clip) return;
  // Around a threshold, both sides are heard as they were measured, before any normalizing.
  const query = { uid: clip.uid, ...(currentRule() ? { measured: 1 } : {}) };
  const heard = await connection
    .get("clip", query)
    .catch(({ message }) => ({ parts: sides.map(() => ({ problem: message })) }));
  if (opening !== turn) return;
  sides.forEach((side, index) => {
    const tracks = {
      [wholeKey(side)]: { title: side || "Play", label: side ? `Play part ${side}` : "Play the clip", source: "audio" },
    };
    players.set(
      side,
      playerFor(heard.parts[index], tracks, wholeKey(side), () => onEnded(clip, index)),
    );
    parts.get(side).listening.append(players.get(side).node);
  });
  if (heard.original) showOriginal(heard.original);
  if (turn.plays) playAll();
}

function showOriginal({ uid, stretch, ...part }) {
  const [from, to] = stretch ?? [0, undefined];
  const tracks = {
    o: {
      title: stretch ? `${from.toFixed(1)} to ${clock(to)}` : "Play",
      label: "Play the stretch that it repeats",
      source: "audio",
      from,
      to,
    },
    w: { title: "Whole", label: "Play the whole original", source: "audio" },
  };
  players.set("original", playerFor(part, tracks, "w"));
  const original = clipsByUid.get(uid);
  byId("original").append(
    html(
      "div",
      { class: "sample-head" },
      html("h3", {}, uid),
      fateTag(original),
      html("span", { class: "muted" }, "The original"),
    ),
    players.get("original").node,
    html("p", { class: "muted", dir: "auto" }, texts.map((name) => original.get(name)).join(" ")),
  );
}

function onEnded(clip, index) {
  if (index + 1 < sides.length) return playsAll && play(sides[index + 1], true);
  markHeard(clip);
  showList();
  if (byId("continuous").checked && !isTyping()) move(1);
}

function play(side, goesOn = false) {
  playsAll = goesOn;
  players.get(side)?.play([players.get(side).whole]);
}

function playAll() {
  if (!players.size)
    opening.plays = true; // they are on their way
  else if (sounding?.track) sounding.stop();
  else play(sides[0], true);
}

function seek(seconds) {
  const player = sounding?.track ? sounding : players.get(chosenSide);
  player?.play([player.whole], Math.min(Math.max(0, player.position + seconds), player.seconds));
}
