// What each edit writes, and undoing it. A change is [a row's key, its new cells], and null empties a cell.

const [undoable, redoable] = [[], []];
let typing = null; // the entry of `undoable` that further keystrokes belong to

const tell = (message) => (byId("notice").textContent = message);
const tidy = (text) =>
  text
    .normalize()
    .replace(/[\s\p{Cc}\p{Cs}]+/gu, " ")
    .trim();

// Returns the changes that take these back.
function write(changes) {
  const inverse = changes.map(([key, cells]) => {
    const row = rowOf(key);
    queue.add(key, cells);
    layOver(key, row);
    return [key, Object.fromEntries(Object.keys(cells).map((name) => [name, row[name] ?? null]))];
  });
  return inverse.reverse();
}

function edit(what, changes) {
  undoable.push({ what, clip: current(), changes: write(changes) });
  redoable.length = 0;
  showCorrections();
}

function takeBack(from, to, verb) {
  const entry = from.pop();
  if (!entry) return tell(`There is nothing to be ${verb.toLowerCase()}.`);
  to.push({ ...entry, changes: write(entry.changes) });
  if (entry.clip) reveal(entry.clip);
  showCorrections();
  tell(`${verb}: ${entry.what}.`);
}

const undo = () => takeBack(undoable, redoable, "Undone");
const redo = () => takeBack(redoable, undoable, "Redone");

// Each keystroke is saved, and one visit to the box is undone as a whole.
function typeWords(clip, side, typed) {
  const [column, words] = [`text${side}`, tidy(typed)];
  if (!typing) {
    typing = { what: "the words", clip, changes: [[`uid:${clip.uid}`, { [column]: clip.correction[column] ?? null }]] };
    undoable.push(typing);
    redoable.length = 0;
  }
  const value = words === tidy(clip.uncorrected(column) ?? "") ? null : words;
  // The table cannot say "no words", so an empty box stands for the words that it had before this visit.
  write(value === "" ? typing.changes : [[`uid:${clip.uid}`, { [column]: value }]]);
  showCorrections({ wordsOnly: true });
}

function endTyping() {
  const [key, cells] = typing?.changes[0] ?? [];
  const isSame = typing && Object.entries(cells).every(([name, value]) => (rowOf(key)[name] ?? null) === value);
  if (isSame && undoable.at(-1) === typing) undoable.pop();
  if (!typing) return;
  typing = null;
  showCorrections(); // new words can bring a clip back
}

// The build follows renames, so a name that was given up would lead on to its successor.
function isFree(name, owner) {
  if (lastName(name) === name || lastName(name) === owner) return true;
  tell(`${name} is called ${lastName(name)} now. Choose another name, or rename ${lastName(name)}.`);
  return false;
}

function setSpeaker(clip, side, name) {
  if (name === clip.speaker(side) || !isFree(name)) return;
  const isAsFound = name === clip.voice(side) && (speakerCell(side) === "new_speaker" || !clip.correction.new_speaker);
  edit(`the speaker ${name}`, [[`uid:${clip.uid}`, { [speakerCell(side)]: isAsFound ? null : name }]]);
  tell(`This clip's speaker is now ${name}.`);
}

// A name that the build found gets a row. A name that only rows give is changed in those rows.
function renameSpeaker(old, name) {
  if (name === old || !isFree(name, old)) return;
  const changes = new Map();
  if (sides.some((side) => columns[`speaker${side}`].includes(old)) && lastName(old) === old) {
    changes.set(`speaker:${old}`, { new_speaker: name });
  } else {
    for (const [kind, rows] of Object.entries(corrections)) {
      for (const [own, row] of rows) {
        const cells = Object.keys(row).filter((cell) => cell.startsWith("new_speaker") && row[cell] === old);
        if (cells.length) changes.set(`${kind}:${own}`, Object.fromEntries(cells.map((cell) => [cell, name])));
      }
    }
  }
  // Back to an earlier name: its own row goes, and goes first, so that the table never holds a circle.
  const undone = lastName(name) === name ? [] : [[`speaker:${name}`, { new_speaker: null }]];
  changes.delete(undone[0]?.[0]);
  const verb = speakers.has(name) ? "merged into" : "named";
  edit(`${old} ${verb} ${name}`, [...undone, ...changes]);
  if (view.speaker === old) changeView({ speaker: name }, current());
  tell(`${old} is ${verb} ${name}.`);
}

// Writes no more than it takes to get from what the clip would have without a row to `wanted`.
function setVerdict(clip, wanted, what) {
  const given = clip.verdict(NOTHING);
  const cells = {
    drop: null,
    keep: null,
    ...(wanted === given ? {} : wanted ? { [wanted]: true } : { [given]: false }),
  };
  if (clip.verdict() !== wanted) edit(what, [[`uid:${clip.uid}`, cells]]);
}

function drop(clip) {
  if (clip.rejectedBy) return tell("The build rejects this clip already.");
  setVerdict(clip, "drop", "the drop");
  tell(`Dropped ${clip.uid}.`);
  move(1);
}

function keep(clip) {
  if (setup.ofWords.includes(clip.rejectedBy)) return tell("Type its right words to keep this clip.");
  if (!clip.rejectedBy && clip.fate() !== KEPT) {
    setVerdict(clip, rules.some((rule) => failsRule(clip, rule)) ? "keep" : undefined, "keeping it");
  }
  if (clip.fate() !== KEPT) return tell(`Keep overrules only the filter. This clip stays out: ${clip.fate()}.`);
  tell(`Kept ${clip.uid}.`);
  move(1);
}
