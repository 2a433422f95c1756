// The page of a scan, after the report's dom.js and player.js.
"use strict";

// What the report's player asks of its page.
const joins = true;
const release = { members: { clip: "flac" }, whole: "clip" };
const playable = () => true;

// The two sides of a seam are stretches of one clip here, and not files of their own.
class SeamPlayer extends Player {
  constructor(clip) {
    super({ ...clip, files: { clip: `data:audio/flac;base64,${clip.flac}` }, get: (name) => clip[name] });
  }

  draw() {
    const audio = this.audio.clip;
    this.tracks.a = { title: "Before", label: "Play up to the seam", audio, to: this.seam };
    this.tracks.b = { title: "After", label: "Play from the seam", audio, from: this.seam };
    Object.assign(this.tracks.j, { title: "Both", label: "Play across the seam" });
    return super.draw();
  }
}

function stamp(seconds) {
  const time = new Date(1000 * seconds).toISOString().slice(14, 22);
  return seconds < 3600 ? time : `${Math.floor(seconds / 3600)}:${time}`;
}

function seamCard(seam, id) {
  const figure = [html("small", {}, "p_edit"), html("strong", {}, seam.p_edit.toFixed(2)), html("i")];
  return html(
    "article",
    { class: "panel sample", id },
    html(
      "div",
      { class: "sample-head" },
      html("h3", {}, stamp(seam.time_s)),
      html("span", { class: "score", style: `--share:${100 * seam.p_edit}%` }, figure),
    ),
    seam.clip ? new SeamPlayer(seam.clip).node : html("p", { class: "muted" }, "Audio not in the page"),
    html("ul", {}, seam.evidence.map((sentence) => html("li", {}, sentence))),
  );
}

function section(recording, number) {
  const { file, seconds, seams } = recording;
  const id = (index) => `seam-${number + 1}-${index + 1}`;
  const marks = seams.map((seam, index) => {
    const title = `${stamp(seam.time_s)}, p_edit ${seam.p_edit.toFixed(2)}`;
    const style = `left:${((100 * seam.time_s) / seconds).toFixed(2)}%`;
    return html("a", { class: "seam", href: `#${id(index)}`, style, title, "aria-label": title });
  });
  return html(
    "section",
    {},
    html("h2", { class: "heading", dir: "auto" }, file),
    html(
      "div",
      { class: "panel" },
      html("div", { class: "wave" }, waveform(recording, null), marks),
      html("p", { class: "muted" }, `${stamp(seconds)} long · ${counted(seams.length)} found`),
    ),
    seams.map((seam, index) => seamCard(seam, id(index))),
  );
}

byId("recordings").append(...JSON.parse(byId("scan").textContent).map(section));
