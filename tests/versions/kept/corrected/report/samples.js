// The release's samples, which the scripts in samples/ add.
"use strict";

const release = JSON.parse(byId("release").textContent);
const joins = "partA" in release.members;
const fields = new Map(
  release.fields.map(([name, type, meaning, role, difference], place) => [
    name,
    { type, meaning, role, difference, place },
  ]),
);
const samples = [];

// Plain names, in the order in which a card shows them.
const TITLES = new Map([
  ["score", "score"],
  ["human_score", "human score"],
  ["judge_score", "judge score"],
  ["same_speaker", "heard as one speaker"],
  ["discontinuity", "discontinuity"],
  ["true_continuous", "truly continuous"],
  ["true_same_speaker", "truly one speaker"],
  ["p_edit", "chance of an edit"],
  ["spk_sim", "speaker similarity"],
  ["level_db", "level step, dB"],
  ["proxy", "proxy"],
  ["f0_median_hz", "pitch, Hz"],
  ["words_per_min", "words a minute"],
  ["wer", "word error rate"],
  ["dnsmos", "DNSMOS"],
  ["snr_db", "signal to noise, dB"],
]);
const titleOf = (name) => TITLES.get(name) ?? name;

class Sample {
  // `hashes` lists the starts of each audio column's SHA-256s. `files` is null unless the report carries the audio.
  constructor([values, outline, frames, hashes, mixed, files]) {
    const place = files ? mixed : release.count + mixed; // those that play come first
    Object.assign(this, { values, outline, hashes, place, files, seconds: frames / release.rate });
    this.uid = this.get("uid");
  }

  get(name) {
    return this.values[fields.get(name)?.place] ?? null;
  }
}

function addSamples(rows) {
  for (const row of rows) samples.push(new Sample(row));
}

const collator = new Intl.Collator("en", { numeric: true });

// Nulls come last in either direction.
function compare(one, other, direction = 1) {
  if (one == null || other == null) return (one == null) - (other == null);
  return direction * (typeof one === "string" ? collator.compare(one, other) : one - other);
}

const varies = (name) => samples.some((sample) => sample.get(name) !== samples[0].get(name));
const hasValues = (name) => samples.some((sample) => sample.get(name) != null);
