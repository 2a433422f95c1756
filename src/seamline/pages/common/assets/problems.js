// The page's one error banner, the element #error. Needs dom.js.
"use strict";

// Only the first that is set is shown, since a silent server explains all that comes after it.
const problems = { server: "", saving: "" };

// An empty message withdraws the problem of that topic.
function complain(topic, message) {
  problems[topic] = message;
  const [banner, first] = [byId("error"), Object.values(problems).find(Boolean) ?? ""];
  if (banner.textContent !== first) banner.textContent = first; // or a screen reader would repeat it
  banner.hidden = !first;
}
