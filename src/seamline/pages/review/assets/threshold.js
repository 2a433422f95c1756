// A rule's values, with bounds that can be moved to see what they would keep. The recipe is not changed.

const BINS = 60;
const SLIDER_STEPS = 300;
const AROUND = new Map([
  ["", "Those that fail"],
  ["both", "Both sides, nearest first"],
  ["changed", "Those that would change"],
]);
const moved = new Map(); // a rule -> { min, max }
let panel = null; // the rule that is drawn, with its values and axis

const boundsOf = (rule) => ["min", "max"].filter((name) => rule[name] != null);
const triedBounds = (rule) => moved.get(rule) ?? { min: rule.min, max: rule.max };
const valuesOf = (clip, rule) => rule.columns.map((name) => columns[name][clip.at]).filter((value) => value != null);
const changesSide = (clip, rule) => failsRule(clip, rule) !== failsRule(clip, rule, moved.get(rule));

// A clip that fails several rules is listed under each, though the funnel counts it under the first.
function aroundThreshold(rule) {
  const tried = triedBounds(rule);
  const belongs = { both: () => true, changed: changesSide }[view.around] ?? ((clip) => failsRule(clip, rule, tried));
  const distance = (clip) =>
    Math.min(...valuesOf(clip, rule).flatMap((value) => boundsOf(rule).map((name) => Math.abs(value - tried[name]))));
  const tested = clips.filter((clip) => !clip.rejectedBy);
  const some = tested.filter((clip) => belongs(clip, rule));
  if (!some.length) view.around = "both";
  return sortedBy(some.length ? some : tested, (clip) => Math.min(distance(clip), Number.MAX_VALUE));
}

// Maps a value to 0..1 and back. A share such as clipped_share is mostly 0, and needs a logarithmic axis.
function axisFor(values, bounds) {
  let [low, high] = [Math.min(...bounds), Math.max(...bounds)];
  const least = low;
  for (const value of values) [low, high] = [Math.min(low, value), Math.max(high, value)];
  const isLog = low >= 0 && least > 0 && 20 * least < high;
  const [forth, back] = isLog ? [(value) => Math.log(Math.max(value, least / 100)), Math.exp] : [Number, Number];
  const margin = (forth(high) - forth(low)) / BINS || Math.abs(high) || 1;
  const [start, width] = [forth(low) - margin, forth(high) - forth(low) + 2 * margin];
  return {
    share: (value) => (forth(value) - start) / width,
    value: (share) => +back(start + share * width).toPrecision(3),
  };
}

function boundControls(rule, name) {
  const label = `${name === "min" ? "Minimum" : "Maximum"} of ${rule.name}`;
  const place = (value) => Math.round(panel.axis.share(value) * SLIDER_STEPS);
  const tryOut = (value) => {
    if (Number.isNaN(value)) return;
    moved.set(rule, { ...triedBounds(rule), [name]: value });
    if (boundsOf(rule).every((bound) => moved.get(rule)[bound] === rule[bound])) moved.delete(rule);
    showEffect();
    soon(() => changeView({ around: moved.has(rule) ? "changed" : "" }));
  };
  const value = triedBounds(rule)[name];
  const slider = html("input", {
    type: "range",
    max: SLIDER_STEPS,
    value: place(value),
    "aria-label": `${label}, as a slider`,
  });
  const box = html("input", { type: "number", step: "any", value, "aria-label": label });
  slider.oninput = () => tryOut((box.valueAsNumber = panel.axis.value(slider.value / SLIDER_STEPS)));
  box.oninput = () => {
    slider.value = place(box.valueAsNumber);
    tryOut(box.valueAsNumber);
  };
  return { slider, box: html("label", {}, `${name} `, box) };
}

function showThreshold() {
  const rule = currentRule();
  byId("threshold").hidden = !rule || !boundsOf(rule).length;
  if (byId("threshold").hidden) return (panel = null);
  if (panel?.rule !== rule) {
    moved.clear();
    const values = clips.flatMap((clip) => (clip.rejectedBy ? [] : valuesOf(clip, rule)));
    panel = {
      rule,
      values,
      axis: axisFor(
        values,
        boundsOf(rule).map((name) => rule[name]),
      ),
    };
    const controls = boundsOf(rule).map((name) => boundControls(rule, name));
    const options = [...AROUND].map(([value, title]) => html("option", { value }, title));
    byId("threshold").replaceChildren(
      html("h2", {}, rule.title),
      svg("svg", { id: "histogram", viewBox: `0 0 ${BINS} 100`, preserveAspectRatio: "none", "aria-hidden": "true" }),
      ...controls.map(({ slider }) => slider),
      html(
        "div",
        { class: "bar" },
        controls.map(({ box }) => box),
        html(
          "select",
          { id: "around", "aria-label": "Which clips", onchange: ({ target }) => changeView({ around: target.value }) },
          options,
        ),
      ),
      html("p", { id: "effect", role: "status" }),
    );
  }
  byId("around").value = view.around;
  showEffect();
}

function showEffect() {
  if (!panel) return;
  const { rule, values, axis } = panel;
  const { min, max } = triedBounds(rule);
  const heights = [new Array(BINS).fill(0), new Array(BINS).fill(0)];
  for (const value of values) heights[+isOutside(value, { min, max })][Math.floor(axis.share(value) * BINS)] += 1;
  // On a square-root scale, the few clips near a threshold still show beside the many.
  const top = Math.sqrt(Math.max(1, ...heights.flat()));
  const bars = heights.map((own, fails) => {
    const path = own.map((count, bin) =>
      count ? `M${bin} 100v${-Math.max(3, (100 * Math.sqrt(count)) / top)}h0.9V100z` : "",
    );
    return svg("path", { d: path.join(""), class: fails ? "fails" : "passes" });
  });
  const marks = [min, max].filter((bound) => bound != null).map((bound) => axis.share(bound) * BINS);
  byId("histogram").replaceChildren(...bars, ...marks.map((x) => svg("line", { x1: x, x2: x, y1: 0, y2: 100 })));

  const kept = counts.get(KEPT);
  if (!moved.has(rule))
    return (byId("effect").textContent = `This keeps ${plural(kept.samples, "clip")} (${duration(kept.seconds)}).`);
  const changed = clips.filter((clip) => changesSide(clip, rule));
  const gained = changed.filter((clip) => clip.fate() !== KEPT && clip.fate(moved) === KEPT);
  const lost = changed.filter((clip) => clip.fate() === KEPT && clip.fate(moved) !== KEPT);
  const seconds = kept.seconds + totalSeconds(gained) - totalSeconds(lost);
  const bounds = boundsOf(rule).map((name) => `${name}: ${triedBounds(rule)[name]}`);
  byId("effect").replaceChildren(
    html(
      "strong",
      {},
      `This would keep ${plural(kept.samples + gained.length - lost.length, "clip")} (${duration(seconds)})`,
    ),
    `: ${counted(gained.length)} more and ${counted(lost.length)} fewer${setup.laterSteps && `, not counting ${setup.laterSteps}`}. `,
    "To have that, set ",
    html("code", {}, bounds.join(", ")),
    " in the recipe's rule.",
  );
}
