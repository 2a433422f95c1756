// Only what changed is sent, so that the answers of two tabs merge.

const keeper = setup.codes ? inBrowser : onServer;
const unsaved = new Map(); // code -> changes
let saving = false;
let edits = 0; // tells a reply that was overtaken by an answer

function change(changes) {
  const item = current();
  edits += 1;
  item.answers = merged(item.answers, changes);
  unsaved.set(item.code, { ...unsaved.get(item.code), ...changes });
  showAnswers();
  flush();
}

// One at a time, so that an older save can never land on a newer one.
async function flush() {
  showSaved();
  if (saving || problems.server) return;
  saving = true;
  try {
    while (unsaved.size) {
      const [[code, changes]] = unsaved;
      const answers = await keeper.save(study.rater, code, changes);
      if (unsaved.get(code) === changes) unsaved.delete(code);
      study.items.find((item) => item.code === code).answers = merged(answers, unsaved.get(code));
      showAnswers();
    }
    complain("saving", "");
  } catch (error) {
    complain("saving", `Not saved yet. ${error.message}\nKeep this page open: it keeps trying.`);
  }
  saving = false;
  showSaved();
}

// Take over what was given in another tab.
async function refresh() {
  if (!study.rater || unsaved.size) return;
  const before = edits;
  const { items = [] } = await keeper.load(study.rater).catch(() => ({})); // the watch names a silent server
  if (edits !== before) return;
  const given = new Map(items.map(({ code, answers }) => [code, answers]));
  for (const item of study.items) item.answers = given.get(item.code) ?? item.answers;
  showAnswers();
}

function showSaved() {
  const waiting = problems.server || problems.saving ? "Not saved" : "Saving…";
  const state = unsaved.size ? waiting : edits || study.items.some(hasAnswers) ? keeper.savedText : "";
  if ($("saved").textContent !== state) $("saved").textContent = state;
  $("farewell").textContent = setup.codes
    ? "Press Download ratings, and send that file back."
    : unsaved.size
      ? "Some answers are not saved yet. Keep this page open."
      : "Every answer is saved. You can close this page.";
}

addEventListener("focus", refresh);
addEventListener("beforeunload", (event) => unsaved.size && event.preventDefault());
setInterval(() => unsaved.size && flush(), 1000);
