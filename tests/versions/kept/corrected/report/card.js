// One sample: its player, words, labels and measurements.
"use strict";

const RATERS = { human: "Human", model: "Model", unknown: "Imported" };

// How much of the path is behind each window. An even drift follows the diagonal, and a cut is a stair.
function trajectory(sample) {
  const steps = [0, 1, 2, 3, 4].map((index) => sample.get(`step${index}`));
  const total = steps.reduce((sum, step) => sum + step, 0);
  if (!(total > 0)) return html("p", { class: "trajectory muted" }, "No movement between windows");
  let covered = 0;
  const points = [0, ...steps].map((step, index) => [10 + 28 * index, 70 - (64 * (covered += step)) / total]);
  const label = `Trajectory from A to B, in steps of ${steps.map(shown).join(", ")}`;
  return html(
    "figure",
    { class: "trajectory" },
    svg(
      "svg",
      { viewBox: "0 0 160 88", role: "img", "aria-label": label },
      svg("title", {}, label),
      svg("path", { class: "even", d: "M10 70L150 6" }),
      svg("polyline", { points: points.map((point) => point.join()).join(" ") }),
      points.map(([x, y], index) => [
        svg("circle", { cx: x, cy: y, r: 3, class: { 0: "side-a", 5: "side-b" }[index] }),
        svg("text", { x, y: 86 }, `w${index}`),
      ]),
    ),
    html(
      "figcaption",
      { class: "muted" },
      `trajectory: ${Math.round((100 * Math.max(...steps)) / total)}% in one step`,
    ),
  );
}

function pairs(className, entries) {
  return html(
    "dl",
    { class: className },
    entries.map(([name, title, value, kind]) =>
      html(
        "div",
        { class: kind, title: fields.get(name).meaning },
        html("dt", {}, title),
        html("dd", { dir: "auto" }, value),
      ),
    ),
  );
}

function allFields(sample) {
  const details = html("details", {}, html("summary", {}, "All fields"));
  const entries = () => [...fields.keys()].map((name) => [name, name, String(sample.get(name))]);
  details.addEventListener("toggle", () => details.append(pairs("fields", entries())), { once: true });
  return details;
}

function heading(sample, view, terms) {
  const chip = (name) => {
    const colour = name === "arm" ? release.distribution.arm_values.indexOf(sample.get(name)) : -1;
    const attributes = {
      class: "chip",
      title: fields.get(name).meaning,
      style: colour < 0 ? null : `--colour:var(--series-${colour})`,
    };
    return html(
      "span",
      attributes,
      html("small", {}, name),
      html("bdi", {}, highlighted(sample.get(name), name, terms)),
    );
  };
  const names = ["task", "arm", "bucket", "split", "speaker", "delivery", ...ownCategories];
  const says = (name) => sample.get(name) != null && (name === "split" ? sample.get(name) !== "train" : varies(name));
  const link = { href: addressOf({ ...view, sample: sample.uid }), title: "A link to this sample" };
  const score = sample.get("score");
  return html(
    "div",
    { class: "sample-head" },
    html("h3", {}, html("a", link, highlighted(sample.uid, "uid", terms))),
    names.filter(says).map(chip),
    score != null &&
      html(
        "span",
        { class: "score", style: `--share:${20 * score}%`, title: sample.get("label_rater") },
        html("small", {}, `${RATERS[sample.get("label_source")]} score`),
        html("strong", {}, shown(score)),
        html("i"),
      ),
  );
}

// What the view sorts, filters or searches by comes first, whether or not a card would show it.
function facts(sample, view, terms) {
  const sortedBy = sortKeys(view).map(([name]) => name);
  const sought = [
    ...view.is.map(([name]) => name),
    ...terms.filter(({ named }) => named).flatMap(({ columns }) => columns),
  ];
  const elsewhere = [...mainFilters, ...TEXTS, "uid", "why", "cues"];
  const asked = [...sortedBy.filter((name) => name !== "uid"), ...sought.filter((name) => !elsewhere.includes(name))];
  const bothScores = sample.get("human_score") != null && sample.get("judge_score") != null;
  const usual = [...TITLES.keys()].filter(
    (name) => name !== "score" && sample.get(name) != null && (bothScores || !name.endsWith("_score")),
  );
  const entry = (name) => [name, titleOf(name), shown(sample.get(name)), asked.includes(name) ? "asked" : null];
  return pairs("facts", [...new Set([...asked, ...usual])].map(entry));
}

function playerOf(sample) {
  const sourceOf = (column) => sample.files?.[column] ?? shardAudio.get(memberName(sample, column));
  const seam = joins ? sample.get("seam_s") : null;
  return new Player({
    sources: Object.fromEntries(Object.keys(release.members).map((column) => [column, sourceOf(column)])),
    tracks: joins ? joinTracks(seam) : clipTracks(release.whole),
    seconds: sample.seconds,
    outline: sample.outline,
    seam,
    silent: !playable(sample) && whySilent(sample),
  });
}

function card(sample, view, terms) {
  const player = playerOf(sample);
  const line = (className, title, name) =>
    sample.get(name) != null &&
    html(
      "p",
      { class: `line ${className}` },
      html("b", {}, title),
      name.startsWith("source_") && html("small", { class: "muted" }, "cut from"),
      html("span", { dir: "auto" }, highlighted(sample.get(name), name, terms)),
    );
  const node = html(
    "article",
    { class: "panel sample", tabindex: -1, "aria-label": sample.uid, "data-uid": sample.uid },
    heading(sample, view, terms),
    html("div", { class: "sample-body" }, player.node, release.trajectories && trajectory(sample)),
    joins
      ? [line("side-a", "A", TEXTS[0]), line("side-b", "B", TEXTS[1])]
      : [line("", "Text", "text"), line("muted", "Cues", "cues")],
    line("why", "Why", "why"),
    html("div", { class: "sample-foot" }, facts(sample, view, terms), allFields(sample)),
  );
  return { node, player, sample };
}
