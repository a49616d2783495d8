// Choosing who sits in each seat.

import { button, html, show } from "./dom.js";
import { select } from "./fields.js";
import { prose } from "./messages.js";
import { seatNumber } from "./pieces.js";

const PERSON = "";
const ABOUT = new Map([
  ["pretrained", "Trained by PPO for 2 to 6 players, any goal and any gift rule."],
  ["optimal", "Perfect play for two. An equilibrium for three, at a small goal."],
  ["lookahead", "Looks one move ahead."],
  ["heuristic", "A few rules of thumb."],
  ["trader", "Exchanges triangles when it can."],
  ["greedy", "Exchanges triangles and circles."],
  ["hoarder", "Saves triangles for the finish."],
  ["roller", "Always rolls."],
  ["random", "Plays any legal move."],
]);

export const playerChoices = (agents) => [[PERSON, "a person"], ...agents.map((agent) => [agent, agent])];

/** Edits `seats` in place, and calls `onChange` after each edit. `annotate` takes the answer of /api/agents. */
export function seatList(seats, agents, mostSeats, onChange) {
  const element = html("div", { class: "seat-list" });
  let fits = new Map();

  function edit(apply) {
    apply();
    draw();
    onChange();
  }

  function remove(index) {
    edit(() => seats.splice(index, 1));
    document.getElementById(`remove-${Math.min(index, seats.length - 1)}`).focus();
  }

  const nameField = (seat, index) =>
    html("input", {
      id: `name-${index}`,
      "aria-label": `Name in seat ${index + 1}`,
      placeholder: "Name",
      dir: "auto",
      maxlength: 28,
      value: seat.name,
      oninput: (event) => (seat.name = event.target.value),
      onchange: onChange,
    });

  const detail = (seat, index) =>
    seat.agent === null
      ? nameField(seat, index)
      : html("span", { class: "muted about" }, ABOUT.get(seat.agent) ?? "Named on the command line.");

  /** The menu itself stays, since a new one would forget the letters that were typed into it so far. */
  function choose(menu, seat, index) {
    seat.agent = menu.value || null;
    menu.nextElementSibling.replaceWith(detail(seat, index));
    showFits();
    onChange();
  }

  const row = (seat, index) =>
    html(
      "div",
      { class: "seat-row" },
      seatNumber(index),
      select(
        {
          id: `seat-${index}`,
          "aria-label": `Seat ${index + 1}`,
          "aria-describedby": `fit-${index}`,
          onchange: (event) => choose(event.target, seat, index),
        },
        playerChoices(agents),
        seat.agent ?? PERSON,
      ),
      detail(seat, index),
      button(
        {
          id: `remove-${index}`,
          class: "remove",
          "aria-label": `Remove seat ${index + 1}`,
          enabled: seats.length > 2,
          onclick: () => remove(index),
        },
        "×",
      ),
      html("p", { id: `fit-${index}`, class: "note" }),
    );

  function draw() {
    const add = () => edit(() => seats.push({ agent: "pretrained", name: "" }));
    show(
      element,
      seats.map(row),
      button({ id: "add-seat", enabled: seats.length < mostSeats, onclick: add }, "Add a seat"),
    );
    showFits();
  }

  /** In place, since the answer may come while a menu is open or a name is being typed. */
  function showFits() {
    element.querySelectorAll(".seat-row").forEach((line, index) => {
      for (const option of line.querySelectorAll("option")) option.disabled = Boolean(fits.get(option.value)?.obstacle);
      const { obstacle, note } = fits.get(seats[index].agent) ?? {};
      const isFirstOfItsKind = seats.findIndex(({ agent }) => agent === seats[index].agent) === index;
      const remark = line.querySelector(".note");
      remark.classList.toggle("obstacle", Boolean(obstacle));
      show(remark, prose(obstacle || (isFirstOfItsKind && note) || ""));
    });
  }

  function annotate(answers) {
    fits = new Map(answers.map((answer) => [answer.name, answer]));
    showFits();
  }

  draw();
  return { element, annotate };
}
