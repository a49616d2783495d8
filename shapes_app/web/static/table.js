// A game in progress. The page asks for each agent's move in turn, which sets the pace.

import { controls, hintText, playerMenu, pressKey, tray } from "./dock.js";
import { html, show } from "./dom.js";
import { select } from "./fields.js";
import { onKeys } from "./gestures.js";
import { announce, complain, notes } from "./messages.js";
import { board } from "./pieces.js";
import { deleteButton, downloadButton, listed, rememberGame, unsavedNote } from "./records.js";
import { followRules } from "./rulebook.js";
import { ask } from "./server.js";
import { logLines, odds } from "./sidebar.js";

const PACES = [
  ["1500", "slow"],
  ["800", "normal"],
  ["0", "instant"],
];
const POLL_MILLISECONDS = 700;
const LONGEST_RETRY_MILLISECONDS = 10000;
const HANDOVER_MILLISECONDS = 300;
const OUT_OF_TURN = 409;

const pace = () => localStorage.getItem("pace") ?? "800";

export async function table(main, { id, signal, fail }) {
  const path = `games/${id}`;
  const part = (name) => html("div", { class: name });
  const parts = {
    seats: part("seats"),
    tray: part("tray"),
    controls: html("div", { class: "controls", role: "group", "aria-label": "Your move" }),
    notes: part("notes"),
    unsaved: html("div", { class: "notes", role: "status" }),
    odds: part("odds"),
    log: html("ol", { class: "log", tabindex: 0, "aria-label": "Moves, latest first" }),
  };
  let [game, { agents }] = await Promise.all([ask(path, { signal }), ask("options", { signal })]);
  let hint = null;
  let timer;
  let failures = 0;
  let isMoving = false;
  /** The latest move of a person on this page. */
  let last = { time: -Infinity };

  /** `known` is the game as it was when the request left. */
  function update(next, known) {
    if (next.id !== game.id) return location.replace(`#/game/${encodeURIComponent(next.id)}`); // it is in a new file
    const isOvertaken = game !== known && next.at < game.at;
    if (!isOvertaken && JSON.stringify(next) !== JSON.stringify(game)) {
      const before = game;
      game = next;
      draw(before);
    }
  }

  /** Let the agent move, or else keep asking, since the solver or another tab may get further. */
  function schedule() {
    clearTimeout(timer);
    const delay = (usual) => (failures ? Math.min(500 * 2 ** failures, LONGEST_RETRY_MILLISECONDS) : usual);
    if (signal.aborted) return;
    if (game.agent_ready) timer = setTimeout(() => move(null), delay(Number(pace())));
    else if (!game.over || game.waiting || game.unsaved) timer = setTimeout(poll, delay(POLL_MILLISECONDS));
  }

  /** Show the game that the server answers with. Whatever happens, the table then goes on by itself. */
  async function follow(route = "", body = undefined) {
    const known = game;
    try {
      update(await ask(path + route, { body, signal }), known);
      if (failures) complain(null);
      failures = 0;
    } catch (error) {
      if (error.status === OUT_OF_TURN) return follow(); // another tab or a terminal was first
      const isOwnRequest = !body || body.action === null; // a person's error stays, and they retry for themselves
      if (isOwnRequest) failures += 1;
      fail(error);
    }
    schedule();
  }

  const poll = () => (document.hidden && !game.waiting && !game.unsaved ? schedule() : follow());

  async function move(action) {
    const seat = game.to_move;
    // A key that is pressed twice must not play the next person's turn too.
    const isTooSoon = action !== null && seat !== last.seat && performance.now() - last.time < HANDOVER_MILLISECONDS;
    if (isMoving || isTooSoon) return;
    isMoving = true;
    await follow("/moves", { at: game.at, action });
    isMoving = false;
    if (action !== null) last = { seat, time: performance.now() };
  }

  const fillSeat = (agent) => follow("/players", { at: game.at, agent });

  async function askForHint() {
    const values = await ask(`${path}/hint`, { signal });
    if (values.at !== game.at) return;
    hint = values;
    drawDock(false);
    announce(hintText(hint));
  }

  function drawDock(fresh) {
    if (hint?.at !== game.at) hint = null;
    show(parts.tray, tray(game, hint, fresh));
    const actions = { move, askForHint: () => askForHint().catch(fail) };
    show(parts.controls, game.vacant ? playerMenu(agents, fillSeat) : controls(game, hint, actions));
  }

  function draw(before) {
    const marked = game.over ? game.winner : game.to_move;
    parts.seats.dataset.count = game.seats.length;
    show(
      parts.seats,
      game.seats.map(({ name, hand }, seat) =>
        board({
          name,
          seat,
          hand,
          rules: game.rules,
          before: before.seats[seat].hand,
          marked: seat === marked,
          badge: seat === marked && (game.over ? "wins" : "to move"),
        }),
      ),
    );
    drawDock(before.at !== game.at);
    show(parts.notes, notes(game.notes));
    show(parts.unsaved, unsavedNote(game.unsaved));
    show(parts.odds, odds(game));
    show(parts.log, logLines(game));
    announce([...parts.tray.querySelectorAll("p")].map((line) => line.textContent).join(" "));
    main.dataset.at = game.at;
  }

  function setPace(event) {
    localStorage.setItem("pace", event.target.value);
    schedule();
  }

  rememberGame(id);
  followRules(() => game.rules);
  draw(game);
  const players = listed(game.seats.map(({ name }) => name));
  const paceMenu = select({ id: "pace", onchange: setPace, "data-shares-keys": true }, PACES, pace());
  show(
    main,
    html(
      "div",
      { class: "table" },
      html(
        "div",
        { class: "felt" },
        parts.unsaved,
        parts.seats,
        html("div", { class: "dock" }, parts.tray, parts.controls),
        parts.notes,
      ),
      html(
        "aside",
        { class: "card" },
        parts.odds,
        html(
          "div",
          { class: "heading" },
          html("h2", {}, "Moves"),
          html("label", { class: "pace muted" }, "Pace ", paceMenu),
        ),
        parts.log,
        html(
          "p",
          { class: "muted footnote" },
          "Beside a double: the change in the roller's win probability, in percentage points.",
        ),
        html("p", { class: "muted footnote summary" }, game.summary),
        html("div", { class: "files" }, downloadButton({ id, signal }), deleteButton({ id, signal }, players)),
      ),
    ),
  );
  onKeys(signal, (key, event) => pressKey(parts.controls, key, event));
  schedule();
}
