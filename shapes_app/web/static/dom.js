// Building elements. Strings always become text nodes, so no name can turn into markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === false || value === null || value === undefined) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

export const html = (name, attributes = {}, ...children) => fill(document.createElement(name), attributes, children);

export const svg = (name, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", name), attributes, children);

/** Replace an element's children. The focus stays on the control of the same id. */
export function show(element, ...children) {
  const focused = element.contains(document.activeElement) && document.activeElement.id;
  element.replaceChildren(...present(children));
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

export function grid(header, rows) {
  const titles = header.map((title) => html("th", {}, title));
  return html("table", {}, html("thead", {}, html("tr", {}, titles)), html("tbody", {}, rows));
}

export const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

export const capital = (text) => text[0].toUpperCase() + text.slice(1);

export const percent = (chance, digits = 1) => `${(100 * chance).toFixed(digits)}%`;

/** A change in win probability, in percentage points. */
export function points(change, digits = 1) {
  const size = Math.abs(100 * change).toFixed(digits);
  return Number(size) === 0 ? size : `${change < 0 ? "−" : "+"}${size}`;
}

export function complain(error) {
  const problem = document.getElementById("problem");
  problem.textContent = error?.message ?? "";
  problem.hidden = !error;
  if (error) problem.scrollIntoView({ block: "nearest" });
}

/** Call `handle(key, event)` for plain key presses outside fields and dialogs, until `signal` aborts. */
export function onKeys(signal, handle) {
  const listen = (event) => {
    const busy = event.target.closest("input, select") || document.querySelector("dialog[open]");
    if (!busy && !event.ctrlKey && !event.metaKey && !event.altKey) handle(event.key.toLowerCase(), event);
  };
  document.addEventListener("keydown", listen, { signal });
}
