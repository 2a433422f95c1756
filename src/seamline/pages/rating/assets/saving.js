// Saving each answer, on the server or in the browser.

const keeper = setup.codes ? inBrowser : onServer;
const queue = new SaveQueue({
  save: (code, changes) => keeper.save(study.rater, code, changes),
  onChange: showSaved,
  onSaved(code, answers) {
    study.items.find((item) => item.code === code).answers = merged(answers, queue.unsaved.get(code));
    showAnswers();
  },
});

function change(changes) {
  const item = current();
  item.answers = merged(item.answers, changes);
  showAnswers();
  queue.add(item.code, changes);
}

// Take over what was given in another tab.
async function refresh() {
  if (!study.rater || queue.unsaved.size || !(await keeper.check())) return;
  const before = queue.edits;
  const { items = [] } = await keeper.load(study.rater).catch(() => ({})); // the watch names a silent server
  if (queue.edits !== before || queue.unsaved.size) return;
  const given = new Map(items.map(({ code, answers }) => [code, answers]));
  for (const item of study.items) item.answers = given.get(item.code) ?? item.answers;
  showAnswers();
}

function showSaved() {
  const saved = queue.edits || study.items.some(hasAnswers) ? keeper.savedText : "";
  const text = { saved, saving: "Saving…", failing: "Not saved" }[queue.state];
  if (byId("saved").textContent !== text) byId("saved").textContent = text;
  byId("farewell").textContent = setup.codes
    ? "Press Download ratings, and send that file back."
    : queue.unsaved.size
      ? "Some answers are not saved yet. Keep this page open."
      : "Every answer is saved. You can close this page.";
}

addEventListener("focus", refresh);
