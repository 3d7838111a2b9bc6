// Elements are built from nodes and never from markup, so a key's text stays text.

export const byId = (id) => document.getElementById(id);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

export const html = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Sets the children unless they would look the same, so that selected text stays selected. */
export function show(parent, ...children) {
  const fresh = filled(parent.cloneNode(false), {}, children);
  if (!fresh.isEqualNode(parent)) parent.replaceChildren(...fresh.childNodes);
}

export const terms = (pairs) =>
  pairs.map(([term, value]) => html("div", {}, html("dt", {}, term), html("dd", {}, value)));

export function keyName(values) {
  if (!values.length) return ["Overall"];
  const names = values.map((value) => html("bdi", {}, value === "" ? "(empty)" : value));
  return names.flatMap((name, index) => (index ? [html("i", {}, "/"), name] : [name]));
}
