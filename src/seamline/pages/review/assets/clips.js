// The clips as the build found them (listing.py), with the corrections laid over them.

const { columns, sides, rules, lines } = setup;
const [FOUND, KEPT, DROPPED] = ["found", "kept", setup.dropped];
const corrections = { uid: new Map(), speaker: new Map() }; // the table's rows, by what each names
const texts = sides.map((side) => `text${side}`);
const speakerCell = (side) => (setup.sharesSpeaker ? "new_speaker" : `new_speaker${side}`);
const NOTHING = Object.freeze({});
for (const rule of rules) {
  rule.columns = Object.keys(rule.failing);
  rule.failing = rule.columns.map((name) => new Set(rule.failing[name])); // whatever its bounds are
}

const isOutside = (value, { min, max }) =>
  value != null && ((min != null && value < min) || (max != null && value > max));

const failsRule = (clip, rule, bounds = rule) =>
  rule.columns.some(
    (name, index) =>
      (rule.failing[index].has(clip.at) || isOutside(columns[name][clip.at], bounds)) &&
      !clip.hasCorrected(setup.about[name]),
  );

// As the build has it: with a to b and b to c, both become c, and names in a circle are exchanged.
function lastName(given) {
  const passed = new Set();
  let name = given;
  while (!passed.has(name) && (corrections.speaker.get(name)?.new_speaker ?? name) !== name) {
    passed.add(name);
    name = corrections.speaker.get(name).new_speaker;
  }
  return passed.has(name) ? given : name;
}

class Clip {
  constructor(uid, at) {
    [this.uid, this.at] = [uid, at];
    this.settled = Object.hasOwn(setup.settled, uid) ? setup.settled[uid] : null; // see settled.py
  }

  get isCorrected() {
    return corrections.uid.has(this.uid);
  }

  get correction() {
    return corrections.uid.get(this.uid) ?? NOTHING;
  }

  hasCorrected(cell) {
    return cell in this.correction || Boolean(this.settled?.includes(cell));
  }

  get seconds() {
    return setup.seconds[this.at];
  }

  // The line of the funnel that it was on when the server started.
  get builtFate() {
    return lines[setup.fates[this.at]].key;
  }

  // What rejects it ahead of the filter. Typed words answer a model's doubts about the words.
  get rejectedBy() {
    const kind = lines[setup.early[this.at]]?.key;
    const isAnswered = setup.ofWords.includes(kind) && texts.some((cell) => this.hasCorrected(cell));
    return isAnswered && sides.every((side) => this.text(side)) ? undefined : kind;
  }

  // "drop", "keep" or nothing. Each row overrules those before it: the settled, the speaker's, its own.
  verdict(own = this.correction) {
    let verdict = this.settled?.find((cell) => cell === "drop" || cell === "keep");
    if (own === NOTHING && !corrections.speaker.size) return verdict;
    const names = sides.flatMap((side) => [this.uncorrected(`speaker${side}`), this.speaker(side)]);
    for (const row of [...names.map((name) => corrections.speaker.get(name) ?? NOTHING), own]) {
      verdict = row.drop ? "drop" : row.keep ? "keep" : row[verdict] === false ? undefined : verdict;
    }
    return verdict;
  }

  // Its line with the corrections as they are now. `moved` maps a rule to other bounds.
  fate(moved) {
    const [early, verdict, built] = [this.rejectedBy, this.verdict(), this.builtFate];
    if (early) return early;
    if (verdict === "drop") return DROPPED;
    const broken = verdict !== "keep" && rules.find((rule) => failsRule(this, rule, moved?.get(rule)));
    if (broken) return broken.key;
    // Only a build can tell whether a clip that has come back is a duplicate, and whether it is selected.
    return built === DROPPED || built === lines[setup.early[this.at]]?.key || rules.some(({ key }) => key === built)
      ? KEPT
      : built;
  }

  uncorrected(column) {
    return columns[column]?.[this.at] ?? null;
  }

  text(side) {
    return this.correction[`text${side}`] ?? this.uncorrected(`text${side}`);
  }

  // Its speaker, if no row named this clip.
  voice(side) {
    const found = this.uncorrected(`speaker${side}`);
    const renamed = corrections.speaker.get(found)?.new_speaker;
    return renamed == null ? found : lastName(renamed);
  }

  speaker(side) {
    const own = this.correction[`new_speaker${side}`] ?? this.correction.new_speaker;
    return own == null ? this.voice(side) : lastName(own);
  }

  // For search.js.
  get(column) {
    return CORRECTED.get(column)?.(this) ?? this.uncorrected(column);
  }
}

const CORRECTED = new Map(
  sides.flatMap((side) => [
    [`text${side}`, (clip) => clip.text(side)],
    [`speaker${side}`, (clip) => clip.speaker(side)],
  ]),
);
const clips = columns.uid.map((uid, at) => new Clip(uid, at));
const clipsByUid = new Map(clips.map((clip) => [clip.uid, clip]));
const fields = new Map(Object.entries(setup.fields).map(([name, [type, meaning]]) => [name, { type, meaning }]));

// Each speaker's clips, of those that are kept, and the speaker with most first.
function speakersNow() {
  const found = new Map();
  for (const clip of clips) {
    for (const side of sides) {
      const name = clip.speaker(side);
      if (name == null) continue;
      if (!found.has(name)) found.set(name, []);
      if (found.get(name).at(-1) !== clip && clip.fate() === KEPT) found.get(name).push(clip);
    }
  }
  return new Map([...found].sort(([, one], [, other]) => other.length - one.length));
}

const plural = (count, noun) => `${counted(count)} ${noun}${count === 1 ? "" : "s"}`;
const totalSeconds = (some) => some.reduce((sum, clip) => sum + clip.seconds, 0);

function duration(seconds) {
  if (seconds < 60) return `${Math.max(0, seconds).toFixed(0)} s`;
  return seconds < 3600 ? `${(seconds / 60).toFixed(1)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

// Which clips were heard is no correction, so it stays in the browser, where it may be lost without harm.
const heardKey = (clip) => `${setup.store}:${setup.audio[clip.at]}`;

function wasHeard(clip) {
  try {
    return localStorage.getItem(heardKey(clip)) !== null;
  } catch {
    return false;
  }
}

function markHeard(clip) {
  try {
    localStorage.setItem(heardKey(clip), "");
  } catch {} // storage is full or turned off
}
