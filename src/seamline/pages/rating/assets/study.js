// The rater's samples and answers.

const study = { rater: null, items: [], at: 0 }; // an item is { code, seam, answers }
const current = () => study.items[study.at];
const isRated = (item) => setup.required.every((name) => name in item.answers);
const hasAnswers = (item) => Object.keys(item.answers).length > 0;

// Null takes an answer back.
const merged = (answers, changes) =>
  Object.fromEntries(Object.entries({ ...answers, ...changes }).filter(([, value]) => value !== null));
