// A game's review: luck told apart from skill, and every move graded. The address holds the move on show.

import { chanceChart, isError } from "./chart.js";
import { button, grid, html, show } from "./dom.js";
import { explorerLink } from "./explorer_address.js";
import { hundredths, points, signedPoints, tone } from "./figures.js";
import { onKeys } from "./gestures.js";
import { announce, complain, waiting } from "./messages.js";
import { board, playerName, sourceTag } from "./pieces.js";
import { deleteButton, downloadButton, listed, openButton, unsavedNote } from "./records.js";
import { followRules } from "./rulebook.js";
import { ask } from "./server.js";
import { totals } from "./totals.js";

const STEPS = { arrowleft: -1, arrowright: 1 };

export async function review(main, { id, query, signal, fail }) {
  const { rules, unsaved } = await ask(`games/${id}`, { signal });
  followRules(() => rules);
  const onWait = (text) => main.textContent === text || show(main, html("div", { class: "card" }, waiting(text)));
  const game = await ask(`games/${id}/review`, { signal, onWait });
  const chart = chanceChart(game, choose);
  const moment = html("div", { class: "moment" });
  const rows = game.moves.map((move, index) => moveRow(game, move, () => stepTo(index)));
  const list = html(
    "div",
    { class: "move-list", tabindex: 0, role: "group", "aria-label": "The moves" },
    grid(["Turn", "Move", "Luck", "Cost"], rows),
  );
  let chosen;

  /** Show the position before this move, or after the last one. */
  function choose(wanted) {
    const index = Math.max(0, Math.min(wanted, game.moves.length));
    if (index === chosen) return;
    rows[chosen]?.removeAttribute("aria-current");
    chosen = index;
    rows[chosen]?.setAttribute("aria-current", "true");
    list.scrollTop = (rows[chosen]?.offsetTop ?? list.scrollHeight) - list.clientHeight / 2;
    chart.point(chosen);
    show(moment, stepper(game, chosen, stepTo), boards(game, chosen));
    announce(moment.querySelector(".comment").textContent);
    history.replaceState(null, "", `#/review/${id}?move=${chosen + 1}`);
  }

  function stepTo(index) {
    choose(index);
    moment.scrollIntoView({ block: "nearest" });
  }

  show(
    main,
    html(
      "div",
      { class: "review" },
      html(
        "section",
        { class: "card overview" },
        html("div", { class: "heading" }, html("h1", {}, game.ending), sourceTag(game)),
        html("p", { class: "muted footnote" }, game.summary),
        chart.element,
      ),
      moment,
      html(
        "section",
        { class: "card moves" },
        html(
          "div",
          { class: "files" },
          !game.over && html("a", { class: "button primary", href: `#/game/${id}` }, "Play on"),
          downloadButton({ id, signal }),
          deleteButton({ id, signal }, listed(game.players.map(({ name }) => name))),
          openButton({ signal, fail }),
        ),
        unsavedNote(unsaved),
        list,
        html(
          "p",
          { class: "muted footnote" },
          "Luck and cost are changes in the mover's win probability, in percentage points.",
        ),
      ),
      totals(game),
    ),
  );
  choose(firstToShow(game, query.get("move")));
  onKeys(signal, (key) => key in STEPS && stepTo(chosen + STEPS[key]));
}

/** The move in the address, which counts from 1, or else the costliest. */
function firstToShow(game, asked) {
  if (/^[1-9]\d*$/.test(asked) && Number(asked) <= game.moves.length + 1) return Number(asked) - 1;
  if (asked !== null) complain(new Error(`This game has no move "${asked.slice(0, 20)}". The costliest is on show.`));
  const costs = game.moves.map((move) => move.cost);
  return costs.indexOf(Math.max(...costs));
}

const verdict = (word) => html("span", { class: `verdict ${word}` }, word);

const mover = (game, move) => playerName(game.players[move.seat].name, move.seat);

function moveRow(game, move, onclick) {
  const [luck, cost] = [move.luck, move.cost].map(hundredths);
  return html(
    "tr",
    { onclick },
    html("td", { class: "muted" }, game.source !== "critic" && !move.exact && "≈", move.turn),
    html("td", {}, mover(game, move), ` ${move.text} `, move.cost > 0 && verdict(move.verdict)),
    html("td", { class: tone(luck) }, move.luck !== null && signedPoints(luck)),
    html("td", {}, move.cost > 0 && (cost ? points(cost) : "<0.01")),
  );
}

function stepper(game, index, stepTo) {
  const { hands, to_move: seat } = game.positions[index];
  const move = game.moves[index];
  const step = (id, label, text, target) => {
    const enabled = target in game.positions && target !== index;
    return button({ id, "aria-label": label, "data-repeats": true, enabled, onclick: () => stepTo(target) }, text);
  };
  const laterError = game.moves.findIndex((each, place) => place > index && isError(each));
  const link = move && hands.length === 2 && explorerLink(game.rules, hands[seat], hands[1 - seat], game.agents[seat]);
  return html(
    "div",
    { class: "card stepper" },
    html(
      "div",
      { class: "heading" },
      html("h2", {}, move ? `Turn ${move.turn}` : "The end"),
      html(
        "div",
        { class: "steps" },
        step("earlier", "Earlier move", "←", index - 1),
        step("later", "Later move", "→", index + 1),
        step("next-error", null, "Next error", laterError >= 0 ? laterError : game.moves.findIndex(isError)),
      ),
    ),
    html("p", { class: "comment" }, move ? comment(game, move) : game.ending),
    html(
      "p",
      { class: "muted footnote" },
      move ? "Position before the move. " : "Position after the last move.",
      link && html("a", { id: "to-explorer", href: link }, "Open in the explorer"),
    ),
  );
}

function comment(game, move) {
  const cost = hundredths(move.cost);
  const size = cost ? `${move.exact ? "" : "about "}${points(cost)}` : "less than 0.01";
  return [
    mover(game, move),
    ` ${move.text}. `,
    verdict(move.verdict),
    move.cost > 0 && ` Best: ${move.best_text}, by ${size} percentage points of win probability.`,
  ];
}

function boards(game, index) {
  const { hands, to_move: toMove } = game.positions[index];
  const marked = index < game.moves.length ? toMove : game.winner;
  return html(
    "div",
    { class: "seats", "data-count": hands.length },
    hands.map((hand, seat) =>
      board({
        name: game.players[seat].name,
        seat,
        hand,
        rules: game.rules,
        marked: seat === marked,
        badge: game.chance_texts[index][seat],
      }),
    ),
  );
}
