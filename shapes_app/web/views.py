"""What the page is told, as JSON."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from shapes_app.ledger import ledgers, parts_of
from shapes_app.web.judging import JudgeStatus
from shapes_app.web.lobby import HostedGame, Roster
from shapes_env.base.errors import InputError
from shapes_env.game.encoding import action_mask, observe
from shapes_env.game.policies import Policy, ask, probabilities, untrained_note
from shapes_env.records.record import Record
from shapes_env.records.review import Judge, review_game
from shapes_env.rendering.rulebook import summary
from shapes_env.rendering.text import choice_text, deed_text, rules_text, seat_names, status_text
from shapes_env.rule_options import OPTIONS, Rules
from shapes_env.rules import GIVE, Position, legal_actions

View = dict[str, Any]

_LOG_LENGTH = 60


def form_view() -> list[View]:
    """An input field for each rule option. The seats give the number of players."""
    fields = {name: option for name, option in OPTIONS.items() if name != "num_players"}
    return [{"name": name, "label": option.label, **option.kind.form()} for name, option in fields.items()]


def agents_view(roster: Roster, rules: Rules) -> list[View]:
    """For each agent, the `obstacle` that keeps it from these rules, and a `note` if it was not trained for them."""
    agents = []
    for name in roster.names:
        try:
            obstacle, note = None, untrained_note(roster.policy(name, rules), rules)
        except InputError as error:
            obstacle, note = str(error), None
        agents.append({"name": name, "obstacle": obstacle, "note": note})
    return agents


def agent_notes(rules: Rules, policies: Sequence[Policy | None]) -> list[str]:
    notes = (untrained_note(policy, rules) for policy in policies if policy is not None)
    return list(dict.fromkeys(filter(None, notes)))


def judge_notes(status: JudgeStatus) -> list[str]:
    if not status.for_other_rules:
        return []
    return ["The win probabilities and best moves come from a critic that was not trained for these rules."]


def game_view(hosted: HostedGame, status: JudgeStatus) -> View:
    record, over, judge = hosted.game.record, hosted.game.over, status.judge
    rules, position, names = record.rules, record.position, record.labels
    person_to_move = not over and hosted.mover is None
    obstacle = status.obstacle_to(hosted.mover)
    wins = judge and judge.win_probabilities([position])[0].tolist()
    exact = judge and bool(judge.is_exact([position])[0])
    return {
        "id": hosted.id,
        "at": len(record.moves),
        "rules": rules.as_dict(),
        "title": rules_text(rules),
        "summary": summary(rules),
        "notes": agent_notes(rules, hosted.policies) + judge_notes(status),
        "seats": [
            {"name": name, "person": policy is None, "hand": hand}
            for name, policy, hand in zip(names, hosted.policies, position.hands, strict=True)
        ],
        "to_move": position.to_move,
        "gift": position.gift,
        "over": over,
        "winner": record.winner,
        "status": record.ending if over else obstacle or status_text(rules, position, names),
        "choices": _choices(rules, position, names) if person_to_move else [],
        "agent_ready": not (over or person_to_move or obstacle),
        "chances": wins,
        "chance_texts": _chance_texts(wins, bool(exact)) if wins else None,
        "exact": exact,
        "source": judge and judge.source,
        "failure": status.failure,
        "waiting": status.waiting,
        "log": _log(record, judge),
    }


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


def _log(record: Record, judge: Judge | None) -> list[View]:
    """The latest moves, oldest first."""
    if not record.moves:
        return []
    recent, names = replace(record, moves=record.moves[-_LOG_LENGTH:]), record.labels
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
            recent.moves, recent.positions[1:], record.turns[-_LOG_LENGTH:], reviewed, strict=True
        )
    ]


def values_view(rules: Rules, position: Position, names: list[str], judge: Judge) -> View:
    """The mover's win probability after each legal move."""
    wins = judge.action_win_probabilities([position])[0, :, position.to_move]
    choices = [each | {"chance": float(wins[each["action"]])} for each in _choices(rules, position, names)]
    exact = bool(judge.actions_are_exact([position])[0])
    return {"exact": exact, "source": judge.source, "best": int(judge.best_actions([position])[0]), "choices": choices}


def explorer_view(rules: Rules, position: Position, agent: Policy | None, judge: Judge) -> View:
    """`values_view`, with how often the agent plays each move."""
    view = values_view(rules, position, seat_names(rules), judge)
    if agent is None:
        return view
    answer = ask(agent, rules, *(part(rules, position, 0)[np.newaxis] for part in (observe, action_mask)))
    shares = probabilities(answer, rules)[0]
    return view | {"choices": [each | {"share": float(shares[each["action"]])} for each in view["choices"]]}


def review_view(hosted: HostedGame, judge: Judge) -> View:
    with hosted.lock:
        record, over = hosted.game.record, hosted.game.over
    review = review_game(record, judge)
    return asdict(review) | {
        "rules": record.rules.as_dict(),
        "title": rules_text(record.rules),
        "summary": summary(record.rules),
        "ending": record.ending if over else "The game is not over yet.",
        "agents": hosted.agents,
        "chances": review.chances,
        "chance_texts": list(map(_chance_texts, review.chances, review.exact_positions)),
        "ledgers": [asdict(ledger) for ledger in ledgers(review)],
        "positions": [position._asdict() for position in record.positions],
    }
