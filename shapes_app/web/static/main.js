// The address after # says what is on show, so a reload comes back to it.

import { html, show } from "./dom.js";
import { explorer } from "./explorer.js";
import { ignoreRepeats, onKeys } from "./gestures.js";
import { complain, dismissErrors } from "./messages.js";
import { forgetGame, lastGame } from "./records.js";
import { review } from "./review.js";
import { closeRules, followRules, openRules } from "./rulebook.js";
import { setup } from "./setup.js";
import { table } from "./table.js";

const VIEWS = [
  [/^#?\/?$/, setup],
  [/^#\/game\/([^/]+)\/?$/, table],
  [/^#\/review\/([^/]+)\/?$/, review],
  [/^#\/explore\/?$/, explorer],
];
const main = document.querySelector("main");
let visit = new AbortController();

async function route() {
  visit.abort();
  const { signal } = (visit = new AbortController());
  const [, path, query] = location.hash.match(/^([^?]*)\??(.*)$/);
  const [pattern, view] = VIEWS.find(([each]) => each.test(path)) ?? [];
  const id = pattern?.exec(path)[1]; // stays encoded, since it only ever goes into addresses

  function fail(error) {
    if (signal.aborted) return;
    complain(error);
    if (error.status !== 404 || !id) return;
    visit.abort(); // the game is gone, and so is all that was shown of it
    forgetGame(id);
    offerNewGame();
  }

  complain(null);
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  show(main);
  scrollTo(0, 0);
  followRules(() => ({}));
  markLinks();
  try {
    if (!view) complain(new Error("There is no page at that address. This is the start page."));
    await (view ?? setup)(main, { id, query: new URLSearchParams(query), signal, fail });
    markLinks();
  } catch (error) {
    fail(error);
    if (error.status && !signal.aborted) offerNewGame();
  }
}

function offerNewGame() {
  show(main, html("p", { class: "way-out" }, html("a", { class: "button primary", href: "#/" }, "Start a new game")));
  markLinks();
}

function markLinks() {
  const game = lastGame();
  Object.assign(document.getElementById("table-link"), { hidden: !game, href: `#/game/${game}` });
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === (location.hash.split("?")[0] || "#/") ? "page" : null;
  }
}

/** A server that has come back may have other games and agents, so the view is built anew. */
async function rebuild() {
  const focused = document.activeElement.id;
  await route();
  document.getElementById(focused)?.focus();
}

document.getElementById("open-rules").addEventListener("click", openRules);
document.getElementById("close-rules").addEventListener("click", closeRules);
ignoreRepeats();
dismissErrors();
onKeys(undefined, (key) => key === "?" && openRules());
addEventListener("hashchange", route);
addEventListener("forgotten", markLinks);
addEventListener("reconnected", rebuild);
route();
