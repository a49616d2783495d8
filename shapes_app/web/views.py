"""What the page is told, as JSON."""

import math
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from shapes_app.ledger import ledgers, parts_of
from shapes_app.web.judging import JudgeStatus
from shapes_app.web.lobby import HostedGame, Lobby, Roster
from shapes_env.base.errors import InputError
from shapes_env.game.encoding import action_mask, observe
from shapes_env.game.policies import Policy, ask, probabilities, untrained_note
from shapes_env.records.record import PERSON, Record
from shapes_env.records.review import Judge, review_game
from shapes_env.rendering.rulebook import summary
from shapes_env.rendering.text import choice_text, deed_text, printable, rules_text, seat_names, status_text
from shapes_env.rule_options import OPTIONS, Rules
from shapes_env.rules import GIVE, SQUARE, Position, legal_actions

View = dict[str, Any]

GAMES_ON_A_PAGE = 6
_LONGEST_ERROR = 400


def error_text(error: Exception) -> str:
    if isinstance(error, OSError):
        return printable(f"{error.filename}: {error.strerror}." if error.strerror else str(error), _LONGEST_ERROR)
    return printable(str(error), _LONGEST_ERROR)


def games_view(lobby: Lobby, page: int) -> View:
    """One page of the saved games, or the last if there are fewer. Only their files are read."""
    ids = lobby.ids()
    pages = max(1, math.ceil(len(ids) / GAMES_ON_A_PAGE))
    page = min(page, pages)
    games = [_listed(lobby, id) for id in ids[(page - 1) * GAMES_ON_A_PAGE : page * GAMES_ON_A_PAGE]]
    return {"games": games, "total": len(ids), "page": page, "pages": pages}


def _listed(lobby: Lobby, id: str) -> View:
    try:
        record, saved_at = lobby.glance(id)
    except (InputError, OSError) as error:
        return {"id": id, "damage": error_text(error)}
    return {
        "id": id,
        "saved_at": saved_at,
        "players": record.labels,
        "squares": [hand[SQUARE] for hand in record.position.hands],
        "at": len(record.moves),
        "over": record.over,
        "status": record.ending if record.over else status_text(record.rules, record.position, record.labels),
        "summary": summary(record.rules),
    }


def form_view() -> list[View]:
    """An input field for each rule option. The seats give the number of players."""
    fields = {name: option for name, option in OPTIONS.items() if name != "num_players"}
    return [{"name": name, "label": option.label, **option.kind.form()} for name, option in fields.items()]


def agents_view(roster: Roster, rules: Rules) -> list[View]:
    """For each agent, the `obstacle` that keeps it from these rules, and a `note` if it was not trained for them."""
    agents = []
    for name in roster.names:
        try:
            obstacle, note = None, _untrained_note(name, roster.policy(name, rules), rules)
        except InputError as error:
            obstacle, note = str(error), None
        agents.append({"name": name, "obstacle": obstacle, "note": note})
    return agents


def agent_notes(rules: Rules, names: Sequence[str | None], policies: Sequence[Policy | None]) -> list[str]:
    notes = (_untrained_note(name, policy, rules) for name, policy in zip(names, policies, strict=True))
    return list(dict.fromkeys(filter(None, notes)))


def _untrained_note(name: str | None, policy: Policy | None, rules: Rules) -> str | None:
    """The loader's own note spells rules as a config does, and the page has them in words already."""
    if policy is None or untrained_note(policy, rules) is None:
        return None
    return f"{name} was not trained for these rules, so it may play badly."


def game_view(hosted: HostedGame, status: JudgeStatus) -> View:
    record, over, judge = hosted.game.record, hosted.game.over, status.judge
    rules, position, names = record.rules, record.position, record.labels
    person_to_move = not over and record.agents[position.to_move] == PERSON
    obstacle = _vacancy(record) if hosted.is_vacant else status.obstacle_to(hosted.mover)
    wins = judge and judge.win_probabilities([position])[0].tolist()
    exact = judge and bool(judge.is_exact([position])[0])
    return {
        "id": hosted.id,
        "at": len(record.moves),
        "rules": rules.as_dict(),
        "title": rules_text(rules),
        "summary": summary(rules),
        "notes": agent_notes(rules, hosted.agents, hosted.policies),
        "unsaved": hosted.game.problem and printable(hosted.game.problem, _LONGEST_ERROR),
        "seats": [
            {"name": name, "person": agent == PERSON, "hand": hand}
            for name, agent, hand in zip(names, record.agents, position.hands, strict=True)
        ],
        "to_move": position.to_move,
        "gift": position.gift,
        "over": over,
        "winner": record.winner,
        "status": record.ending if over else obstacle or status_text(rules, position, names),
        "choices": _choices(rules, position, names) if person_to_move else [],
        "vacant": hosted.is_vacant,
        "agent_ready": not (over or person_to_move or obstacle),
        "chances": wins,
        "chance_texts": _chance_texts(wins, bool(exact)) if wins else None,
        "exact": exact,
        "source": judge and judge.source,
        "failure": status.failure,
        "waiting": status.waiting,
        "log": _log(hosted, judge),
    }


def _vacancy(record: Record) -> str:
    seat = record.position.to_move
    if record.agents[seat] is None:
        return f"Who plays on for {record.labels[seat]}? The record does not say."
    return f"Who plays on for {record.labels[seat]}? The server cannot seat that agent by itself."


def _chance_texts(wins: Sequence[float], exact: bool) -> list[str]:
    """Percentages that add up to 100. Estimates get no decimals."""
    if exact:
        return [f"{tenths / 10:.1f}%" for tenths in parts_of(1000, wins)]
    is_decided = max(wins) == 1
    return [f"{'' if is_decided else '≈'}{percent}%" for percent in parts_of(100, wins)]


def _choices(rules: Rules, position: Position, names: list[str]) -> list[View]:
    return [
        {
            "action": action,
            "text": choice_text(position, action, names),
            "receiver": (position.to_move + action - GIVE) % rules.num_players if action > GIVE else None,
        }
        for action in legal_actions(rules, position)
    ]


def _log(hosted: HostedGame, judge: Judge | None) -> list[View]:
    """All moves, oldest first. Each is judged once, since the page asks every second."""
    if judge is None:
        return _log_lines(hosted.game.record, 0, None)
    hosted.log += _log_lines(hosted.game.record, len(hosted.log), judge)
    return hosted.log


def _log_lines(record: Record, first: int, judge: Judge | None) -> list[View]:
    recent, names = replace(record, moves=record.moves[first:]), record.labels
    if not recent.moves:
        return []
    reviewed = review_game(recent, judge).moves if judge else [None] * len(recent.moves)
    return [
        {
            "turn": turn,
            "seat": move.before.to_move,
            "text": deed_text(record.rules, move, after, names),
            "dice": move.throw.dice if move.throw else [],
            "luck": judged and judged.luck,
            "exact": judged and judged.exact,
        }
        for move, after, turn, judged in zip(
            recent.moves, recent.positions[1:], record.turns[first:], reviewed, strict=True
        )
    ]


def values_view(rules: Rules, position: Position, names: list[str], judge: Judge) -> View:
    """The mover's win probability after each legal move, and the cost that a review would give that move."""
    wins = judge.action_win_probabilities([position])[0, :, position.to_move]
    best = int(judge.best_actions([position])[0])
    costs = np.maximum(wins[best] - wins, 0)
    choices = [
        each | {"chance": float(wins[each["action"]]), "cost": float(costs[each["action"]])}
        for each in _choices(rules, position, names)
    ]
    exact = bool(judge.actions_are_exact([position])[0])
    return {"exact": exact, "source": judge.source, "best": best, "choices": choices}


def explorer_view(rules: Rules, position: Position, agent: Policy | None, judge: Judge) -> View:
    """`values_view`, with how often the agent plays each move."""
    view = values_view(rules, position, seat_names(rules), judge)
    if agent is None:
        return view
    answer = ask(agent, rules, *(part(rules, position, 0)[np.newaxis] for part in (observe, action_mask)))
    shares = probabilities(answer, rules)[0]
    return view | {"choices": [each | {"share": float(shares[each["action"]])} for each in view["choices"]]}


def review_view(hosted: HostedGame, judge: Judge) -> View:
    record = hosted.record_now()
    review = review_game(record, judge)
    return asdict(review) | {
        "rules": record.rules.as_dict(),
        "title": rules_text(record.rules),
        "summary": summary(record.rules),
        "over": record.over,
        "ending": record.ending if record.over else "The game is not over yet.",
        "agents": hosted.agents,
        "chances": review.chances,
        "chance_texts": list(map(_chance_texts, review.chances, review.exact_positions)),
        "ledgers": [asdict(ledger) for ledger in ledgers(review)],
        "positions": [position._asdict() for position in record.positions],
    }
