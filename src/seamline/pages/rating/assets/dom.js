// What every part of the page shares. Strings become text nodes, so a rubric is never parsed as markup.
"use strict";

const $ = (id) => document.getElementById(id);
const setup = JSON.parse($("setup").textContent);
const study = { rater: null, items: [], at: 0 }; // an item is { code, answers }
const current = () => study.items[study.at];
const isRated = (item) => setup.required.every((name) => name in item.answers);
const hasAnswers = (item) => Object.keys(item.answers).length > 0;

// Null takes an answer back.
const merged = (answers, changes) =>
  Object.fromEntries(Object.entries({ ...answers, ...changes }).filter(([, value]) => value !== null));

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child));
  return made;
}

// The first that is set is shown: a silent server explains all that comes after it.
const problems = { server: "", saving: "", name: "", audio: "" };

function complain(about, message) {
  problems[about] = message;
  const shown = Object.values(problems).find(Boolean) ?? "";
  if ($("error").textContent !== shown) $("error").textContent = shown; // or a screen reader would repeat it
  $("error").hidden = !shown;
}
