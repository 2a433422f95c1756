// The rubric's questions. They open once the sample has been heard.

const DOUBLE_TAP_MS = 400;
const isOpen = () => Boolean(current().heard || hasAnswers(current()));
const typedScale = setup.dimensions.find((dimension) => dimension.kind === "integer");

function answer(name, value) {
  if (isOpen()) change({ [name]: value });
  else byId("unheard").classList.add("urgent");
}

// Choosing an optional answer again takes it back, unless that is the second half of a double click.
function choose({ name }, value, isDouble = false) {
  const again = current().answers[name] === value && !setup.required.includes(name) && !isDouble;
  answer(name, again ? null : value);
}

function optionButton(dimension, { value, label, means }) {
  let clickedAt = -Infinity;
  // `detail` counts a mouse's clicks, and is 0 for a key. Some phones give 1 for every tap.
  const onclick = ({ detail, timeStamp }) => {
    choose(dimension, value, detail > 1 || (detail === 1 && timeStamp - clickedAt < DOUBLE_TAP_MS));
    clickedAt = timeStamp;
  };
  const key = dimension !== typedScale && dimension.options.length <= 7 && letterFor(label, () => choose(dimension, value));
  const isScale = dimension.kind === "integer";
  return html(
    "button",
    { type: "button", value: JSON.stringify(value), onclick },
    key && html("kbd", {}, key.toUpperCase()),
    html(isScale ? "b" : "span", {}, isScale ? label : label.replace(/^./, (c) => c.toUpperCase())),
    means && html("span", {}, means),
  );
}

function textBox({ name, question }) {
  const box = html("textarea", { rows: 1, maxlength: 2000, "aria-label": question });
  box.oninput = () => answer(name, box.value.replaceAll("\0", "").trim() || null);
  box.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    box.blur();
    next();
  };
  if (!shortcuts.has("/")) {
    shortcuts.set("/", () => box.focus());
    if (matchMedia("(hover: hover)").matches) box.placeholder = "Press / to type";
  }
  return box;
}

function buttons(dimension) {
  const described = dimension.options.length <= 11 && dimension.options.some((option) => option.means);
  const all = dimension.options.map((option) => optionButton(dimension, option));
  return html(
    "div",
    { class: described ? "options described" : "options" },
    ...(described ? all.reverse() : all),
  );
}

const fieldsets = setup.dimensions.map((dimension) => {
  const hint =
    dimension === typedScale
      ? html("span", { class: "hint keys" }, "Number keys")
      : !setup.required.includes(dimension.name) && html("span", { class: "hint" }, "Optional");
  const legend = html("legend", {}, dimension.question, " ", hint);
  const control = dimension.kind === "text" ? textBox(dimension) : buttons(dimension);
  return byId("questions").appendChild(html("fieldset", { name: dimension.name }, legend, control));
});
if (typedScale) typeLevels(typedScale.options, (value) => choose(typedScale, value));

function showAnswers() {
  const { answers } = current();
  for (const fieldset of fieldsets) {
    const given = answers[fieldset.name];
    if (given !== undefined) fieldset.classList.remove("missing");
    for (const button of fieldset.querySelectorAll("button")) {
      button.ariaPressed = button.value === JSON.stringify(given);
      button.ariaDisabled = !isOpen();
    }
    const box = fieldset.querySelector("textarea");
    if (box) box.readOnly = !isOpen();
    if (box && box.value.trim() !== (given ?? "")) box.value = given ?? "";
  }
  byId("unheard").classList.toggle("shown", !isOpen());
  byId("progress").max = study.items.length;
  byId("progress").value = study.items.filter(isRated).length;
  byId("count").textContent = `${byId("progress").value} of ${study.items.length} rated`;
  byId("clear").disabled = !hasAnswers(current());
}

function showMissing() {
  if (!isOpen()) return byId("unheard").classList.add("urgent");
  const missing = fieldsets.filter(({ name }) => setup.required.includes(name) && !(name in current().answers));
  missing.forEach((fieldset) => fieldset.classList.add("missing"));
  missing[0].scrollIntoView({ block: "nearest" });
}

function showQuestions() {
  fieldsets.forEach((fieldset) => fieldset.classList.remove("missing"));
  byId("unheard").classList.remove("urgent");
  showAnswers();
}

byId("clear").onclick = () => {
  current().heard = true; // or the questions would close
  change(Object.fromEntries(setup.dimensions.map(({ name }) => [name, null])));
};
