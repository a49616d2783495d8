// Errors, notes, waiting, and what a screen reader is told.

import { html, show } from "./dom.js";

/** The server's messages put commands between backticks. */
export const prose = (text) =>
  text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? html("code", {}, part) : part));

export const notes = (texts) => texts.map((text) => html("p", { class: "note" }, prose(text)));

export const waiting = (text) =>
  html("div", { class: "waiting" }, html("p", { class: "muted" }, text), html("progress", { "aria-label": "Waiting" }));

/** Show an error above the view, or with null take it away. */
export function complain(error) {
  const problem = document.getElementById("problem");
  show(problem.firstElementChild, error && prose(error.message));
  problem.hidden = !error;
}

/** An error is about what came before, so the next click or key takes it away. Its own text can still be copied. */
export function dismissErrors() {
  const onClick = (event) => event.target.closest("#problem p") || complain(null);
  const onKey = (event) => event.ctrlKey || event.metaKey || event.key === "Tab" || complain(null);
  document.addEventListener("click", (event) => event.isTrusted && onClick(event), { capture: true });
  document.addEventListener("keydown", onKey, { capture: true });
}

export function announce(text) {
  document.getElementById("announcer").textContent = text;
}
