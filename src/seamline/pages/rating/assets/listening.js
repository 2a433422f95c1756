// Playing the sample, and whether it has been heard. No waveform is drawn, since it would show a step in level.

const CLIP_HEARD_S = 0.75; // longer than any double tap
const SEAM_HEARD_S = 0.4; // on each side
const joins = "concat" in setup.tracks;
const PLAY_KEYS = joins ? ["a", "b", "j", "x"] : ["c"]; // not S for the seam, which answers "severe"
let player = null;
let interrupted = null; // the tracks that were to play when the server went away

function tracksOf({ seam }) {
  if (!joins) return clipTracks("audio", "c");
  const { s, ...others } = joinTracks(seam);
  return { ...others, x: s };
}

function closePlayer() {
  player?.close();
  interrupted = null;
  complain("audio", "");
}

function loadPlayer() {
  const item = current();
  const retried = new Set();
  const url = (track) => `audio/${item.code}.${track}.wav`;
  player = new Player({
    sources: Object.fromEntries(Object.entries(setup.tracks).map(([column, track]) => [column, url(track)])),
    tracks: tracksOf(item),
    whole: joins ? "j" : "c",
    seam: item.seam,
    streamed: !setup.codes || location.protocol === "file:",
    showKeys: true,
    onChange: showPlaying,
    onError: (track, following) => blame(player, [track, ...following], retried),
  });
  byId("player").replaceChildren(player.node);
  showPlaying();
  if (byId("autoplay").checked) playAll();
}

function playAll() {
  const { a, b } = player.tracks;
  if (player.track) player.stop();
  else player.play(joins ? [a, b, player.whole] : [player.whole]);
}

// A join has been heard once it has played across its seam. Its parts alone do not count.
function hasBeenHeard() {
  const { played, duration } = player.audio[player.whole.source];
  const { seam } = player.options;
  const ranges = Array.from({ length: played.length }, (_, index) => [played.start(index), played.end(index)]);
  if (!joins) return ranges.reduce((sum, [start, end]) => sum + end - start, 0) >= Math.min(CLIP_HEARD_S, 0.8 * duration);
  const [before, after] = [seam, duration - seam].map((side) => Math.min(SEAM_HEARD_S, 0.8 * side));
  return ranges.some(([start, end]) => start <= seam - before && end >= seam + after);
}

function showPlaying() {
  const title = player.track ? "Stop" : "Play all";
  if (byId("play-all").lastChild.textContent !== title) byId("play-all").lastChild.textContent = title;
  if (current().heard || !hasBeenHeard()) return;
  current().heard = true;
  showAnswers();
}

function resumePlaying() {
  if (interrupted && !player.track) player.play(interrupted);
  interrupted = null;
}

// The sample is at fault only if it fails twice with the server there.
async function blame(failed, tracks, retried) {
  const [{ source }] = tracks;
  interrupted = tracks;
  if (!(await keeper.check()) || player !== failed || interrupted !== tracks) return;
  if (!retried.has(source)) {
    retried.add(source);
    return resumePlaying();
  }
  interrupted = null;
  const name = { partA: "Part A", partB: "Part B", concat: "The join", audio: "The clip" }[source];
  const advice = setup.codes
    ? "Keep the folder audio beside this page, and unzip both first. If it is there, skip"
    : "Skip";
  complain("audio", `${name} cannot be played. ${advice} this sample, and tell whoever sent it.`);
}

byId("play-all").onclick = playAll;
byId("play-all").hidden = !joins;
byId("unheard").textContent = joins ? "Hear the seam before you answer." : "Play the clip before you answer.";
