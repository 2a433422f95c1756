// The histogram of the samples that match.
"use strict";

// For each bin, the count in each arm.
function binned(matching) {
  const { column, start, width, bins, arms, arm_values: armValues } = release.distribution;
  const counts = Array.from({ length: bins }, () => new Array(Math.max(1, arms.length)).fill(0));
  for (const sample of matching) {
    const value = column ? sample.get(column) : sample.seconds;
    if (value == null) continue;
    const bin = Math.min(bins - 1, Math.max(0, Math.floor((value - start) / width + 1e-9)));
    counts[bin][Math.max(0, armValues.indexOf(sample.get("arm")))] += 1;
  }
  return counts;
}

function drawDistribution(matching) {
  const { column, start, width, bins, axis, arms, counts: byArm } = release.distribution;
  // A list that was cut favours the worst, so with no filter the whole release is shown instead.
  const whole = matching.length === samples.length;
  const counts = whole ? byArm[0].map((_, bin) => byArm.map((arm) => arm[bin])) : binned(matching);
  const listed = release.listed < release.count ? "listed " : "";
  byId("distribution-note").textContent = whole ? "of the whole release" : `of the ${listed}samples that match`;
  const totals = counts.map((stack) => stack.reduce((sum, count) => sum + count));
  const top = Math.max(1, ...totals);
  const centred = column === "score";
  const edge = (bin) => shown(+(start + (bin + (centred ? 0.5 : 0)) * width).toFixed(9));
  const range = (bin) => (centred ? edge(bin) : `${edge(bin)} to ${edge(bin + 1)}`);
  const every = bins <= 6 ? 1 : bins <= 12 ? 2 : 4;
  const ticked = (bin) => (bin + (centred ? 0 : Math.round(start / width))) % every === 0;
  const block = (count, arm) => html("i", { style: `height:${(86 * count) / top}%;background:var(--series-${arm})` });
  const bars = counts.map((stack, bin) =>
    html(
      "div",
      { class: "bin", title: `${range(bin)}: ${counted(totals[bin])}` },
      html("small", {}, totals[bin] > 0 && (bins <= 11 || totals[bin] === top) && counted(totals[bin])),
      stack.map(block).reverse(),
      html("span", { class: centred ? "tick" : "tick edge" }, ticked(bin) && edge(bin)),
    ),
  );
  const label = `${axis}. ${totals.map((total, bin) => `${range(bin)}: ${total}`).join("; ")}`;
  byId("distribution").replaceChildren(
    html("div", { class: "histogram", role: "img", "aria-label": label }, bars),
    html(
      "p",
      { class: "legend muted" },
      html("span", {}, axis),
      arms.map((arm, index) => html("bdi", { class: "key", style: `--colour:var(--series-${index})` }, arm)),
    ),
  );
}
