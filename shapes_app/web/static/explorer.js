// Any two hands, with the best move beside an agent's choice.

import { button, capital, grid, html, show } from "./dom.js";
import { explorerLink, readAddress } from "./explorer_address.js";
import { field, ruleFields, select } from "./fields.js";
import { hundredths, percent, points } from "./figures.js";
import { announce, notes, prose, waiting } from "./messages.js";
import { board, shape, SHAPES, sourceTag, SQUARE } from "./pieces.js";
import { followRules } from "./rulebook.js";
import { ask } from "./server.js";

const SIDES = ["To move", "The other"];
const NO_AGENT = "";

export async function explorer(main, { query, signal, fail }) {
  const offer = await ask("options", { signal });
  const asked = readAddress(query, offer);
  const options = ruleFields(
    offer.form.filter(({ name }) => name !== "gift"),
    asked.rules,
    offer.rules,
  );
  // An agent that is not on offer stays in the menu, and the server says why it cannot play.
  const names = new Set([...offer.agents, asked.agent, NO_AGENT]);
  const agent = select(
    { id: "agent", onchange: () => evaluate() },
    [...names].map((name) => [name, name || "none"]),
    asked.agent,
  );
  const inputs = asked.hands.map((hand, side) =>
    hand.map((count, kind) => countField(side, kind, count, offer.limits)),
  );
  const boards = SIDES.map(() => html("div"));
  const answer = html("section", { class: "card answer" });
  let rules;
  let question = new AbortController();

  /** Rules wait for Enter or the button Apply, since each new set of them starts a solve. */
  function applyRules(remarks = []) {
    rules = options.read();
    markPending(false);
    inputs.forEach(({ [SQUARE]: squares }, side) => {
      squares.max = rules.goal - 1;
      if (!squares.validity.rangeOverflow) return;
      remarks.push(
        `${SIDES[side]}: squares went from ${squares.value} to ${squares.max}, since ${rules.goal} would have won.`,
      );
      squares.value = squares.max;
    });
    evaluate(remarks);
  }

  async function evaluate(remarks = []) {
    question.abort();
    const own = AbortSignal.any([signal, (question = new AbortController()).signal]);
    const reply = (...content) => {
      answer.ariaBusy = "false";
      show(answer, content, notes(remarks));
      announce([answer.querySelector("h1, p").textContent, ...remarks].join(" "));
    };
    const wrong = inputs.flat().find((input) => !input.validity.valid);
    if (wrong) return reply(html("p", {}, `${wrong.ariaLabel} must be a whole number from 0 to ${wrong.max}.`));

    const [me, other] = inputs.map((hand) => hand.map((input) => Number(input.value)));
    [me, other].forEach((hand, seat) =>
      show(boards[seat], board({ name: SIDES[seat], seat, hand, rules, marked: !seat })),
    );
    history.replaceState(null, "", explorerLink(rules, me, other, agent.value));
    answer.ariaBusy = "true";
    const onWait = (text) => answer.querySelector(".waiting")?.textContent === text || reply(waiting(text));
    const explore = (name) => ask("explore", { body: { rules, me, other, agent: name }, signal: own, onWait });
    try {
      const values = await explore(agent.value || null).catch((error) => {
        if (!error.status || !agent.value) throw error;
        return explore(null).then((alone) => ({ ...alone, notes: [error.message, ...alone.notes] }));
      });
      remarks.push(...values.notes);
      reply(verdicts(values, agent.value));
    } catch (error) {
      if (own.aborted) return;
      reply(html("p", {}, prose(error.status ? error.message : "There is no answer without the server.")));
      if (!error.status) fail(error);
    }
  }

  const onApply = () => (options.invalid() ? options.invalid().reportValidity() : applyRules());
  const apply = button({ id: "apply", class: "apply primary", onclick: onApply }, "Apply the rules");
  const pending = html("p", { class: "note" }, "The answer is still for the rules as they were.");

  function markPending(isPending) {
    apply.ariaDisabled = String(!isPending);
    pending.hidden = !isPending;
  }

  options.element.addEventListener("input", () => markPending(true));
  options.element.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && event.target.matches("input, select")) onApply();
  });
  const sides = inputs.map((hand, side) =>
    html(
      "div",
      { class: "side" },
      boards[side],
      html(
        "div",
        { class: "card counters", oninput: () => evaluate() },
        hand.map((input, kind) => counter(input, kind, evaluate)),
      ),
    ),
  );
  const settings = html(
    "section",
    { class: "card settings" },
    field("Agent to compare", agent),
    options.element,
    pending,
    apply,
  );
  followRules(() => rules);
  show(main, html("div", { class: "explorer" }, sides, answer, settings));
  applyRules(asked.remarks);
}

const countField = (side, kind, value, limits) =>
  html("input", {
    id: `count-${side}-${kind}`,
    type: "number",
    min: 0,
    max: limits.count,
    value,
    required: true,
    "aria-label": `${SIDES[side]}: ${SHAPES[kind]}s`,
  });

function counter(input, kind, onStep) {
  const nudge = (text, word, by) => {
    const onclick = () => {
      input.stepUp(by);
      onStep();
    };
    return button({ tabindex: -1, "data-repeats": true, "aria-label": `${word} (${input.ariaLabel})`, onclick }, text);
  };
  return html("div", { class: "counter" }, shape(kind), nudge("−", "Fewer", -1), input, nudge("+", "More", 1));
}

function verdicts({ exact, source, best, choices }, agent) {
  const top = choices.find((choice) => choice.action === best);
  const costOf = (choice) => hundredths(choice.cost);
  const hasAgent = "share" in top;
  const agentsCost = hundredths(choices.reduce((sum, { share, cost }) => sum + share * cost, 0));
  const played = ({ share }) => share > 0 && html("span", { class: "tag" }, share === 1 ? "plays" : percent(share, 0));
  const row = (choice) =>
    html(
      "tr",
      { class: choice === top && "best" },
      html("td", {}, capital(choice.text)),
      html("td", {}, `${exact ? "" : "≈"}${points(hundredths(choice.chance))}%`),
      html("td", {}, choice === top ? html("span", { class: "verdict best" }, "best") : points(costOf(choice))),
      hasAgent && html("td", {}, played(choice)),
    );
  const loss = agentsCost ? `gives away ${points(agentsCost)} percentage points` : "gives nothing away";
  return [
    html("div", { class: "heading" }, html("h1", {}, `Best: ${top.text}`), sourceTag({ exact, source })),
    hasAgent && html("p", { class: "muted" }, html("bdi", {}, agent), ` ${loss} here.`),
    grid(["Move", "Win probability", "Cost", ...(hasAgent ? ["Agent"] : [])], choices.map(row)),
    html(
      "p",
      { class: "muted footnote" },
      "A move's cost is the win probability that it gives away, in percentage points.",
      !exact && source !== "critic" && " A hand is too large for the solution, which counts only some of its cards.",
    ),
  ];
}
