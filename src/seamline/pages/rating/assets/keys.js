// The keyboard.

const DIGITS_WITHIN_MS = 1500;
const shortcuts = new Map([[" ", playAll]]);
setup.tracks.forEach((track, index) => shortcuts.set(PLAY_KEYS[track], () => play([players[index]])));
let typed = { text: "", time: 0, item: null };

// A free letter, from the label if it has one. No I or O: they pass for 1 and 0.
function letterFor(label, action) {
  const letters = [...label.toLowerCase().replace(/[^a-hj-np-z]/g, ""), ..."qwertyupsdfghklzxvnm"];
  const key = letters.find((each) => !shortcuts.has(each));
  if (key) shortcuts.set(key, action);
  return key;
}

// A level is typed as it is written: 1 then 0 is 10 where there is a 10, and a correction where there is not.
function typeLevels(options, choose) {
  const begins = (text) => options.some(({ label }) => label.startsWith(text));
  for (const key of "-0123456789") {
    shortcuts.set(key, ({ timeStamp }) => {
      const before = typed.item === current() && timeStamp - typed.time < DIGITS_WITHIN_MS ? typed.text : "";
      const text = before === "-" || begins(before + key) ? before + key : key;
      typed = { text, time: timeStamp, item: current() };
      const option = options.find(({ label }) => label === text);
      if (option) choose(option.value);
    });
  }
}

// A clicked control gives up the focus, so that Enter and Space keep their meaning. A tabbed-to one keeps it.
addEventListener("click", (event) => event.detail && event.target.closest("button, summary, #autoplay")?.blur());
addEventListener("keydown", (event) => {
  const key = event.key?.toLowerCase();
  if ($("rating").hidden || event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (event.target.matches("textarea")) {
    if (key === "escape") event.target.blur();
    if (key !== "enter" || event.shiftKey) return;
    event.target.blur();
  } else if (event.target.matches("button, summary, input") && (key === " " || key === "enter")) return;
  if (!shortcuts.has(key)) return;
  event.preventDefault();
  if (!event.repeat) shortcuts.get(key)(event);
});
