// Cards, dice and boards.

import { html, times } from "./dom.js";

export const SHAPES = ["circle", "triangle", "square", "octagon"];
export const [CIRCLE, TRIANGLE, SQUARE, OCTAGON] = SHAPES.keys();

const PIPS = [[], [4], [2, 6], [2, 4, 6], [0, 2, 6, 8], [0, 2, 4, 6, 8], [0, 2, 3, 5, 6, 8]];
const MOST_CARDS_SHOWN = 18;

export const shape = (kind, extra = "") => html("i", { class: `shape ${SHAPES[kind]} ${extra}` });

export const seatColour = (seat) => ({ "--seat": `var(--seat-${seat})` });

/** Seats are shown from 1. The number is also the key that sends a gift there. */
export const seatNumber = (seat) => html("span", { class: "seat-number", ...seatColour(seat) }, seat + 1);

export const playerName = (name, seat) => html("bdi", { class: "name", ...seatColour(seat) }, name);

export const isDouble = (dice) => dice.length > 0 && dice[0] === dice[1];

export const WHY_AN_ESTIMATE = {
  critic: "By the pretrained critic",
  solution: "A hand is too large for the solution",
  equilibrium: "A hand is too large for the equilibrium, or it did not settle there",
};

export const sourceTag = ({ exact, source }) =>
  html(
    "span",
    { class: "tag", title: exact ? "If all play as optimal does from here on" : WHY_AN_ESTIMATE[source] },
    exact ? "exact" : "estimate",
  );

export const die = (face, extra = "") =>
  html(
    "span",
    { class: `die ${extra}`, role: "img", "aria-label": face || "no die" },
    times(9, (place) => html("i", { class: PIPS[face].includes(place) && "pip" })),
  );

/** One player's board and cards. Those that `before` lacked are shown arriving. */
export function board({ name, seat, hand, rules: { goal, prices }, before = hand, marked = false, badge = "" }) {
  const card = (kind, index) => shape(kind, index >= before[kind] ? "new" : "");
  const counted = (kind) => ({ role: "img", "aria-label": `${SHAPES[kind]}s: ${hand[kind]}` });
  const pile = (kind) => {
    const shown = Math.min(hand[kind], MOST_CARDS_SHOWN);
    const endsSet = (index) => kind !== OCTAGON && (index + 1) % prices[kind] === 0;
    const cards = times(shown, (index) => html("span", { class: endsSet(index) && "ends-set" }, card(kind, index)));
    return html(
      "div",
      { class: `pile ${hand[kind] < before[kind] ? "shrunk" : ""}`, ...counted(kind) },
      html("b", {}, hand[kind]),
      html("div", { class: "cards" }, shown ? cards : html("span", {}, shape(kind, "absent"))),
    );
  };
  return html(
    "section",
    { class: `seat card ${marked ? "marked" : ""}`, ...seatColour(seat) },
    html(
      "div",
      { class: "holdings" },
      html("h3", {}, seatNumber(seat), html("bdi", { title: name }, name), html("span", { class: "badge" }, badge)),
      html(
        "div",
        { class: "places", "--across": Math.max(2, Math.ceil(Math.sqrt(goal))), "--goal": goal, ...counted(SQUARE) },
        times(goal, (index) => html("span", {}, index < hand[SQUARE] && card(SQUARE, index))),
      ),
      html("b", { class: "tally", "aria-hidden": "true" }, `${hand[SQUARE]}/${goal}`),
      html("div", { class: "piles" }, [CIRCLE, TRIANGLE, OCTAGON].map(pile)),
    ),
  );
}
