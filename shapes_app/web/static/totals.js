// Each player's account of a game, from their win probability at the start to the result.

import { capital, html } from "./dom.js";
import { points, signedPoints, tone } from "./figures.js";
import { playerName, WHY_AN_ESTIMATE } from "./pieces.js";

const line = (title, text, kind) =>
  html("tr", {}, html("th", { scope: "row" }, title), html("td", { class: kind }, text));

const ledger = (name, seat, { start, changes, result }) =>
  html(
    "table",
    { class: "ledger" },
    html("caption", {}, playerName(name, seat)),
    html(
      "tbody",
      {},
      line("Start", `${points(start)}%`),
      Object.entries(changes).map(([title, size]) => line(capital(title), signedPoints(size), tone(size))),
      line("Result", `${points(result)}%`),
    ),
  );

export const totals = (game) =>
  html(
    "section",
    { class: "card totals" },
    html("h2", {}, "Luck and skill"),
    html(
      "div",
      { class: "ledgers", "--count": game.players.length },
      game.players.map(({ name }, seat) => ledger(name, seat, game.ledgers[seat])),
    ),
    html(
      "p",
      { class: "muted footnote" },
      "How each win probability went from the start to the result, in percentage points. ",
      "Own rolls is the sum of the player's Luck in the list of moves, and own errors is minus the sum of their Cost. ",
      "others' ties" in game.ledgers[0].changes &&
        "Others' ties is what it brought that another player chose between moves that were equally good for them. ",
      "judge's error" in game.ledgers[0].changes &&
        "The judge's error is what remains, because the estimates for successive positions do not quite agree. ",
      game.source === "critic"
        ? "All these are estimates by the pretrained critic."
        : !game.exact && `Moves marked ≈ are estimates. ${WHY_AN_ESTIMATE[game.source]}.`,
    ),
  );
