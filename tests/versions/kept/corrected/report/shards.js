// Audio that the report does not carry is read out of the release's tars, once the listener has chosen them.
"use strict";

const shardOf = new Map(); // uid -> the file of the release that holds its audio
const shardAudio = new Map(); // member name -> a slice of the chosen file
const memberName = (sample, column) => `${sample.uid}.${release.members[column]}`;
const playable = (sample) => sample.files != null || shardAudio.has(memberName(sample, release.whole));

// The script where.js calls it.
function placeSamples(uidsByShard) {
  for (const [shard, uids] of Object.entries(uidsByShard)) uids.forEach((uid) => shardOf.set(uid, shard));
  if (byId("chooser")) byId("chooser").hidden = !Object.keys(uidsByShard).some((shard) => shard.endsWith(".tar"));
}

function whySilent(sample) {
  const shard = shardOf.get(sample.uid);
  if (shard && !shard.endsWith(".tar")) return ["Its audio is only in ", html("code", {}, shard)];
  const choose = html(
    "button",
    { type: "button", class: "link", onclick: () => byId("shards").click() },
    shard ? `choose ${shard}` : "choose its tar",
  );
  return ["To play it, ", choose];
}

// Returns what is wrong with the file, if anything is.
async function openShard(file) {
  if (!crypto.subtle) return "cannot be checked over plain HTTP. Open the report from its folder";
  const { members, fault } = await readTar(file);
  const columns = Object.keys(release.members);
  const held = samples.filter((sample) => columns.every((column) => members.has(memberName(sample, column))));
  // Another version may have the same uids, and its audio must not pass for ours.
  const differs = (sample) =>
    columns.some((column) => !sample.hashes[column].includes(members.get(memberName(sample, column)).hash));
  const others = held.filter(differs).length;
  if (others) {
    const have = `${counted(others)} of its samples ${others > 1 ? "have" : "has"} other audio`;
    return `is of another release or version, or is damaged: ${have}, so none of it is used`;
  }
  for (const name of held.flatMap((sample) => columns.map((column) => memberName(sample, column)))) {
    shardAudio.set(name, members.get(name).audio);
  }
  if (fault || held.length) return fault;
  if (!members.size) return "holds no FLAC audio";
  return release.listed < release.count
    ? "holds no sample that this page lists"
    : "is of another release: it holds none of these samples";
}

async function openShards(files, status) {
  const faults = [];
  for (const [index, file] of files.entries()) {
    status.textContent = `Reading ${file.name} (${index + 1} of ${files.length})…`;
    const fault = await openShard(file).catch(() => "cannot be read");
    if (fault) faults.push(`${file.name} ${fault}.`);
  }
  const silent = samples.filter((sample) => !playable(sample));
  const needed = [...new Set(silent.map(({ uid }) => shardOf.get(uid)).filter(Boolean))].sort();
  const more = needed.length > 3 ? ` and ${needed.length - 3} more` : "";
  status.replaceChildren(
    ...faults.map((fault) => html("span", { class: "warning" }, `${fault} `)),
    `${counted(samples.length - silent.length)} of ${counted(samples.length)} samples can be played.`,
    needed.length ? ` The others are in ${needed.slice(0, 3).join(", ")}${more}.` : "",
  );
  return faults;
}
