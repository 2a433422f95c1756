// Listening: one track at a time, and whether the sample has been heard.

const TITLES = { A: "Part A", B: "Part B", join: "Joined", clip: "Clip" };
const PLAY_KEYS = { A: "a", B: "b", join: "j", clip: "c" };
const HEARD_AFTER_S = 0.75; // longer than any double tap
const retried = new Set();
let queue = []; // the track that plays, and those that follow it

const players = setup.tracks.map((track) => {
  const audio = element("audio", { controls: true, preload: "auto", tabIndex: -1, ariaLabel: TITLES[track] });
  audio.setAttribute("controlslist", "nodownload noplaybackrate");
  const title = element("div", {}, element("kbd", {}, PLAY_KEYS[track].toUpperCase()), " ", TITLES[track]);
  const box = element("div", { className: "player" }, title, audio);
  const mark = () => {
    box.classList.toggle("playing", !audio.paused);
    showPlaying();
  };
  audio.onplay = () => {
    if (audio.paused) return; // stopped again before the event came
    if (queue[0] !== audio) queue = [audio]; // chosen by its own controls
    players.forEach((other) => other !== audio && other.pause());
    mark();
  };
  audio.onpause = audio.onemptied = mark;
  audio.onended = () => queue[0] === audio && play(queue.slice(1));
  audio.ontimeupdate = () => noteHeard(audio);
  audio.onerror = () => blame(audio, TITLES[track]);
  audio.onfocus = () => setTimeout(() => audio.blur()); // its own controls would swallow the shortcuts
  $("players").append(box);
  return audio;
});
const isPlaying = () => players.some((audio) => !audio.paused);
const playAll = () => play(isPlaying() ? [] : players);

function showPlaying() {
  $("play-all").lastChild.textContent = isPlaying() ? "Stop" : players.length > 1 ? "Play all" : "Play";
}

function play(tracks) {
  queue = tracks;
  players.forEach((audio) => audio.pause());
  if (!tracks.length) return;
  tracks[0].currentTime = 0;
  tracks[0].play().catch(() => {}); // refused before the first key press, or overtaken by the next sample
}

function loadPlayers() {
  retried.clear();
  complain("audio", "");
  players.forEach((audio, track) => (audio.src = `audio/${current().code}.${setup.tracks[track]}.wav`));
  play($("autoplay").checked ? players : []);
  showPlaying();
}

function noteHeard({ played, duration }) {
  let seconds = 0;
  for (let range = 0; range < played.length; range++) seconds += played.end(range) - played.start(range);
  if (current().heard || !(seconds >= Math.min(HEARD_AFTER_S, 0.8 * duration))) return;
  current().heard = true;
  showAnswers();
}

function revive(audio) {
  audio.load();
  if (queue[0] === audio) play(queue);
}

function revivePlayers() {
  retried.clear();
  complain("audio", "");
  players.filter((audio) => audio.error).forEach(revive);
}

// The sample is at fault only if it fails again with the server there.
async function blame(audio, title) {
  if (!(await keeper.check()) || !audio.error) return;
  if (!retried.has(audio)) {
    retried.add(audio);
    return revive(audio);
  }
  const advice = setup.codes
    ? "Keep the folder audio beside this page, and unzip both first. If it is there, skip"
    : "Skip";
  complain("audio", `${title} cannot be played. ${advice} this sample, and tell whoever sent it.`);
}

$("play-all").onclick = playAll;
