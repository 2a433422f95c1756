// Who is rating. The name is in no address: the tab keeps it across a reload, and the browser offers it again.

const NAME_KEY = "seamline-rater-" + (setup.study ?? setup.identity.release);

// As `rater_name` in sheet.py has it.
const tidyName = (typed) =>
  typed
    .replace(/(?![\u200c\u200d])\p{Cf}/gu, "")
    .trim()
    .replace(/\s+/g, " ")
    .normalize();
const sameName = (one, other) => tidyName(one).toLowerCase() === tidyName(other).toLowerCase();

// A browser that refuses storage only has to ask for the name again.
function recall(storage) {
  try {
    return window[storage].getItem(NAME_KEY);
  } catch {
    return null;
  }
}

function remember(name) {
  try {
    for (const storage of [sessionStorage, localStorage]) storage.setItem(NAME_KEY, name);
  } catch {}
}

async function load(typed) {
  const name = tidyName(typed);
  try {
    if (!/^[\p{L}\p{N}][^\p{Cc}\p{Cs}]{0,59}$/u.test(name)) {
      throw new Error("A rater's name starts with a letter or a digit, and has at most 60 characters.");
    }
    const loaded = await keeper.load(name);
    complain("name", "");
    return loaded;
  } catch (error) {
    complain("name", error.message);
    return null;
  }
}

async function start(name, isOwn) {
  const loaded = await load(name);
  if (study.rater) return; // a second press, while the first was on its way
  if (!loaded) {
    $("name").value = name;
    return showScreen("welcome");
  }
  if (!isOwn && loaded.items.some(hasAnswers)) return askWhose(loaded);
  Object.assign(study, loaded);
  remember(study.rater);
  $("switch").textContent = study.rater;
  showSaved();
  showUnrated(0);
}

function askWhose({ rater, items }) {
  $("taken-note").textContent =
    `Someone called ${rater} has rated ${items.filter(isRated).length} of ${items.length} here. If that was not you, choose another name.`;
  $("mine").onclick = () => start(rater, true);
  $("taken").hidden = false;
}

async function welcome() {
  showScreen("welcome");
  $("name").focus({ preventScroll: true });
  const last = recall("localStorage") && (await load(recall("localStorage")));
  if (!last) return;
  $("carry-on").textContent = `Carry on as ${last.rater} (${last.items.filter(isRated).length} of ${setup.count})`;
  $("carry-on").onclick = () => start(last.rater, true);
  $("carry-on").hidden = false;
}

for (const box of document.querySelectorAll(".instructions")) {
  box.append(...setup.instructions.split(/\n\s*\n/).map((paragraph) => element("p", {}, paragraph)));
}
document.querySelector("details").open = innerWidth >= 900;
$("plan").textContent = `${setup.count} samples, in random order. Use headphones. Each answer is saved as you give it.`;
$("name").oninput = () => ($("taken").hidden = true);
$("sign-in").onsubmit = (event) => {
  event.preventDefault();
  start($("name").value, sameName($("name").value, recall("localStorage") ?? ""));
};
$("switch").onclick = () => {
  remember("");
  location.reload();
};

// Earlier versions put the name in the address.
if (location.hash) history.replaceState(null, "", location.pathname);
const returning = recall("sessionStorage") ?? setup.rater;
if (returning) start(returning, true);
else welcome();
keeper.watch();
