// The funnel, the other lists and the speakers: each line opens its clips.

const MOST_SPEAKERS = 12;
const isNarrow = matchMedia("(max-width: 860px)");
const titleOf = (key) => lines.find((line) => line.key === key)?.title ?? key;
let counts = new Map(); // a list's key -> { samples, seconds }

// The build's own figures, moved by the corrections made since.
function countLists() {
  counts = new Map(lines.map(({ key, samples, seconds }) => [key, { samples, seconds }]));
  const add = (key, clip, sign) => {
    counts.get(key).samples += sign;
    counts.get(key).seconds += sign * clip.seconds;
  };
  counts.set(EDITED, { samples: 0, seconds: 0 });
  for (const clip of clips) {
    const fate = clip.fate();
    if (fate !== clip.builtFate) {
      add(fate, clip, 1);
      add(clip.builtFate, clip, -1);
    }
    if (clip.isCorrected) add(EDITED, clip, 1);
  }
  speakers = speakersNow();
  counts.set(VOICES, { samples: [...speakers.values()].filter((own) => own.length).length });
}

function listLine(title, { samples, seconds }, isCurrent, changes, hint) {
  const cells = [title, samples == null ? "" : counted(samples), seconds == null ? "" : duration(seconds)];
  const spans = cells.map((text, index) => html("span", { class: index === 2 && "muted" }, text));
  if (!changes) return html("div", { class: "line", title: hint }, spans);
  const onclick = () => {
    byId("views").open = !isNarrow.matches;
    changeView(changes);
    byId("clip").focus({ preventScroll: true });
  };
  return html("button", { type: "button", class: "line", "aria-current": String(isCurrent), onclick }, spans);
}

function showViews() {
  const opening = (key) =>
    listLine(titleOf(key), counts.get(key), key === view.list && !view.speaker, { list: key, speaker: "", around: "" });
  const funnel = lines
    .filter(({ key }) => key !== DROPPED || counts.get(key).samples || view.list === key)
    .map((line) =>
      line.unlisted ? listLine(line.title, { ...line, samples: line.samples || null }) : opening(line.key),
    );
  byId("funnel").replaceChildren(...funnel, ...setup.notes.map((note) => html("p", { class: "muted" }, note)));
  byId("more-views").replaceChildren(...[EDITED, ...(speakers.size ? [VOICES] : [])].map(opening));
  const voices = [...speakers].filter(([, own]) => own.length);
  byId("speakers").replaceChildren(
    ...voices
      .slice(0, MOST_SPEAKERS)
      .map(([name, own]) =>
        listLine(name, { samples: own.length, seconds: totalSeconds(own) }, name === view.speaker, {
          list: KEPT,
          speaker: name,
        }),
      ),
    ...(voices.length > MOST_SPEAKERS
      ? [html("p", { class: "muted" }, `and ${counted(voices.length - MOST_SPEAKERS)} more`)]
      : []),
  );
  byId("view-title").textContent = `${titleOf(view.list)}${view.speaker && `, of ${view.speaker}`}`;
}

// A rule that rejects nothing is still worth a visit, to tighten it.
function cycleLists(steps) {
  const keys = [...lines.filter((line) => !line.unlisted).map(({ key }) => key), EDITED, VOICES].filter(
    (key) => key === view.list || counts.get(key).samples || rules.some((rule) => rule.key === key),
  );
  changeView({ list: keys.at((keys.indexOf(view.list) + steps) % keys.length), speaker: "", around: "" });
}

function showTally() {
  const rows = [...corrections.uid.values()];
  const having = (...names) => rows.reduce((count, row) => count + names.filter((name) => name in row).length, 0);
  const renamed = corrections.speaker.size + having(...sides.map((side) => `new_speaker${side}`));
  const parts = [
    having(...texts) && plural(having(...texts), "text"),
    renamed && plural(renamed, "speaker"),
    having("drop") && `${counted(having("drop"))} dropped`,
    having("keep") && `${counted(having("keep"))} kept`,
  ].filter(Boolean);
  byId("tally").textContent = parts.length ? `${parts.join(", ")}.` : `Corrections go to ${setup.table}.`;
}

function showCorrections({ wordsOnly = false } = {}) {
  if (!wordsOnly) {
    countLists();
    showViews();
    showEffect();
  }
  showTally();
  showSaved();
  showClip();
  showList();
}

byId("views").open = !isNarrow.matches;
