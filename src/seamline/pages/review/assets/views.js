// Which clips are listed, in what order, and which is open. The address holds all of it.
// A list is made when the view changes and not after an edit, so nothing moves under the listener.

const [EDITED, VOICES] = ["corrected by you", "one clip of each speaker"];
const WHOLE_VIEW = { list: KEPT, speaker: "", q: "", order: "", around: "" };
let view = WHOLE_VIEW;
let listed = [];
let position = 0;
let terms = [];
let speakers = new Map();

const current = () => listed[position];
const currentRule = () => rules.find(({ key }) => key === view.list);

// Low values first, and clips with no value last.
function sortedBy(some, valueOf) {
  const values = new Float64Array(clips.length);
  for (const clip of some) values[clip.at] = valueOf(clip) ?? Number.MAX_VALUE;
  return some.sort((one, other) => values[one.at] - values[other.at] || setup.places[one.at] - setup.places[other.at]);
}

const ORDERS = new Map([
  [
    "",
    {
      title: setup.doubts.length ? "Least trustworthy first" : "In the order of the recordings",
      by: (clip) => setup.ranks[clip.at],
    },
  ],
  ...setup.doubts.map(([column, sign]) => [
    column,
    {
      title: `${sign > 0 ? "Lowest" : "Highest"} ${column} first`,
      by: (clip) => (clip.get(column) == null ? null : sign * clip.get(column)),
    },
  ]),
  ...(setup.doubts.length ? [["place", { title: "In the order of the recordings", by: () => 0 }]] : []),
]);

function members() {
  if (view.list === FOUND) return [...clips];
  if (view.list === EDITED) return clips.filter((clip) => clip.isCorrected);
  if (view.list === VOICES) {
    const surest = (own) => own.reduce((best, clip) => (setup.ranks[clip.at] > setup.ranks[best.at] ? clip : best));
    return [...new Set([...speakers.values()].filter((own) => own.length).map(surest))];
  }
  return currentRule() ? aroundThreshold(currentRule()) : clips.filter((clip) => clip.fate() === view.list);
}

// The page starts with the columns that it shows. Others are fetched when a search names them.
async function loadColumns(query) {
  const named = [...query.matchAll(TERM)].flatMap(([, name]) => (name ? columnsCalled(name, { fields, texts }) : []));
  for (const name of named.filter((column) => !columns[column] && !CORRECTED.has(column))) {
    columns[name] = await connection.get("column", { name, listing: setup.listing });
  }
}

// Opens `wanted` if it is listed, or else the first clip that has not been heard.
function changeView(changes, wanted) {
  view = { ...view, ...changes };
  terms = searchTerms(view.q, { samples: clips, fields, texts });
  listed = members().filter(
    (clip) =>
      (!view.speaker || sides.some((side) => clip.speaker(side) === view.speaker)) &&
      terms.every(({ test }) => test(clip)),
  );
  const hasOwnOrder = view.list === VOICES || Boolean(currentRule() && boundsOf(currentRule()).length);
  if (!hasOwnOrder) sortedBy(listed, ORDERS.get(view.order).by);
  byId("order").hidden = hasOwnOrder || ORDERS.size < 2;
  const resumes = view.list === KEPT && !view.q && !view.speaker;
  position = Math.max(0, wanted ? listed.indexOf(wanted) : resumes ? listed.findIndex((clip) => !wasHeard(clip)) : 0);
  showViews();
  showThreshold();
  openClip(false);
  const unknown = terms.find((term) => term.unknown);
  tell(unknown ? `There is no column called ${unknown.unknown}.` : "");
}

async function search(query, wanted) {
  await loadColumns(query).catch((error) => tell(error.message));
  if (byId("search").value === query) changeView({ q: query }, wanted);
}

function move(steps) {
  const to = Math.min(Math.max(position + steps, 0), listed.length - 1);
  if (to === position)
    return steps === 1 && tell(`${byId("notice").textContent} That was the last clip of this list.`.trim());
  position = to;
  openClip(true);
}

// Open a clip wherever it is, since an undo must be seen.
function reveal(clip) {
  if (clip === current()) return;
  if (listed.includes(clip)) {
    position = listed.indexOf(clip);
    return openClip(false);
  }
  byId("search").value = "";
  changeView({ list: clip.fate(), speaker: "", q: "", around: "" }, clip);
}

function writeAddress() {
  const given = Object.entries(view).filter(([name, value]) => value !== WHOLE_VIEW[name]);
  if (current()) given.push(["clip", current().uid]);
  history.replaceState(null, "", `#${new URLSearchParams(given)}`);
}

async function readAddress() {
  const { clip, ...given } = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  view = Object.fromEntries(Object.entries(WHOLE_VIEW).map(([name, value]) => [name, given[name] ?? value]));
  if (![EDITED, VOICES, ...lines.map(({ key }) => key)].includes(view.list)) view.list = KEPT;
  if (!ORDERS.has(view.order)) view.order = "";
  [byId("search").value, byId("order").value] = [view.q, view.order];
  await search(view.q, clipsByUid.get(clip));
}
