// The release's samples, which the scripts in samples/ add.
"use strict";

const release = JSON.parse(byId("release").textContent);
const joins = "partA" in release.members;
const fields = new Map(release.fields.map(([name, type, meaning], place) => [name, { type, meaning, place }]));
const samples = [];

class Sample {
  // `files` is null unless the report carries the audio.
  constructor([values, outline, frames, mixed, files]) {
    const place = files ? mixed : release.count + mixed; // those that play come first
    Object.assign(this, { values, outline, place, files, seconds: frames / release.rate });
  }

  get(name) {
    return this.values[fields.get(name)?.place] ?? null;
  }

  get words() {
    return (this.lowered ??= this.values.filter((each) => typeof each === "string").join("\n").toLowerCase());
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

const distinct = (name) => [...new Set(samples.map((sample) => sample.get(name)))].sort(compare);
