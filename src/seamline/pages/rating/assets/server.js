// Ratings that the server keeps, and watching that it is still there and still the same.

const WATCH_EVERY_MS = 2000;
const WATCH_PATIENCE_MS = 4000;
const SILENT = `The server at ${location.host} does not answer. Resume it, or start seamline rate again as before, with --port ${location.port}.`;

async function request(url, options) {
  let response, body;
  try {
    response = await fetch(url, options);
    body = await response.json();
  } catch {
    throw new Error(SILENT);
  }
  if (!response.ok) throw new Error(body.error);
  return body;
}

function otherStudy({ release, rubric, seed }) {
  const ours = setup.identity;
  const advice = (now, before) =>
    `The server now runs with ${now}. Start it again with ${before}, or reload this page to go on with the new one.`;
  if (release !== ours.release) return advice("another release", "the release that it had");
  if (rubric !== ours.rubric) return advice("another --rubric", "the rubric that it had");
  return seed === ours.seed ? "" : advice(`--seed ${seed}`, `--seed ${ours.seed}`);
}

const onServer = {
  savedText: "Saved",
  load: (name) => request("ratings?rater=" + encodeURIComponent(name)),

  // With no time limit: a request that was given up could still land, on top of a newer one.
  async save(rater, code, changes) {
    const body = JSON.stringify({ rater, code, changes, identity: setup.identity });
    const headers = { "Content-Type": "application/json" };
    return (await request("ratings", { method: "POST", headers, body, keepalive: true })).answers;
  },

  async check() {
    const wasAway = problems.server;
    const asked = request("identity", { signal: AbortSignal.timeout(WATCH_PATIENCE_MS) });
    const fault = await asked.then(otherStudy, (error) => error.message);
    complain("server", fault && fault + (unsaved.size ? " Answers that are not saved yet wait in this page." : ""));
    showSaved();
    if (wasAway && !fault) revivePlayers();
    return !fault;
  },

  // A suspended server refuses nothing, so only asking shows that it is away.
  async watch() {
    await onServer.check();
    setTimeout(onServer.watch, WATCH_EVERY_MS);
  },
};
