"""A game's review, printed."""

from shapes_app.ledger import hundredths, ledgers
from shapes_app.output import show
from shapes_env.base.display import Table
from shapes_env.records.record import Record
from shapes_env.records.review import ERRORS, Review, ReviewedMove
from shapes_env.rendering.text import rules_text


def show_review(record: Record, review: Review) -> None:
    names = record.labels
    width = len(str(len(review.moves)))
    moves = []
    for move in review.moves:
        estimate = "~" if review.source != "critic" and not move.exact else ""
        moves.append(
            [
                f"{move.turn:>{width}} {names[move.seat]} {move.text}",
                _cost(move),
                "" if move.luck is None else _change(hundredths(move.luck)),
                f"{estimate}{100 * move.chances[move.seat]:.1f}",
                _verdict(move),
            ]
        )
    errors = [[player.name, *(str(player.verdicts[word]) for word in ERRORS)] for player in review.players]
    show(
        f"{', '.join(names)}: {rules_text(record.rules)}. {record.ending}\n"
        "Cost and luck are changes in the mover's win probability, in percentage points.\n"
        f"{_source(review)}",
        Table("The moves.", ["turn", "cost", "luck", "win %", "verdict"], moves),
        _totals(review),
        Table("The number of errors.", ["player", *ERRORS], errors),
    )


def _source(review: Review) -> str:
    if review.source == "critic":
        return "They are estimates by the pretrained critic."
    if review.exact:
        return "They are exact." if review.source == "solution" else "They are exact if all play on as optimal does."
    causes = "a hand is too large for it" + ", or it did not settle there" * (review.source == "equilibrium")
    return f"They come from the {review.source}. In rows marked ~ they are estimates, since {causes}."


def _totals(review: Review) -> Table:
    accounts = ledgers(review)
    return Table(
        "The totals. Each column adds up from the start to the result.",
        ["", *(player.name for player in review.players)],
        [
            ["start", *(f"{each.start / 100:.2f}%" for each in accounts)],
            *([title, *(_change(each.changes[title]) for each in accounts)] for title in accounts[0].changes),
            ["result", *(f"{each.result / 100:.2f}%" for each in accounts)],
        ],
    )


def _change(size: int) -> str:
    return f"{size / 100:+.2f}" if size else "0.00"


def _cost(move: ReviewedMove) -> str:
    if size := hundredths(move.cost):
        return f"{size / 100:.2f}"
    return "<0.01" if move.cost else ""


def _verdict(move: ReviewedMove) -> str:
    if move.verdict == "forced":
        return ""
    return move.verdict + (f" (best: {move.best_text})" if move.cost else "")
