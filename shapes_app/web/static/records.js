// Opening, downloading and deleting a game's record. An `id` here is encoded for an address.

import { button, html, show } from "./dom.js";
import { complain } from "./messages.js";
import { ask } from "./server.js";

/** The game that was last on this browser's table. */
export const lastGame = () => localStorage.getItem("game");

export const rememberGame = (id) => localStorage.setItem("game", id);

export function forgetGame(id) {
  if (lastGame() === id) localStorage.removeItem("game");
  dispatchEvent(new Event("forgotten"));
}

async function upload(file, signal) {
  const { limits } = await ask("options", { signal });
  if (file.size > limits.record_bytes) {
    throw new Error(`${file.name} is too large for a record. The limit is ${limits.record_bytes / 1e6} MB.`);
  }
  // Read first, so that an unreadable file does not pass for a server that is down.
  const content = await file.arrayBuffer().catch(() => {
    throw new Error(`${file.name} cannot be read.`);
  });
  const path = `records?${new URLSearchParams({ name: file.name })}`;
  const game = await ask(path, { body: new Blob([content]), signal });
  location.hash = `#/review/${game.id}`;
}

/** A button that asks for a file, and opens its review. */
export function openButton({ signal, fail }) {
  function onchange() {
    const [file] = chooser.files;
    chooser.value = ""; // so that the same file, once mended, counts as a new choice
    if (file) upload(file, signal).catch(fail);
  }
  const chooser = html("input", { type: "file", accept: ".json,application/json", hidden: true, onchange });
  return [button({ id: "open-record", onclick: () => chooser.click() }, "Open a record"), chooser];
}

/** The browser reports a failed download out of the page's sight, so this first checks that the record is there. */
export function downloadButton({ id, signal }) {
  async function onclick() {
    try {
      await ask(`games/${id}/record`, { signal });
      html("a", { href: `/api/games/${id}/record`, download: true }).click();
    } catch (error) {
      if (!signal.aborted) complain(new Error(`The record was not downloaded. ${error.message}`));
    }
  }
  return button({ "aria-label": "Download the record", onclick }, "Download");
}

function isConfirmed(what) {
  const dialog = document.getElementById("deleting");
  show(document.getElementById("deleting-what"), what);
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "delete")));
}

/** `what` names the game in the question that comes first. */
export function deleteButton({ id, signal }, what, onDeleted = () => (location.hash = "#/")) {
  async function onclick() {
    if (!(await isConfirmed(what))) return;
    try {
      await ask(`games/${id}`, { method: "DELETE", signal });
      forgetGame(id);
      onDeleted();
    } catch (error) {
      if (!signal.aborted) complain(new Error(`The game was not deleted. ${error.message}`));
    }
  }
  return button({ "aria-label": "Delete the game", onclick }, "Delete");
}

export const listed = (names) => names.map((name, seat) => [seat > 0 && ", ", html("bdi", {}, name)]);

/** `problem` is why the server could not save the game, if it could not. */
export const unsavedNote = (problem) =>
  problem && html("p", { class: "note obstacle" }, problem, " It goes on, and saving is retried. You can download it.");
