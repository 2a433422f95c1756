// The distribution and the strata grid.
"use strict";

const MAX_STRATA = 200;
const MAX_COLUMNS = 20;

function drawDistribution(matching) {
  const { column, start, width, bins, axis, arms, arm_values: armValues } = release.distribution;
  const counts = Array.from({ length: bins }, () => new Array(Math.max(1, arms.length)).fill(0));
  for (const sample of matching) {
    const value = column ? sample.get(column) : sample.seconds;
    if (value == null) continue;
    const bin = Math.min(bins - 1, Math.max(0, Math.floor((value - start) / width + 1e-9)));
    counts[bin][Math.max(0, armValues.indexOf(sample.get("arm")))] += 1;
  }
  const totals = counts.map((stack) => stack.reduce((sum, count) => sum + count));
  const top = Math.max(1, ...totals);
  const centred = column === "score";
  const edge = (bin) => shown(+(start + (bin + (centred ? 0.5 : 0)) * width).toFixed(9));
  const range = (bin) => (centred ? edge(bin) : `${edge(bin)} to ${edge(bin + 1)}`);
  const every = bins <= 6 ? 1 : bins <= 12 ? 2 : 4;
  const ticked = (bin) => (bin + (centred ? 0 : Math.round(start / width))) % every === 0;
  const block = (count, arm) => html("i", { style: `height:${(86 * count) / top}%;background:var(--series-${arm})` });
  const bars = counts.map((stack, bin) =>
    html(
      "div",
      { class: "bin", title: `${range(bin)}: ${counted(totals[bin])}` },
      html("small", {}, totals[bin] > 0 && (bins <= 11 || totals[bin] === top) && counted(totals[bin])),
      stack.map(block).reverse(),
      html("span", { class: centred ? "tick" : "tick edge" }, ticked(bin) && edge(bin)),
    ),
  );
  const label = `${axis}. ${totals.map((total, bin) => `${range(bin)}: ${total}`).join("; ")}`;
  byId("distribution").replaceChildren(
    html("div", { class: "histogram", role: "img", "aria-label": label }, bars),
    html(
      "p",
      { class: "legend muted" },
      html("span", {}, axis),
      arms.map((arm, index) => html("bdi", { class: "key", style: `--colour:var(--series-${index})` }, arm)),
    ),
  );
}

// Arrow keys move within the grid, so that Tab passes it in one stop.
function moveInGrid(event, cells, columns) {
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
  const next = cells[cells.indexOf(event.target) + step];
  if (!next) return;
  event.preventDefault();
  event.target.tabIndex = -1;
  next.tabIndex = 0;
  next.focus();
}

// `choose` gets the filters of a pressed cell. The returned function marks the cell that the filters name.
function drawStrata(choose) {
  const fits = (count) => count > 1 && count <= MAX_COLUMNS;
  const across = ["bucket", "arm", "split"].find((name) => fits(distinct(name).length)) ?? "split";
  const [tasks, columns] = [distinct("task"), distinct(across)];
  const scores = new Map(tasks.slice(0, MAX_STRATA).map((task) => [task, columns.map(() => [])]));
  for (const sample of samples) {
    scores.get(sample.get("task"))?.[columns.indexOf(sample.get(across))].push(sample.get("score"));
  }
  const most = Math.max(...[...scores.values()].flat().map((cell) => cell.length));
  const cells = [];

  function cell(task, column, own) {
    const rated = own.filter((score) => score != null);
    const mean = rated.length ? (rated.reduce((sum, score) => sum + score) / rated.length).toFixed(1) : null;
    const filters = { task, [across]: column };
    const button = html(
      "button",
      {
        type: "button",
        tabindex: cells.length ? -1 : 0,
        style: `--fill:${own.length ? 8 + (34 * own.length) / most : 0}%`,
        "aria-label": `${task}, ${across} ${shown(column)}: ${own.length} samples${mean ? `, mean score ${mean}` : ""}`,
        onclick: () => choose(filters, button.getAttribute("aria-pressed") !== "true"),
      },
      counted(own.length),
      mean && html("small", {}, `(${mean})`),
    );
    cells.push(Object.assign(button, { filters }));
    return html("td", {}, button);
  }

  const header = columns.map((column) => html("th", { scope: "col" }, shown(column)));
  const rows = [...scores].map(([task, row]) =>
    html(
      "tr",
      {},
      html("th", { scope: "row", title: task }, html("bdi", {}, task)),
      row.map((own, index) => cell(task, columns[index], own)),
    ),
  );
  byId("strata").replaceChildren(
    html(
      "table",
      { onkeydown: (event) => moveInGrid(event, cells, columns.length) },
      html("thead", {}, html("tr", {}, html("th", { scope: "col" }, `task \\ ${across}`), header)),
      html("tbody", {}, rows),
    ),
  );
  byId("strata").parentNode.hidden = cells.length === 1;
  const means = release.distribution.column === "score" ? " (mean score)" : "";
  const cut = tasks.length > MAX_STRATA ? `, for the first ${MAX_STRATA} tasks` : "";
  byId("strata-note").textContent = `${release.listed < release.count ? "listed " : ""}samples${means} in each cell${cut}; press one to filter`;
  return (chosen) => {
    for (const each of cells) {
      const pressed = Object.entries(each.filters).every(([name, value]) => chosen(name) === value);
      each.setAttribute("aria-pressed", pressed);
    }
  };
}
