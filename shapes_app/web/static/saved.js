// The start page's list of the games that the server has saved.

import { button, html, show } from "./dom.js";
import { shape, SQUARE } from "./pieces.js";
import { deleteButton, downloadButton, listed, openButton } from "./records.js";
import { ask } from "./server.js";

const TIME = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

/** The list fills in by itself, so that the rest of the page does not wait for it. */
export function savedGames({ signal, fail }) {
  const list = html("div", { class: "game-list" });

  const turnTo = (page) => ask(`games?page=${page}`, { signal }).then(draw).catch(fail);

  function draw({ games, total, page, pages }) {
    const step = (id, text, target) =>
      button(
        { id, "data-repeats": true, enabled: 1 <= target && target <= pages, onclick: () => turnTo(target) },
        text,
      );
    const rows = games.map((game) => row(game, signal, () => turnTo(page)));
    show(
      list,
      pages > 1 &&
        html(
          "div",
          { class: "heading" },
          step("newer", "Newer", page - 1),
          html("span", { class: "muted footnote" }, `${total} games, page ${page} of ${pages}`),
          step("older", "Older", page + 1),
        ),
      total ? html("ul", {}, rows) : html("p", { class: "muted" }, "None yet. Each game is saved after every move."),
    );
  }

  turnTo(1);
  const heading = html("div", { class: "heading" }, html("h2", {}, "Saved games"), openButton({ signal, fail }));
  return html("section", { class: "card saved" }, heading, list);
}

const score = (name, squares) =>
  html(
    "span",
    { role: "img", "aria-label": `${name}, squares: ${squares}` },
    html("bdi", {}, name),
    shape(SQUARE),
    html("b", {}, squares),
  );

function row(game, signal, onDeleted) {
  const id = encodeURIComponent(game.id);
  const small = (text) => html("p", { class: "muted footnote" }, text);
  const files = (...controls) => html("div", { class: "files" }, controls);
  if (game.damage) {
    const remove = deleteButton({ id, signal }, `${game.id}.json`, onDeleted);
    return html("li", {}, html("b", {}, "A file that does not open"), small(game.damage), files(remove));
  }
  const scores = game.players.map((name, seat) => score(name, game.squares[seat]));
  const time = game.saved_at === null ? "Not saved yet" : TIME.format(1000 * game.saved_at);
  const progress = `${time}, ${game.at} ${game.at === 1 ? "move" : "moves"}.`;
  const [view, label, style] = game.over ? ["review", "Review", "button"] : ["game", "Continue", "button primary"];
  return html(
    "li",
    {},
    html("div", { class: "scores" }, scores),
    small(`${progress} ${game.status}`),
    small(game.summary),
    files(
      html("a", { class: style, href: `#/${view}/${id}` }, label),
      downloadButton({ id, signal }),
      deleteButton({ id, signal }, [listed(game.players), `. ${progress}`], onDeleted),
    ),
  );
}
