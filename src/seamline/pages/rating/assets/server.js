// Ratings that the server keeps.

function explain(name, now, before) {
  const [given, wanted] = {
    release: ["another release", "the release that it had"],
    rubric: ["another --rubric", "the rubric that it had"],
    seed: [`--seed ${now}`, `--seed ${before}`],
    file: [`the ratings file ${now}`, `-o ${before}, which this page has saved to`],
  }[name];
  return `The server now runs with ${given}. Start it again with ${wanted}.`;
}

const connection = new Connection({
  command: "seamline rate",
  identity: setup.identity,
  explain,
  onCheck({ status, recovered }) {
    showSaved();
    if (recovered) resumePlaying();
    // Restarted with another --rater. Answers that still wait were given under the old name, so they go first.
    if (status?.rater && status.rater !== setup.rater && !queue.unsaved.size) location.reload();
  },
});

const onServer = {
  savedText: "Saved",
  check: () => connection.check(),
  watch: () => connection.watch(),
  load: (rater) => connection.get("ratings", { rater }),
  signIn: (rater) => connection.post("sign-in", { rater }),
  save: async (rater, code, changes) => (await connection.post("ratings", { rater, code, changes })).answers,
};
