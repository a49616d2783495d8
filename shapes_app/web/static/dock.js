// Beside the boards: the last move with its dice, and the buttons for the next.

import { button, html } from "./dom.js";
import { select } from "./fields.js";
import { hundredths, percent, points, signedPoints } from "./figures.js";
import { die, isDouble, seatNumber, shape, SHAPES } from "./pieces.js";
import { playerChoices } from "./seats.js";

const TURN_KEYS = ["r", "c", "t", "s"];
const ROLL = 0;

export const sentence = (game, entry) => [html("bdi", {}, game.seats[entry.seat].name), ` ${entry.text}.`];

/** `fresh` says that the last move has only now been made. */
export function tray(game, hint, fresh) {
  const last = game.log.at(-1);
  const dice = last?.dice.length ? last.dice : [0, 0];
  const double = last && isDouble(last.dice);
  return [
    html(
      "div",
      { class: `dice ${fresh && last.dice.length ? "thrown" : ""}` },
      dice.map((face, index) => die(face, double && index < 2 ? "double" : face ? "" : "resting")),
    ),
    html(
      "div",
      {},
      html("p", {}, last ? sentence(game, last) : "A new game."),
      remark(game, hint),
      html("p", { class: "status" }, game.status),
    ),
  ];
}

/** One remark at most, so that the buttons stay where they are. */
function remark(game, hint) {
  const last = game.log.at(-1);
  if (hint) return html("p", { class: "remark" }, "Below: your win probability after each move.");
  if (game.waiting && game.choices.length > 0)
    return html("p", { class: "remark" }, "Hints are waiting for the solver.");
  if (!last || !isDouble(last.dice) || last.luck === null) return null;
  const name = html("bdi", {}, game.seats[last.seat].name);
  const change = `${last.exact ? "" : "about "}${signedPoints(hundredths(last.luck))}`;
  return html("p", { class: "remark luck" }, name, `'s win probability: ${change} percentage points.`);
}

const chanceText = ({ exact }, { chance }) => (exact ? `${points(hundredths(chance))}%` : `≈${percent(chance, 1)}`);

/** A hint as a screen reader should say it. */
export function hintText(hint) {
  const best = hint.choices.find((choice) => choice.action === hint.best);
  const all = hint.choices.map((choice) => `${choice.text} ${chanceText(hint, choice)}`);
  return `Best: ${best.text}. Win probability: ${all.join(", ")}.`;
}

const keyCap = (key) => html("kbd", { "aria-hidden": "true" }, key);

export function controls(game, hint, { move, askForHint }) {
  if (game.over) {
    const review = { id: "to-review", class: "button primary", href: `#/review/${game.id}`, "aria-keyshortcuts": "v" };
    return [
      html("a", review, "Review the game", keyCap("v")),
      html("a", { id: "to-start", class: "button", href: "#/" }, "New game"),
    ];
  }

  function actionButton(action, key, title, picture) {
    const valued = hint?.choices.find((choice) => choice.action === action);
    const best = hint?.best === action;
    return button(
      {
        id: `action-${action}`,
        class: `action ${best ? "best" : ""}`,
        "aria-keyshortcuts": key,
        "data-default": action === ROLL,
        enabled: game.choices.some((choice) => choice.action === action),
        onclick: () => move(action),
      },
      html("span", { class: "picture", "aria-hidden": "true" }, picture),
      html("span", { class: "title" }, title),
      html("small", { class: valued && "value" }, valued && chanceText(hint, valued), best && " best"),
      keyCap(key),
    );
  }

  function giftButton({ action, receiver }) {
    const title = [html("span", { class: "verb" }, "Give to "), html("bdi", {}, game.seats[receiver].name)];
    return actionButton(action, String(receiver + 1), title, [shape(game.gift), "→", seatNumber(receiver)]);
  }

  function turnButton(key, action) {
    if (action === ROLL) return actionButton(action, key, "Roll", [die(3), die(6)]);
    const paid = action - 1;
    const picture = [String(game.rules.prices[paid]), shape(paid), "→", shape(paid + 1)];
    return actionButton(action, key, `Exchange ${SHAPES[paid]}s`, picture);
  }

  const isMyTurn = game.choices.length > 0;
  const bySeat = (first, second) => first.receiver - second.receiver;
  const canHint = isMyTurn && game.chances !== null;
  return [
    isMyTurn && game.gift !== null ? game.choices.toSorted(bySeat).map(giftButton) : TURN_KEYS.map(turnButton),
    button(
      { id: "hint", class: "hint", "aria-keyshortcuts": "h", enabled: canHint, onclick: askForHint },
      "Hint",
      keyCap("h"),
    ),
  ];
}

/** For a seat that has no player. `onChoice` gets one of the `agents`, or null for a person. */
export function playerMenu(agents, onChoice) {
  const menu = select({ id: "new-player", "aria-label": "Who plays on" }, playerChoices(agents));
  return [menu, button({ id: "play-on", class: "primary", onclick: () => onChoice(menu.value || null) }, "Play on")];
}

/** Press the control within `element` that has this key, if any. */
export function pressKey(element, key, event) {
  const control = element.querySelector(`[aria-keyshortcuts="${CSS.escape(key)}"]`);
  if (!control) return;
  event.preventDefault(); // or S would also choose "slow" in the menu of paces
  if (!event.repeat) control.click();
}
