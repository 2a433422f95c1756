// Keyboard shortcuts.
"use strict";

const TEXT_BOXES = "textarea, input:not([type=checkbox], [type=radio], [type=range], [type=file])";

// Whether the focused control needs this key itself. A closed list gives up its letters: in a page with
// shortcuts, they would change its value by accident.
function belongsToControl(key, control) {
  if (control.matches(TEXT_BOXES)) return true;
  const presses = key === " " || key === "enter";
  if (control.matches("select, input[type=range], input[type=radio]")) return presses || key.length > 1;
  return presses && control.matches("a, button, summary, input");
}

// `shortcuts` maps a key's lower-case name to its action. Holding a key repeats only those in `repeating`.
function listenForKeys(shortcuts, { active = () => true, repeating = [] } = {}) {
  addEventListener("keydown", (event) => {
    const [key, control] = [event.key?.toLowerCase() ?? "", event.target];
    if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    if (key === "escape" && control.matches("textarea, select")) control.blur();
    if (!active() || !shortcuts.has(key) || belongsToControl(key, control)) return;
    event.preventDefault();
    if (!event.repeat || repeating.includes(key)) shortcuts.get(key)(event);
  });
}
