// The keys of the rating page.

const DIGITS_WITHIN_MS = 1500;
const shortcuts = new Map([[" ", playAll]]);
for (const key of PLAY_KEYS) shortcuts.set(key, () => player.play([player.tracks[key]]));
let typed = { text: "", time: 0, item: null };

// A free letter, from the label if it has one. No I or O: they pass for 1 and 0.
function letterFor(label, action) {
  const letters = [...label.toLowerCase().replace(/[^a-hj-np-z]/g, ""), ..."qwertyupsdfghklzxvnm"];
  const key = letters.find((letter) => !shortcuts.has(letter));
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
addEventListener("click", ({ detail, target }) => detail && target.closest("button, summary, #autoplay, .wave")?.blur());
listenForKeys(shortcuts, { active: () => !byId("rating").hidden });
