// One sample's waveform and buttons. Only one player sounds at a time.
"use strict";

const SEAM_REACH_S = 1.5;
let sounding = null;

function waveform(sample, seam) {
  const peaks = Array.from(atob(sample.outline), (byte) => byte.charCodeAt(0));
  const top = Math.max(1, ...peaks);
  const paths = ["", ""];
  peaks.forEach((peak, index) => {
    const reach = Math.max(0.8, (46 * peak) / top);
    const afterSeam = seam != null && (index + 0.5) / peaks.length > seam / sample.seconds;
    paths[+afterSeam] += `M${index + 0.5} ${(50 - reach).toFixed(1)}v${(2 * reach).toFixed(1)}`;
  });
  return svg(
    "svg",
    { viewBox: `0 0 ${peaks.length} 100`, preserveAspectRatio: "none", "aria-hidden": "true" },
    svg("path", { d: paths[0], class: "side-a" }),
    svg("path", { d: paths[1], class: "side-b" }),
  );
}

class Player {
  constructor(sample) {
    this.sample = sample;
    this.seam = joins ? sample.get("seam_s") : null;
    this.position = 0; // in seconds of the whole take
    this.urls = [];
    this.audio = Object.fromEntries(Object.keys(release.members).map((column) => [column, this.element(column)]));
    const { partA, partB } = this.audio;
    const whole = this.audio[release.whole];
    // `shift` places a part's own time on the take's waveform.
    this.tracks = joins
      ? {
          a: { title: "A", label: "Play part A", audio: partA },
          b: { title: "B", label: "Play part B", audio: partB, shift: this.seam },
          j: { title: "Join", label: "Play the join", audio: whole },
          s: {
            title: "Seam",
            label: "Play just the seam",
            audio: whole,
            from: Math.max(0, this.seam - SEAM_REACH_S),
            to: this.seam + SEAM_REACH_S,
          },
        }
      : { j: { title: "Play", label: "Play the clip", audio: whole } };
    this.node = this.draw();
    this.show(0);
  }

  element(column) {
    const member = this.sample.files ? null : shardAudio.get(memberName(this.sample, column));
    const src = member ? this.urlOf(member) : this.sample.files?.[column];
    const audio = html("audio", { src, preload: "none", "data-column": column });
    audio.addEventListener("ended", () => this.finish());
    // Animation frames stop in a hidden tab, and these events do not.
    audio.addEventListener("timeupdate", () => this.follow());
    return audio;
  }

  urlOf(blob) {
    this.urls.push(URL.createObjectURL(blob));
    return this.urls.at(-1);
  }

  draw() {
    const { sample } = this;
    const silent = !playable(sample);
    for (const [key, track] of Object.entries(this.tracks)) {
      const attributes = { type: "button", class: `play play-${key}`, "aria-label": track.label, disabled: silent };
      track.button = html("button", { ...attributes, "aria-pressed": "false" }, track.title);
      track.button.addEventListener("click", () => this.toggle(key));
    }
    const slider = { role: "slider", tabindex: 0, "aria-label": "Position", "aria-valuemax": sample.seconds };
    const seamAt = `left:${((100 * this.seam) / sample.seconds).toFixed(2)}%`;
    this.wave = html(
      "div",
      silent ? { class: "wave" } : { class: "wave", ...slider },
      waveform(sample, this.seam),
      joins && html("span", { class: "seam", style: seamAt, title: `Seam at ${clock(this.seam)}` }),
      html("span", { class: "playhead" }),
    );
    if (!silent) {
      this.wave.addEventListener("click", (event) => {
        const { left, width } = this.wave.getBoundingClientRect();
        this.play(this.tracks.j, ((event.clientX - left) / width) * sample.seconds);
      });
      this.wave.addEventListener("keydown", (event) => this.onKey(event));
    }
    this.time = html("span", { class: "time muted" });
    this.problem = html("span", { class: "muted", role: "status" }, silent && whySilent(sample));
    const buttons = Object.values(this.tracks).map((track) => track.button);
    const controls = html("div", { class: "controls" }, buttons, this.problem, this.time);
    return html("div", { class: "player" }, this.wave, controls, Object.values(this.audio));
  }

  onKey(event) {
    const to = { ArrowLeft: this.position - 1, ArrowRight: this.position + 1, Home: 0, End: Infinity }[event.key];
    if (event.key === " " || event.key === "Enter") {
      if (this.track) this.stop();
      else this.play(this.tracks.j, this.position < this.sample.seconds ? this.position : 0);
    } else if (to === undefined) {
      return;
    } else {
      this.show(to);
      if (this.track) this.play(this.tracks.j, this.position);
    }
    event.preventDefault();
  }

  toggle(key) {
    const track = this.tracks[key];
    if (this.track === track) this.stop();
    else if (playable(this.sample)) this.play(track, track.from ?? 0);
  }

  async play(track, from) {
    sounding?.stop();
    sounding = this;
    const turn = (this.turn = {});
    const { audio } = track;
    this.problem.textContent = "";
    try {
      // Simple web servers answer no range requests, and without those a browser cannot seek.
      if (audio.src.startsWith("http")) audio.src = this.urlOf(await (await fetch(audio.src)).blob());
      if (this.turn !== turn) return;
      this.track = track;
      track.button.setAttribute("aria-pressed", "true");
      audio.currentTime = from;
      await audio.play();
      const frame = () => this.turn === turn && (this.follow(), requestAnimationFrame(frame));
      frame();
    } catch {
      if (this.turn !== turn) return; // stopped before it had started
      this.stop();
      this.problem.textContent = "The audio file is missing or cannot be played.";
    }
  }

  follow() {
    if (!this.track) return;
    const { audio, shift = 0, to = Infinity } = this.track;
    if (audio.currentTime >= to) this.finish();
    else this.show(audio.currentTime + shift);
  }

  show(seconds) {
    this.position = Math.min(Math.max(seconds, 0), this.sample.seconds);
    this.wave.style.setProperty("--at", `${(100 * this.position) / this.sample.seconds}%`);
    this.wave.classList.toggle("started", this.position > 0);
    if (this.wave.hasAttribute("role")) this.wave.setAttribute("aria-valuenow", this.position.toFixed(1));
    this.time.textContent = `${this.position ? `${this.position.toFixed(1)} / ` : ""}${clock(this.sample.seconds)}`;
  }

  stop() {
    this.track?.audio.pause();
    this.track?.button.setAttribute("aria-pressed", "false");
    this.track = this.turn = null;
  }

  finish() {
    this.stop();
    this.show(0);
  }

  // Browsers limit how many media players a page may hold.
  close() {
    this.stop();
    for (const audio of Object.values(this.audio)) {
      audio.removeAttribute("src");
      audio.load();
    }
    this.urls.forEach((url) => URL.revokeObjectURL(url));
  }
}
