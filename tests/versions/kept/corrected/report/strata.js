// The grid of how many samples match in each task and bucket, or in whichever two categories there are.
"use strict";

const MAX_STRATA = 200;
const MAX_COLUMNS = 12;

// Arrow keys move within the grid, so that Tab passes it in one stop.
function moveInGrid(event, buttons, columns) {
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
  const next = buttons[buttons.indexOf(event.target) + step];
  if (!next) return;
  event.preventDefault();
  event.target.tabIndex = -1;
  next.tabIndex = 0;
  next.focus();
}

function showCell({ button, label, scores }, most) {
  const rated = scores.filter((score) => score != null);
  const mean = rated.length ? (rated.reduce((sum, score) => sum + score) / rated.length).toFixed(1) : null;
  button.style.setProperty("--fill", `${scores.length ? 8 + (34 * scores.length) / most : 0}%`);
  button.classList.toggle("empty", !scores.length);
  button.setAttribute("aria-label", `${label}: ${scores.length} samples${mean ? `, mean score ${mean}` : ""}`);
  button.replaceChildren(counted(scores.length), mean ? html("small", {}, `(${mean})`) : "");
}

// `choose` gets the filters of a pressed cell. The returned function shows the samples that match a view.
function drawStrata(choose) {
  const among = (names) => names.map((name) => filters.get(name)).filter(Boolean);
  const [down] = among(["task", "speaker", "arm", ...ownCategories]);
  const across = among(["bucket", "arm", ...ownCategories, "split"]).find(
    (filter) => filter !== down && filter.values.length <= MAX_COLUMNS,
  );
  byId("strata").parentNode.hidden = !down;
  if (!down) return () => {};
  const columns = across?.values ?? ["samples"];

  function cell(row, column) {
    const is = [[down.name, token(row)], ...(across ? [[across.name, token(column)]] : [])];
    const onclick = () => choose(button.ariaPressed === "true" ? is.map(([name]) => [name, null]) : is);
    const button = html("button", { type: "button", tabindex: -1, onclick });
    return { button, is, label: shown(row) + (across ? `, ${across.name} ${shown(column)}` : "") };
  }

  const grid = new Map(
    down.values.slice(0, MAX_STRATA).map((row) => [row, columns.map((column) => cell(row, column))]),
  );
  const cells = [...grid.values()].flat();
  cells[0].button.tabIndex = 0;
  const header = [down.name, ...columns].map((column) => html("th", { scope: "col" }, shown(column)));
  const rows = [...grid].map(([row, own]) =>
    html(
      "tr",
      {},
      html("th", { scope: "row", title: row }, html("bdi", {}, shown(row))),
      own.map(({ button }) => html("td", {}, button)),
    ),
  );
  const buttons = cells.map(({ button }) => button);
  const onkeydown = (event) => moveInGrid(event, buttons, columns.length);
  byId("strata").replaceChildren(
    html("table", { onkeydown }, html("thead", {}, html("tr", {}, header)), html("tbody", {}, rows)),
  );
  byId("strata-title").textContent = `By ${down.name}${across ? ` and ${across.name}` : ""}`;
  const means = release.distribution.column === "score" ? " (mean score)" : "";
  const cut = down.values.length > MAX_STRATA ? `, in the first ${MAX_STRATA} rows` : "";
  byId("strata-note").textContent =
    `${release.listed < release.count ? "listed " : ""}samples that match${means}${cut}; press a cell to filter`;

  return (matching, view) => {
    for (const cell of cells) cell.scores = [];
    for (const sample of matching) {
      grid.get(down.read(sample))?.[across ? columns.indexOf(across.read(sample)) : 0].scores.push(sample.get("score"));
    }
    const most = Math.max(...cells.map(({ scores }) => scores.length));
    const chosen = new Map(view.is);
    for (const cell of cells) {
      showCell(cell, most);
      cell.button.ariaPressed = cell.is.every(([name, value]) => chosen.get(name) === value);
    }
  };
}
