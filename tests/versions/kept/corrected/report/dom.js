// Every node is made here. Strings become text nodes, so nothing in a dataset is ever parsed as markup.
"use strict";

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...children.flat(2).filter((child) => child != null && child !== false));
  return node;
}

const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const byId = (id) => document.getElementById(id);

const counted = (count) => count.toLocaleString("en");
const clock = (seconds) => `${seconds.toFixed(1)} s`;

function shown(value) {
  if (value == null) return "none";
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value !== "number") return value;
  const rounded = Math.abs(value) < 10 ? +value.toPrecision(3) : +value.toFixed(2);
  return String(rounded).replace(/^-/, "−");
}
