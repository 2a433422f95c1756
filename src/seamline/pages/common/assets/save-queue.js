// Edits on their way to being saved. None is dropped: a save that fails is tried again. Needs problems.js.
"use strict";

const RETRY_EVERY_MS = 1000;

class SaveQueue {
  unsaved = new Map(); // key -> the fields that changed. Only those are sent, so the edits of two tabs merge.
  edits = 0; // shows whether a reply was overtaken by an edit
  #saving = false;

  // `save(key, changes)` resolves once they are stored, and `onSaved(key, reply)` gets what it resolved with.
  // `onChange()` is called whenever `state` may have changed.
  constructor({ save, onSaved, onChange }) {
    Object.assign(this, { save, onSaved, onChange });
    addEventListener("beforeunload", (event) => this.unsaved.size && event.preventDefault());
    setInterval(() => this.unsaved.size && this.#flush(), RETRY_EVERY_MS);
  }

  get state() {
    if (!this.unsaved.size) return "saved";
    return problems.server || problems.saving ? "failing" : "saving";
  }

  add(key, changes) {
    this.edits += 1;
    this.unsaved.set(key, { ...this.unsaved.get(key), ...changes });
    this.#flush();
  }

  // One at a time, so that an older save can never land on a newer one.
  async #flush() {
    this.onChange();
    if (this.#saving || problems.server) return;
    this.#saving = true;
    try {
      while (this.unsaved.size) {
        const [[key, changes]] = this.unsaved;
        const reply = await this.save(key, changes);
        if (this.unsaved.get(key) === changes) this.unsaved.delete(key);
        this.onSaved(key, reply);
      }
      complain("saving", "");
    } catch (error) {
      complain("saving", `Not saved yet. ${error.message}\nKeep this page open: it keeps trying.`);
    }
    this.#saving = false;
    this.onChange();
  }
}
