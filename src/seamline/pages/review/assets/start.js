// The keys and buttons, and opening the page.

const SEEK_S = 2;
const SETTLE_MS = 150;
let waiting = null;

// For what takes a while with many clips: do it once the typing or dragging rests.
function soon(action) {
  clearTimeout(waiting);
  waiting = setTimeout(action, SETTLE_MS);
}

function editWords() {
  const { box } = parts.get(chosenSide);
  box.focus();
  box.setSelectionRange(box.value.length, box.value.length);
}

function playPart(side) {
  chooseSide(side);
  play(side);
}

function changeSpeed(steps) {
  const speed = byId("speed");
  speed.selectedIndex = Math.min(Math.max(speed.selectedIndex + steps, 0), speed.length - 1);
  for (const { audio } of players.values()) if (audio.audio) audio.audio.playbackRate = +speed.value;
}

const onClip = {
  " ": playAll,
  enter: next,
  arrowdown: () => move(1),
  arrowup: () => move(-1),
  pagedown: () => move(LIST_ROWS),
  pageup: () => move(-LIST_ROWS),
  home: () => move(-Infinity),
  end: () => move(Infinity),
  arrowleft: () => seek(-SEEK_S),
  arrowright: () => seek(SEEK_S),
  e: editWords,
  s: () => askName(chosenSide, false),
  m: () => askName(chosenSide, true),
  v: () =>
    changeView(
      {
        speaker: view.speaker ? "" : (current().speaker(chosenSide) ?? ""),
        list: view.list === VOICES ? KEPT : view.list,
      },
      current(),
    ),
  d: () => drop(current()),
  k: () => keep(current()),
  o: () => players.get("original")?.toggle("o"),
  w: () => players.get("original")?.toggle("w"),
  ...Object.fromEntries(sides.filter(Boolean).map((side) => [wholeKey(side), () => playPart(side)])),
};
const onPage = {
  u: undo,
  r: redo,
  f: ({ shiftKey }) => cycleLists(shiftKey ? -1 : 1),
  t: () => panel && byId("threshold").querySelector("[type=number]").select(),
  c: () => byId("continuous").click(),
  "-": () => changeSpeed(-1),
  "+": () => changeSpeed(1),
  "=": () => changeSpeed(1),
  "/": () => byId("search").select(),
  "?": () => (byId("help").open = !byId("help").open),
};

async function start() {
  const withClip = Object.entries(onClip).map(([key, action]) => [key, () => current() && action()]);
  byId("order").append(...[...ORDERS].map(([value, { title }]) => html("option", { value }, title)));
  countLists();
  await loadCorrections();
  await readAddress();
  listenForKeys(new Map([...withClip, ...Object.entries(onPage)]), {
    repeating: ["arrowdown", "arrowup", "arrowleft", "arrowright"],
  });
  connection.watch();
}

addEventListener("keydown", (event) => {
  const isUndo = (event.ctrlKey || event.metaKey) && event.key.toLowerCase() === "z" && !isTyping();
  const leaves =
    (event.key === "Escape" && !event.isComposing) ||
    (event.key === "Enter" && event.target.matches("#threshold input"));
  if (isUndo) (event.shiftKey ? redo : undo)();
  if (leaves) {
    closeNaming();
    document.activeElement.blur();
  }
  if (isUndo || leaves) event.preventDefault();
});
// A clicked control gives up the focus, so that Enter and Space keep their meaning. A tabbed-to one keeps it.
addEventListener(
  "click",
  ({ detail, target }) => detail && target.closest("button, summary, [type=checkbox], .wave")?.blur(),
);
addEventListener(
  "change",
  ({ target }) => target.matches("select") && !target.matches(":focus-visible") && target.blur(),
);
addEventListener("hashchange", readAddress);

byId("search").oninput = ({ target }) => soon(() => search(target.value));
byId("finding").onsubmit = async (event) => {
  event.preventDefault();
  clearTimeout(waiting);
  await search(byId("search").value);
  byId("search").blur();
  if (current()) playAll();
};
byId("order").onchange = ({ target }) => changeView({ order: target.value });
byId("speed").onchange = () => changeSpeed(0);
const buttons = { previous: onClip.arrowup, drop: onClip.d, keep: onClip.k, undo, next };
for (const [id, action] of Object.entries(buttons)) byId(id).onclick = action;
start();
