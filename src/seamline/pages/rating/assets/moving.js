// Which screen and which sample are shown.

const SETTLE_MS = 450; // the second tap of a double tap must not land on the next sample's answers
let reviewing = false; // the sample was rated already when it was shown
let settling = null;

function showScreen(name) {
  for (const id of ["welcome", "rating", "finished"]) $(id).hidden = id !== name;
  $("switch").hidden = $("progress").hidden = $("count").hidden = name === "welcome";
  $("download").hidden = name === "welcome" || !setup.codes;
  $("download").className = name === "finished" ? "primary" : "";
  play([]);
}

function show(index) {
  if (index < 0 || index >= study.items.length) return;
  study.at = index;
  reviewing = isRated(current());
  showScreen("rating");
  $("position").textContent = `Sample ${index + 1} of ${study.items.length}`;
  $("back").disabled = index === 0;
  $("skip").disabled = index === study.items.length - 1;
  document.activeElement.blur();
  $("rating").classList.add("settling");
  clearTimeout(settling);
  settling = setTimeout(() => $("rating").classList.remove("settling"), SETTLE_MS);
  loadPlayers();
  showQuestions();
  scrollTo(0, 0);
}

function showUnrated(from) {
  const later = study.items.findIndex((item, index) => index >= from && !isRated(item));
  const index = later < 0 ? study.items.findIndex((item) => !isRated(item)) : later;
  if (index >= 0) return show(index);
  showAnswers();
  showScreen("finished");
}

function next() {
  if (!isRated(current())) showMissing();
  else if (reviewing && study.at + 1 < study.items.length) show(study.at + 1);
  else showUnrated(study.at + 1);
}

$("back").onclick = () => show(study.at - 1);
$("skip").onclick = () => show(study.at + 1);
$("review").onclick = () => show(0);
$("next").onclick = next;
shortcuts.set("enter", next).set("arrowleft", $("back").onclick).set("arrowright", $("skip").onclick);
