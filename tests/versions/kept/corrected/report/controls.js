// The form above the samples. It shows a view, and asks for changes to it.
"use strict";

const form = byId("filters");
const option = (value, title) => html("option", { value }, title);
const capital = (text) => text.replace(/^./, (letter) => letter.toUpperCase());
const filterSelects = new Map();

function filterControl(name, go) {
  const { values } = filters.get(name);
  const id = `filter-${filterSelects.size}`;
  const onchange = () => go((view) => withFilters(view, [[name, select.value ? token(values[select.value]) : null]]));
  const options = values.map((value, index) => option(index, shown(value)));
  const select = html("select", { id, name, onchange }, option("", "All"), options);
  filterSelects.set(name, select);
  const title = USUAL_FILTERS.includes(name) ? capital(name) : titleOf(name);
  return html("div", { class: "control", title: fields.get(name).meaning }, html("label", { for: id }, title), select);
}

// Null turns a filter off.
function withFilters(view, changes) {
  return { is: [...new Map([...view.is, ...changes])].filter(([, value]) => value != null) };
}

// `go` takes a function from the view to what changes in it.
function addControls(go) {
  const more = [...filters.keys()].filter((name) => !mainFilters.includes(name));
  byId("main-filters").prepend(...mainFilters.map((name) => filterControl(name, go)));
  byId("more-filters").lastElementChild.append(...more.map((name) => filterControl(name, go)));
  byId("more-filters").hidden = !more.length;

  const common = [...TITLES.keys(), "uid", ...mainFilters].filter((name) => sortable.includes(name));
  const column = (name) => option(name, titleOf(name));
  const group = (label, names) => html("optgroup", { label }, [...new Set(names)].map(column));
  const [search, sort, order] = ["search", "sort", "order"].map(byId);
  if (release.worst.length) sort.append(option(WORST, "Worst first"));
  sort.append(group("Common", common), group("Other fields", sortable.filter((name) => !common.includes(name)).sort()));
  order.append(...[...ORDERS].map(([value, title]) => option(value, title)));

  search.oninput = () => go(() => ({ q: search.value }));
  sort.onchange = () => go(() => ({ sort: sort.value, order: worseWhen(sort.value) ?? "low" }));
  order.onchange = () => go(() => ({ order: order.value }));
  byId("audible")?.addEventListener("change", ({ target }) => go(() => ({ audible: target.checked })));
  byId("worst")?.addEventListener("click", () => go(({ sort }) => ({ sort: sort === WORST ? "" : WORST })));
  byId("clear").onclick = () => go(() => WHOLE_VIEW);
  form.onsubmit = (event) => {
    event.preventDefault();
    search.blur(); // which frees the keys, and closes a phone's keyboard
  };
}

function showControls(view) {
  const chosen = new Map(view.is);
  for (const [name, select] of filterSelects) {
    const index = filters.get(name).values.findIndex((value) => token(value) === chosen.get(name));
    select.value = chosen.has(name) ? index : "";
    select.classList.toggle("set", chosen.has(name));
    if (chosen.has(name) && !mainFilters.includes(name)) byId("more-filters").open = true;
  }
  if (byId("search").value !== view.q) byId("search").value = view.q;
  byId("sort").value = view.sort;
  byId("order").value = view.order;
  byId("order").parentNode.hidden = !view.sort || view.sort === WORST;
  for (const choice of byId("order").options) {
    choice.hidden = choice.value === "size" && !fields.get(view.sort)?.difference;
  }
  const worse = worseWhen(view.sort);
  byId("order-hint").textContent = worse ? `${worse === "size" ? "large" : worse} is worse` : "";
  byId("worst")?.setAttribute("aria-pressed", view.sort === WORST);
  if (byId("audible")) byId("audible").checked = view.audible;
}
