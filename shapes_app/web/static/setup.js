// The start page: the seats and the rules of a new game, and the saved ones.

import { html, show } from "./dom.js";
import { ruleFields } from "./fields.js";
import { complain } from "./messages.js";
import { followRules } from "./rulebook.js";
import { savedGames } from "./saved.js";
import { seatList } from "./seats.js";
import { ask } from "./server.js";

export async function setup(main, { signal, fail }) {
  const { agents, rules: standard, limits, form } = await ask("options", { signal });
  const last = JSON.parse(sessionStorage.getItem("setup"));
  const isOnOffer = last?.seats.every((seat) => seat.agent === null || agents.includes(seat.agent));
  const seats = isOnOffer ? last.seats : [null, agents[0]].map((agent) => ({ agent, name: "" }));
  const options = ruleFields(form, { ...standard, ...last?.rules }, standard);
  const list = seatList(seats, agents, limits.players, onChange);
  const rules = () => ({ ...options.read(), num_players: seats.length });
  let question = new AbortController();
  let starting = false;

  function onChange() {
    complain(null); // it was about the choices as they were
    checkChoices();
  }

  /** Keep the choices for a reload, and ask which agents can play under them. */
  function checkChoices() {
    question.abort();
    if (options.invalid()) return;
    sessionStorage.setItem("setup", JSON.stringify({ seats, rules: options.read() }));
    const own = AbortSignal.any([signal, (question = new AbortController()).signal]);
    ask("agents", { body: { rules: rules() }, signal: own })
      .then((answer) => list.annotate(answer.agents))
      .catch((error) => own.aborted || fail(error));
  }

  async function start(event) {
    event.preventDefault();
    if (starting) return;
    starting = true;
    try {
      const game = await ask("games", { body: { seats, rules: options.read() }, signal });
      location.hash = `#/game/${game.id}`;
    } catch (error) {
      starting = false;
      fail(error);
    }
  }

  followRules(rules);
  options.element.addEventListener("input", onChange);
  show(
    main,
    html(
      "div",
      { class: "start" },
      html(
        "form",
        { class: "card setup", onsubmit: start },
        html("h1", {}, "A race with two dice"),
        html(
          "p",
          { class: "muted" },
          "Roll for cards, exchange them, and fill your board with squares first. ",
          "Then see what was luck, and what was skill.",
        ),
        html("h2", {}, "Seats, in playing order"),
        list.element,
        options.element,
        html("button", { class: "button primary" }, "Start the game"),
      ),
      savedGames({ signal, fail }),
    ),
  );
  checkChoices();
}
