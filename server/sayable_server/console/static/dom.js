// Every node is made here. Strings become text nodes, so no reply or name is ever read as HTML.

export const $ = (selector, root = document) => root.querySelector(selector);

/** An element from a name such as "span.badge.good", and its children. Empty children are left out. */
export function el(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes.filter(Boolean));
  node.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

/** Text in which `backticks` mark code. */
export const prose = (text = "") => text.split("`").map((part, i) => (i % 2 ? el("code", part) : part));

export function styled(node, variable, value) {
  node.style.setProperty(variable, value);
  return node;
}

/** Replaces a node's children, unless they are the same, so that a refresh keeps the reader's selection. */
export function fill(node, ...children) {
  const fresh = [...el("div", children).childNodes];
  const same = fresh.length === node.childNodes.length && fresh.every((child, i) => child.isEqualNode(node.childNodes[i]));
  if (!same) node.replaceChildren(...fresh);
}

/** Shows a message in its node, or hides the node if there is none. */
export function say(node, message) {
  fill(node, message);
  node.hidden = !message;
}

export function table(headings, rows) {
  const row = ([first, ...rest]) => el("tr", el("th", first), rest.map((cell) => el("td", cell)));
  return el("table", el("thead", el("tr", headings.map((text) => el("th", text)))), el("tbody", rows.map(row)));
}
