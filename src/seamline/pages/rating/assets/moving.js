// Which screen and which sample are shown.

const SETTLE_MS = 450; // the second tap of a double tap must not land on the next sample's answers
let reviewing = false; // the sample was rated already when it was shown
let settling = null;

function showScreen(name) {
  for (const id of ["welcome", "rating", "finished"]) byId(id).hidden = id !== name;
  byId("switch").hidden = byId("progress").hidden = byId("count").hidden = name === "welcome";
  byId("download").hidden = name === "welcome" || !setup.codes;
  byId("download").className = name === "finished" ? "primary" : "";
  closePlayer();
}

function show(index) {
  if (index < 0 || index >= study.items.length) return;
  showScreen("rating"); // before the move, since closing the player notes what was heard of the old sample
  study.at = index;
  reviewing = isRated(current());
  byId("position").textContent = `Sample ${index + 1} of ${study.items.length}`;
  byId("back").disabled = index === 0;
  document.activeElement.blur();
  byId("rating").classList.add("settling");
  clearTimeout(settling);
  settling = setTimeout(() => byId("rating").classList.remove("settling"), SETTLE_MS);
  loadPlayer();
  showQuestions();
  scrollTo(0, 0);
}

function showUnrated(from) {
  const index = study.items.findIndex((item, index) => index >= from && !isRated(item));
  if (index >= 0) show(index);
  else showEnd();
}

// Skipped samples are offered, not forced: one that cannot be played must not keep the rater from finishing.
function showEnd() {
  const skipped = study.items.filter((item) => !isRated(item)).length;
  byId("thanks").textContent = skipped
    ? `That was the last sample. You skipped ${skipped} of ${study.items.length}.`
    : "Every sample is rated. Thank you.";
  byId("unrated").hidden = !skipped;
  showAnswers();
  showScreen("finished");
}

function next() {
  if (!isRated(current())) showMissing();
  else if (reviewing && study.at + 1 < study.items.length) show(study.at + 1);
  else showUnrated(study.at + 1);
}

byId("back").onclick = () => show(study.at - 1);
byId("skip").onclick = () => (study.at + 1 < study.items.length ? show(study.at + 1) : showEnd());
byId("unrated").onclick = () => showUnrated(0);
byId("review").onclick = () => show(0);
byId("next").onclick = next;
shortcuts.set("enter", next).set("arrowleft", byId("back").onclick).set("arrowright", byId("skip").onclick);
