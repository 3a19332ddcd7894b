// Builds elements. Names and reasons come from users, so they only ever become text nodes.

export const html = (tag, ...rest) => filled(document.createElement(tag), ...rest);
export const svg = (tag, ...rest) => filled(document.createElementNS("http://www.w3.org/2000/svg", tag), ...rest);

function filled(element, attributes = {}, ...children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

const present = (children) => children.flat(Infinity).filter((child) => child !== false && child != null);

// Leaves the page alone where nothing has changed, so that focus and selected text survive.
export function show(parent, ...children) {
  const wanted = present(children);
  const same = (node, index) => node.isEqualNode?.(parent.childNodes[index]);
  if (wanted.length !== parent.childNodes.length || !wanted.every(same)) parent.replaceChildren(...wanted);
}

export const table = (head, rows) =>
  html("table", {},
    html("thead", {}, html("tr", {}, head.map((text) => html("th", { scope: "col" }, text)))),
    html("tbody", {}, rows.map((cells) => html("tr", {}, cells.map((cell) => html("td", {}, cell))))));

export const card = (title, ...children) => html("section", { class: "card" }, html("h2", {}, title), children);
export const note = (text) => html("p", { class: "quiet" }, text);
