// One sample's waveform and play buttons. Only one player sounds at a time. Needs dom.js and player.css.
"use strict";

const SEAM_REACH_S = 1.5;
let sounding = null;

// A track is a stretch (`from`, `to`) of one of a player's sources, under the key that plays it.
// `shift` places the source's own time on the waveform.
const clipTracks = (source, key = "j") => ({ [key]: { title: "Play", label: "Play the clip", source } });

const joinTracks = (seam) => ({
  a: { title: "A", label: "Play part A", source: "partA" },
  b: { title: "B", label: "Play part B", source: "partB", shift: seam },
  j: { title: "Join", label: "Play the join", source: "concat" },
  s: seamTrack("concat", seam),
});

const seamTrack = (source, seam) => ({
  title: "Seam",
  label: "Play just the seam",
  source,
  from: Math.max(0, seam - SEAM_REACH_S),
  to: seam + SEAM_REACH_S,
});

const decodeOutline = (outline) => Uint8Array.from(atob(outline), (byte) => byte.charCodeAt(0));

// Bars after the share `split` of the width take the colour of part B.
function waveform(peaks, split = 1) {
  const top = peaks.reduce((highest, peak) => Math.max(highest, peak), 1);
  const paths = ["", ""];
  peaks.forEach((peak, index) => {
    const reach = Math.max(0.8, (46 * peak) / top);
    paths[+((index + 0.5) / peaks.length > split)] += `M${index + 0.5} ${(50 - reach).toFixed(1)}v${(2 * reach).toFixed(1)}`;
  });
  return svg(
    "svg",
    { viewBox: `0 0 ${peaks.length} 100`, preserveAspectRatio: "none", "aria-hidden": "true" },
    svg("path", { d: paths[0], class: "side-a" }),
    svg("path", { d: paths[1], class: "side-b" }),
  );
}

class Player {
  position = 0; // in seconds of the whole
  track = null; // the one that is playing
  #turn = null; // stands for the latest call of `play`, until that is stopped
  #following = []; // the tracks that play after this one
  #urls = [];

  // sources     name -> a URL, a Blob, or a function that gives a URL when it is first played
  // tracks      key -> track. `whole` is the key of the one that the waveform shows
  // seconds     its length, if that is known before the audio is loaded
  // outline     its peaks in base64. Without them, a plain bar is drawn
  // seam        where to mark a seam, in seconds
  // silent      if given, nothing can be played, and these nodes say why
  // streamed    the URLs are files or those of a LocalServer, and are loaded ahead
  // showKeys    each button shows its key
  // onChange()  a track started or stopped, or time went on
  // onError(track, following)  replaces the player's own message
  constructor({ whole = "j", ...options }) {
    this.options = options;
    this.tracks = options.tracks;
    this.whole = this.tracks[whole];
    this.audio = Object.fromEntries(Object.keys(options.sources).map((name) => [name, this.#audioElement(name)]));
    this.node = this.#draw();
    this.#show(0);
  }

  get seconds() {
    return this.options.seconds ?? (this.audio[this.whole.source].duration || 0);
  }

  #audioElement(name) {
    const source = this.options.sources[name];
    const src = source instanceof Blob ? this.#urlOf(source) : typeof source === "string" ? source : null;
    const audio = html("audio", { src, preload: this.options.streamed ? "auto" : "none", "data-column": name });
    const whilePlaying = (action) => () => this.track?.source === name && action();
    audio.onended = whilePlaying(() => audio.ended && this.#finish());
    // With no sound device, Firefox reports an error for a good file, and then ends it.
    audio.onerror = whilePlaying(() => audio.error?.message.includes("MediaSink") || this.#fail());
    audio.ontimeupdate = () => this.#follow(); // animation frames stop in a hidden tab, and these events do not
    audio.ondurationchange = () => this.#show(this.position);
    return audio;
  }

  #urlOf(blob) {
    this.#urls.push(URL.createObjectURL(blob));
    return this.#urls.at(-1);
  }

  #draw() {
    const { outline, seam, silent, showKeys } = this.options;
    for (const [key, track] of Object.entries(this.tracks)) {
      const attributes = { type: "button", class: `play play-${key}`, disabled: Boolean(silent) };
      track.button = html(
        "button",
        { ...attributes, "aria-label": track.label, "aria-pressed": "false", onclick: () => this.toggle(key) },
        track.title,
        Boolean(showKeys) && track.title !== key.toUpperCase() && html("kbd", {}, key.toUpperCase()),
      );
    }
    const slider = {
      role: "slider",
      tabindex: 0,
      "aria-label": "Position",
      onclick: (event) => this.#onClick(event),
      onkeydown: (event) => this.#onKey(event),
    };
    this.wave = html(
      "div",
      { class: outline ? "wave" : "wave plain", ...(silent ? {} : slider) },
      outline && waveform(decodeOutline(outline), seam == null ? 1 : seam / this.seconds),
      seam != null && html("span", { class: "seam", title: `Seam at ${clock(seam)}` }),
      html("span", { class: "playhead" }),
    );
    this.time = html("span", { class: "time muted" });
    this.problem = html("span", { class: "muted", role: "status" }, silent);
    const buttons = Object.values(this.tracks).map((track) => track.button);
    const controls = html("div", { class: "controls" }, buttons, this.problem, this.time);
    return html("div", { class: "player" }, this.wave, controls, Object.values(this.audio));
  }

  #onClick({ clientX }) {
    const { left, width } = this.wave.getBoundingClientRect();
    this.play([this.whole], ((clientX - left) / width) * this.seconds);
  }

  #onKey(event) {
    const to = { ArrowLeft: this.position - 1, ArrowRight: this.position + 1, Home: 0, End: Infinity }[event.key];
    if (event.key === " " || event.key === "Enter") {
      if (this.track) this.stop();
      else this.play([this.whole], this.position < this.seconds ? this.position : 0);
    } else if (to === undefined) {
      return;
    } else {
      this.#show(to);
      if (this.track) this.play([this.whole], this.position);
    }
    event.preventDefault();
  }

  toggle(key) {
    if (this.track === this.tracks[key]) this.stop();
    else this.play([this.tracks[key]]);
  }

  // Play these tracks in turn.
  async play([track, ...following], from = track.from ?? 0) {
    if (this.options.silent) return;
    sounding?.stop();
    sounding = this;
    const turn = (this.#turn = {});
    [this.track, this.#following] = [track, following];
    track.button.ariaPressed = true;
    this.problem.textContent = "";
    this.options.onChange?.();
    try {
      const audio = await this.#loaded(track.source);
      if (this.#turn !== turn) return;
      audio.currentTime = from;
      await audio.play();
      const frame = () => this.#turn === turn && (this.#follow(), requestAnimationFrame(frame));
      frame();
    } catch (error) {
      if (this.#turn !== turn) return; // stopped before it had started
      if (error.name === "NotAllowedError") this.stop(); // a browser plays nothing before the first click or key
      else this.#fail();
    }
  }

  async #loaded(name) {
    const audio = this.audio[name];
    if (!audio.src) audio.src = this.options.sources[name]();
    if (audio.error) audio.load();
    // Simple web servers answer no range requests, and without those a browser cannot seek.
    if (!this.options.streamed && audio.src.startsWith("http")) {
      const response = await fetch(audio.src);
      if (!response.ok) throw new Error(response.statusText);
      audio.src = this.#urlOf(await response.blob());
    }
    return audio;
  }

  #follow() {
    if (!this.track) return;
    const { source, shift = 0, to = Infinity } = this.track;
    const { currentTime, paused } = this.audio[source];
    if (paused) return; // it is still loading, and its time is that of an earlier track
    if (currentTime >= to) return this.#finish();
    this.#show(currentTime + shift);
    this.options.onChange?.();
  }

  #show(position) {
    const { seconds, wave } = this;
    const percent = (time) => `${seconds ? (100 * time) / seconds : 0}%`;
    this.position = Math.min(Math.max(position, 0), seconds);
    wave.style.setProperty("--at", percent(this.position));
    wave.style.setProperty("--seam-at", percent(this.options.seam ?? 0));
    wave.classList.toggle("started", this.position > 0);
    if (!this.options.silent) [wave.ariaValueNow, wave.ariaValueMax] = [this.position.toFixed(1), seconds];
    this.time.textContent = `${this.position ? `${this.position.toFixed(1)} / ` : ""}${clock(seconds)}`;
  }

  stop() {
    if (!this.track) return;
    this.audio[this.track.source].pause();
    this.track.button.ariaPressed = false;
    this.track = this.#turn = null;
    this.options.onChange?.();
  }

  #finish() {
    this.stop();
    this.#show(0);
    if (this.#following.length) this.play(this.#following);
  }

  #fail() {
    const { track } = this;
    this.stop();
    if (this.options.onError) this.options.onError(track, this.#following);
    else this.problem.textContent = "The audio file is missing or cannot be played.";
  }

  // Browsers limit how many media players a page may hold.
  close() {
    this.stop();
    for (const audio of Object.values(this.audio)) {
      audio.removeAttribute("src");
      audio.load();
    }
    this.#urls.forEach((url) => URL.revokeObjectURL(url));
  }
}
