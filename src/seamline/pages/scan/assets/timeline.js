// A recording's waveform over a time axis, with a mark for each seam. It zooms, and scrolls sideways.

const MARK_PX = 16;
const USUAL_LANES = 3; // the strip is never so narrow that its marks would fill more than these
const TICK_PX = 70;
const TICK_STEPS_S = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600];
const MAX_PX_PER_S = 100;
const MAX_STRIP_PX = 150_000;

function tickLabel(seconds) {
  const time = new Date(1000 * seconds).toISOString().slice(14, 19);
  return seconds < 3600 ? time : `${Math.floor(seconds / 3600)}:${time}`;
}

// The highest of each stretch, for at most `count` bars.
function thinned(peaks, count) {
  const bars = new Uint8Array(Math.min(count, peaks.length));
  peaks.forEach((peak, index) => {
    const bar = Math.floor((index * bars.length) / peaks.length);
    bars[bar] = Math.max(bars[bar], peak);
  });
  return bars;
}

class Timeline {
  #zoom = 1;
  #marked = null;

  // Each seam has the `id` of its card.
  constructor({ seconds, clock, outline, seams }) {
    Object.assign(this, { seconds, peaks: decodeOutline(outline) });
    this.marks = new Map(seams.map((seam) => [seam, this.#markOf(seam)]));
    const marks = [...this.marks.values()];
    this.wave = html("div", { class: "wave" }, svg("svg"), marks.map(({ line }) => line));
    this.axis = html("div", { class: "axis muted", "aria-hidden": "true" });
    this.lanes = html("div", { class: "marks", style: `--mark:${MARK_PX}px` }, marks.map(({ link }) => link));
    this.strip = html("div", { class: "strip" }, this.wave, this.axis, this.lanes);
    this.viewport = html("div", { class: "viewport" }, this.strip);
    const button = (label, sign, factor) =>
      html("button", { type: "button", "aria-label": label, onclick: () => this.zoomBy(factor) }, sign);
    this.buttons = [button("Zoom out", "−", 1 / 2), button("Zoom in", "+", 2)];
    const summary = html("p", { class: "muted" }, `${clock} long · ${counted(seams.length)} found`);
    const bar = html("div", { class: "bar" }, summary, html("span", {}, this.buttons));
    this.node = html("div", { class: "panel timeline" }, bar, this.viewport);
  }

  #place(seconds) {
    return `left:${(100 * seconds) / this.seconds}%`;
  }

  #markOf({ id, time_s, end_s, p_edit, clock, figure }) {
    const [title, style] = [`${clock}, p_edit ${figure}`, `${this.#place(time_s)};--p:${p_edit}`];
    // Tab passes over the marks, since the cards and N reach the same seams.
    const link = html("a", { href: `#${id}`, tabindex: -1, style, title, "aria-label": title });
    return { link, line: html("span", { style: `${style};min-width:${(100 * (end_s - time_s)) / this.seconds}%` }) };
  }

  draw() {
    const fitted = Math.max(this.viewport.clientWidth - MARK_PX, (this.marks.size * MARK_PX) / USUAL_LANES);
    const widest = Math.min(this.seconds * MAX_PX_PER_S, MAX_STRIP_PX);
    const width = (this.width = fitted * this.#zoom);
    [this.buttons[0].disabled, this.buttons[1].disabled] = [this.#zoom === 1, width >= widest];
    this.strip.style.width = `${width}px`;
    this.wave.firstChild.replaceWith(waveform(thinned(this.peaks, Math.ceil(width / 2))));

    const step = TICK_STEPS_S.find((step) => (step * width) / this.seconds >= TICK_PX) ?? TICK_STEPS_S.at(-1);
    const count = Math.ceil((this.seconds * (1 - TICK_PX / 2 / width)) / step); // none that the end would cut
    const ticks = Array.from({ length: count }, (_, index) => index * step);
    this.axis.replaceChildren(...ticks.map((tick) => html("span", { style: this.#place(tick) }, tickLabel(tick))));

    // A mark that would overlap another goes into a lower lane, so a click is never on two.
    const laneEnds = [];
    for (const [{ time_s }, { link }] of this.marks) {
      const left = (time_s * width) / this.seconds;
      const free = laneEnds.findIndex((end) => end <= left);
      const lane = free < 0 ? laneEnds.length : free;
      laneEnds[lane] = left + MARK_PX;
      link.style.top = `${lane * MARK_PX}px`;
    }
    this.lanes.style.height = `${laneEnds.length * MARK_PX}px`;

    // It stays in sight above its cards, unless it would leave them little room.
    const height = this.node.offsetHeight;
    const pinned = this.node.classList.toggle("pinned", height < 0.45 * innerHeight);
    this.node.parentNode.style.setProperty("--covered", `${pinned ? height : 0}px`);
  }

  // Around the marked seam if that is in sight, and else around the middle.
  zoomBy(factor) {
    if (this.buttons[+(factor > 1)].disabled) return;
    const { scrollLeft, clientWidth } = this.viewport;
    const offset = this.#offsetOf(this.#marked) ?? clientWidth / 2;
    this.#zoom *= factor;
    this.draw();
    this.viewport.scrollLeft = (scrollLeft + offset) * factor - offset;
  }

  // From the viewport's left edge, or null if the seam is out of sight.
  #offsetOf(seam) {
    const offset = seam && (seam.time_s * this.width) / this.seconds - this.viewport.scrollLeft;
    return offset >= 0 && offset <= this.viewport.clientWidth - MARK_PX ? offset : null;
  }

  mark(seam) {
    for (const node of Object.values(this.marks.get(this.#marked) ?? {})) node.classList.remove("marked");
    this.#marked = seam;
    if (!seam) return;
    for (const node of Object.values(this.marks.get(seam))) node.classList.add("marked");
    if (this.#offsetOf(seam) != null) return;
    this.viewport.scrollLeft = (seam.time_s * this.width) / this.seconds - this.viewport.clientWidth / 2;
  }
}
