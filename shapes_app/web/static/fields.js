// Form fields that the new game and the explorer share.

import { html } from "./dom.js";

export const field = (label, control) => html("label", { class: "field" }, html("span", {}, label), control);

/** `choices` are pairs of a value and its text. */
export const select = (attributes, choices, chosen) =>
  html(
    "select",
    attributes,
    choices.map(([value, text]) => html("option", { value: String(value), selected: value === chosen }, text)),
  );

/** Fields for the rule options. `read()` gives their present values. */
export function ruleFields(rules, limits, withGifts) {
  const goal = html("input", { type: "number", min: 1, max: limits.goal, value: rules.goal, required: true });
  const gift = select(
    {},
    [
      ["choose", "the giver's choice"],
      ["next", "the next seat"],
      ["random", "a random player"],
    ],
    rules.gift,
  );
  const shortfall = select(
    {},
    [
      ["spill", "takes card for card"],
      ["whole", "takes one shape only"],
    ],
    rules.shortfall,
  );
  const octagon = select(
    {},
    [
      [false, "stays"],
      [true, "is spent"],
    ],
    rules.octagon_spent,
  );
  return {
    element: html(
      "div",
      { class: "fields" },
      field("Squares to win", goal),
      withGifts && field("A gift goes to", gift),
      field("A 6-6 with too few squares", shortfall),
      field("After a 6-6 an octagon", octagon),
    ),
    read: () => ({
      goal: Number(goal.value),
      gift: gift.value,
      shortfall: shortfall.value,
      octagon_spent: octagon.value === "true",
    }),
  };
}
