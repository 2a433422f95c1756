// Ratings of an exported page, which the browser keeps until they are downloaded.

// [[name, { code: answers }]]. Answers that were cleared stay as {}, so that an import can remove them too.
const STORAGE_KEY = "seamline-" + setup.study;
const NO_STORAGE = "This browser does not let the page store ratings. Press Download ratings before you leave.";

function stored() {
  try {
    return new Map(JSON.parse(localStorage.getItem(STORAGE_KEY) ?? "[]"));
  } catch {
    return new Map(); // saving will fail too, and says so
  }
}

// Only the Clear button leaves {}. Taking back a lone optional answer must not clear a score that was sent earlier.
function changed(before, changes) {
  const answers = merged(before, changes);
  const cleared = setup.required.some((name) => changes[name] === null);
  return hasAnswers({ answers }) || cleared ? answers : undefined;
}

const inBrowser = {
  savedText: "Saved in this browser",
  check: async () => true,
  watch: () => addEventListener("storage", refresh),

  async load(typed) {
    const kept = stored();
    const rater = [...kept.keys()].find((name) => sameName(name, typed)) ?? typed;
    const item = (code, index) => ({ code, seam: setup.seams[index], answers: kept.get(rater)?.[code] ?? {} });
    return { rater, items: setup.codes.map(item) };
  },

  async signIn(typed) {
    const loaded = await inBrowser.load(typed);
    return { ...loaded, taken: loaded.items.some(hasAnswers) };
  },

  async save(rater, code, changes) {
    const kept = stored();
    const answers = changed(kept.get(rater)?.[code], changes);
    try {
      localStorage.setItem(STORAGE_KEY, JSON.stringify([...kept.set(rater, { ...kept.get(rater), [code]: answers })]));
    } catch {
      throw new Error(NO_STORAGE);
    }
    return answers ?? {};
  },
};

function csvCell(value = "") {
  const formula = typeof value === "string" && /^\s*[=+\-@]/.test(value);
  return `"${formula ? "'" : ""}${String(value).replaceAll('"', '""')}"`;
}

// From the storage, which holds what other tabs gave too.
function download() {
  const { rater } = study;
  const kept = stored().get(rater) ?? {};
  const names = setup.dimensions.map((dimension) => dimension.name);
  const rows = setup.codes.map((code) => {
    const answers = queue.unsaved.has(code) ? changed(kept[code], queue.unsaved.get(code)) : kept[code];
    const cleared = answers && !hasAnswers({ answers });
    return [code, rater, ...names.map((name) => answers?.[name]), cleared ? "cleared" : ""];
  });
  const width = 2 + names.length + rows.some((row) => row.at(-1));
  const lines = [["item", "rater", ...names, "outcome"], ...rows].map((row) =>
    row.slice(0, width).map(csvCell).join(","),
  );
  const href = URL.createObjectURL(new Blob(["\ufeff", lines.join("\r\n"), "\r\n"], { type: "text/csv" }));
  html("a", { href, download: `sheet-${rater}.csv` }).click();
}

byId("download").onclick = download;
