// Who is rating. The name is in no address: the tab keeps it across a reload, and the browser offers it again.

const NAME_KEY = "seamline-rater-" + (setup.study ?? setup.identity.release);
const FLAG_KEY = "seamline-flag"; // the --rater that the server had when the tab's name was chosen

// As `rater_name` in sheet.py has it.
const tidyName = (typed) =>
  typed
    .replace(/(?![\u200c\u200d])\p{Cf}/gu, "")
    .trim()
    .replace(/\s+/g, " ")
    .normalize();
const sameName = (one, other) => tidyName(one).toLowerCase() === tidyName(other).toLowerCase();

// A browser that refuses storage only has to ask for the name again.
function recall(storage, key = NAME_KEY) {
  try {
    return window[storage].getItem(key);
  } catch {
    return null;
  }
}

function remember(name) {
  try {
    for (const storage of [sessionStorage, localStorage]) storage.setItem(NAME_KEY, name);
    sessionStorage.setItem(FLAG_KEY, setup.rater ?? "");
  } catch {}
}

async function load(typed, how = keeper.load) {
  const name = tidyName(typed);
  try {
    if (!/^[\p{L}\p{N}][^\p{Cc}\p{Cs}]{0,59}$/u.test(name)) {
      throw new Error("A rater's name starts with a letter or a digit, and has at most 60 characters.");
    }
    const loaded = await how(name);
    complain("name", "");
    return loaded;
  } catch (error) {
    complain("name", error.message);
    return null;
  }
}

async function start(name, isOwn) {
  const loaded = await load(name, keeper.signIn);
  if (study.rater) return; // a second press, while the first was on its way
  if (!loaded) {
    byId("name").value = name;
    return showScreen("welcome");
  }
  if (!isOwn && loaded.taken) return askWhose(loaded);
  Object.assign(study, { rater: loaded.rater, items: loaded.items });
  remember(study.rater);
  byId("switch").textContent = study.rater;
  showSaved();
  showUnrated(0);
}

function askWhose({ rater, items }) {
  const did = items.some(hasAnswers) ? `has rated ${items.filter(isRated).length} of ${items.length}` : "has signed in";
  byId("taken-note").textContent = `Someone called ${rater} ${did} here. Was that you? If not, choose another name.`;
  byId("mine").onclick = () => start(rater, true);
  byId("taken").hidden = false;
}

async function welcome() {
  showScreen("welcome");
  byId("name").focus({ preventScroll: true });
  const last = recall("localStorage") && (await load(recall("localStorage")));
  if (!last) return;
  byId("carry-on").textContent = `Carry on as ${last.rater} (${last.items.filter(isRated).length} of ${setup.count})`;
  byId("carry-on").onclick = () => start(last.rater, true);
  byId("carry-on").hidden = false;
}

for (const box of document.querySelectorAll(".instructions")) {
  box.append(...setup.instructions.split(/\n\s*\n/).map((paragraph) => html("p", {}, paragraph)));
}
document.querySelector("details").open = innerWidth >= 900;
byId("plan").textContent = `${setup.count} samples, in random order. Use headphones. Each answer is saved as you give it.`;
byId("name").oninput = () => (byId("taken").hidden = true);
byId("sign-in").onsubmit = (event) => {
  event.preventDefault();
  start(byId("name").value, sameName(byId("name").value, recall("localStorage") ?? ""));
};
byId("switch").onclick = () => {
  remember("");
  location.reload();
};

// Earlier versions put the name in the address.
if (location.hash) history.replaceState(null, "", location.pathname);
const isNewFlag = setup.rater && setup.rater !== recall("sessionStorage", FLAG_KEY);
const returning = isNewFlag ? setup.rater : recall("sessionStorage");
if (returning) start(returning, true);
else welcome();
keeper.watch();
