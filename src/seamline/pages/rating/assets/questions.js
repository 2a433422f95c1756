// The rubric's questions. They open once the sample has been played.

const isOpen = () => Boolean(current().heard || hasAnswers(current()));
const typedScale = setup.dimensions.find((each) => each.kind === "integer");

function answer(name, value) {
  if (isOpen()) change({ [name]: value });
  else $("unheard").classList.add("urgent");
}

// Choosing an optional answer again takes it back.
function choose({ name }, value) {
  const again = current().answers[name] === value && !setup.required.includes(name);
  answer(name, again ? null : value);
}

function optionButton(dimension, { value, label, means }) {
  const onclick = () => choose(dimension, value);
  const key = dimension !== typedScale && dimension.options.length <= 7 && letterFor(label, onclick);
  const isScale = dimension.kind === "integer";
  return element(
    "button",
    { type: "button", value: JSON.stringify(value), onclick },
    key && element("kbd", {}, key.toUpperCase()),
    element(isScale ? "b" : "span", {}, isScale ? label : label.replace(/^./, (c) => c.toUpperCase())),
    means && element("span", {}, means),
  );
}

function textBox({ name, question }) {
  const box = element("textarea", { rows: 1, maxLength: 2000, ariaLabel: question });
  box.oninput = () => answer(name, box.value.replaceAll("\0", "").trim() || null);
  if (!shortcuts.has("/")) {
    shortcuts.set("/", () => box.focus());
    if (matchMedia("(hover: hover)").matches) box.placeholder = "Press / to type";
  }
  return box;
}

function buttons(dimension) {
  const described = dimension.options.length <= 11 && dimension.options.some((option) => option.means);
  const all = dimension.options.map((option) => optionButton(dimension, option));
  return element(
    "div",
    { className: described ? "options described" : "options" },
    ...(described ? all.reverse() : all),
  );
}

const fieldsets = setup.dimensions.map((dimension) => {
  const hint =
    dimension === typedScale
      ? element("span", { className: "hint keys" }, "Number keys")
      : !setup.required.includes(dimension.name) && element("span", { className: "hint" }, "Optional");
  const legend = element("legend", {}, dimension.question, " ", hint);
  const control = dimension.kind === "text" ? textBox(dimension) : buttons(dimension);
  return $("questions").appendChild(element("fieldset", { name: dimension.name }, legend, control));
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
  $("unheard").classList.toggle("shown", !isOpen());
  $("progress").max = study.items.length;
  $("progress").value = study.items.filter(isRated).length;
  $("count").textContent = `${$("progress").value} of ${study.items.length} rated`;
  $("clear").disabled = !hasAnswers(current());
}

function showMissing() {
  if (!isOpen()) return $("unheard").classList.add("urgent");
  const missing = fieldsets.filter(({ name }) => setup.required.includes(name) && !(name in current().answers));
  missing.forEach((each) => each.classList.add("missing"));
  missing[0].scrollIntoView({ block: "nearest" });
}

function showQuestions() {
  fieldsets.forEach((each) => each.classList.remove("missing"));
  $("unheard").classList.remove("urgent");
  showAnswers();
}

$("clear").onclick = () => {
  current().heard = true; // or the questions would close
  change(Object.fromEntries(setup.dimensions.map(({ name }) => [name, null])));
};
