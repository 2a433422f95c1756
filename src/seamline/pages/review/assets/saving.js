// Keeping `corrections` and the table on disk alike. A row's key is `uid:UID` or `speaker:NAME`.

let stored = new Map(); // the rows on disk, as far as this tab knows
let revision = null; // of the file that they were read from

const splitKey = (key) => key.split(/:(.*)/s, 2);
const rowOf = (key) => corrections[splitKey(key)[0]].get(splitKey(key)[1]) ?? {};

function layOver(key, row) {
  const [kind, name] = splitKey(key);
  const given = Object.entries({ ...row, ...queue.unsaved.get(key) }).filter(([, value]) => value != null);
  if (given.length) corrections[kind].set(name, Object.fromEntries(given));
  else corrections[kind].delete(name);
}

const connection = new Connection({
  command: "seamline review",
  identity: setup.identity,
  explain: (_, now, before) => `The server now saves to ${now}. Start it again with the recipe of ${before}.`,
  onCheck({ status, recovered }) {
    showSaved();
    if (!status) return;
    complain("outdated", status.outdated ?? "");
    if (queue.unsaved.size) return;
    // It was restarted and has other clips. Words that only this page holds must be read first.
    if (status.listing !== setup.listing) return isTyping() || byId("overwritten").hasChildNodes() || location.reload();
    if (status.revision !== revision) loadCorrections();
    if (recovered && current()) loadPlayers(false);
  },
});

const queue = new SaveQueue({
  async save(key, changes) {
    const [kind, name] = splitKey(key);
    const audio = kind === "uid" ? setup.audio[clipsByUid.get(name).at] : null;
    return { changes, ...(await connection.post("corrections", { [kind]: name, audio, changes })) };
  },
  onChange: showSaved,
  onSaved(key, { changes, refused, before, after, revisions }) {
    if (refused) {
      const lost = Object.values(changes).filter((value) => typeof value === "string");
      revision = null;
      return showOverwritten(`${refused} This was not saved${lost.length ? `: “${lost.join("”, “")}”` : "."}`);
    }
    for (const [name, value] of Object.entries(changes)) {
      const theirs = before[name];
      if (typeof theirs === "string" && theirs !== value && theirs !== stored.get(key)?.[name]) {
        const restore = () => edit("the change back", [[key, { [name]: theirs }]]);
        showOverwritten(`For ${splitKey(key)[1]}, this tab replaced what was saved elsewhere: “${theirs}”`, restore);
      }
    }
    stored.set(key, after);
    layOver(key, after);
    if (revisions[0] === revision) revision = revisions[1]; // or there is more to read
  },
});

// Take over what another tab, or an editor, has written.
async function loadCorrections() {
  const edits = queue.edits;
  try {
    const table = await connection.get("corrections");
    complain("reading", "");
    if (queue.edits !== edits || queue.unsaved.size) return;
    [stored, revision] = [new Map(Object.entries(table.rows)), table.revision];
  } catch (error) {
    return complain("reading", error.message);
  }
  Object.values(corrections).forEach((rows) => rows.clear());
  stored.forEach((row, key) => layOver(key, row));
  showCorrections();
}

// It stays until it is dismissed, since it may hold the only copy of someone's words.
function showOverwritten(message, restore) {
  const button = (label, action) =>
    html("button", { type: "button", class: "link", onclick: () => (action?.(), note.remove()) }, label);
  const choices = [restore && [button("Use that", restore), " · "], button("Dismiss")];
  const note = html("p", { class: "panel", role: "alert" }, message, " ", choices);
  byId("overwritten").append(note);
}

function showSaved() {
  const saved = corrections.uid.size + corrections.speaker.size + queue.edits ? `Saved in ${setup.table}` : "";
  const text = { saved, saving: "Saving…", failing: "Not saved" }[queue.state];
  if (byId("saved").textContent !== text) byId("saved").textContent = text;
  byId("saved").className = queue.state;
}

addEventListener("focus", () => connection.check());
