"""Which of the manual's commands run in CI, where, and how they are made small."""

import re
import shlex

import typer.main

from shapes_app.cli import app
from shapes_env.base.documents import read_document, yaml_text

from .pages import ROOT

COMMANDS = typer.main.get_command(app).commands

# A command that is neither here nor known to `Reader.run` fails the test.
NOT_RUN = {
    r"pip install .*": "It would change this environment. test_packaging.py and .ci/libraries install in these ways.",
    r"source \.venv/bin/activate": "The tests run in that environment already.",
    r"make (setup|test|check|docs)\b.*": "CI runs these itself.",
    r"make bench\b.*": "It installs JAX, and takes minutes of an idle machine.",
    r"python -m benchmarks\..*": "These take from minutes to hours. Their imports and flags are checked.",
    r"ray start .*": "It opens a cluster to the network. test_sweeps.py starts a cluster on loopback instead.",
    r"shapes sweep .*--address .*": "It needs that cluster. test_sweeps.py joins its own.",
}

# These run in .ci/libraries.
NEEDS_LIBRARIES = r"python examples/.*|shapes sweep (?!.*--check).*"

SMALL_RUN = {"total_steps": 1, "monitor.games": 200, "report": "false"}
"""A run of one rollout."""


def why_not_run(words):
    return next((why for pattern, why in NOT_RUN.items() if re.fullmatch(pattern, shlex.join(words))), None)


def needs_libraries(words):
    return not why_not_run(words) and bool(re.fullmatch(NEEDS_LIBRARIES, shlex.join(words)))


def flags_of(name):
    return {flag for parameter in COMMANDS[name].params for flag in parameter.opts}


def shrunk(words):
    """The rule for long jobs: the goal is 2, a match has 200 games, and learning stops after its first update.

    Each setting is added to the commands that take it, and replaces the page's own value. A suite keeps only its
    first game, which `test_pages.py` sees to.
    """
    if words[0] == "python":  # an example
        takes = (ROOT / words[1]).read_text(encoding="utf-8")
        small = {"--goal": "2", "--steps": "1000", "--games": "200", "--episodes": "200"}
        return [*words, *(word for pair in small.items() if f'"{pair[0]}"' in takes for word in pair)]
    if words[1] not in COMMANDS:  # such as --version
        return words
    small = [("--games", "200"), ("--effort", "0.01"), ("--port", "0")]
    small += [("--set", f"{key}={value}") for key, value in SMALL_RUN.items()]
    if not {"--resume", "--suite"} & set(words) and not any(word.startswith("game.goal=") for word in words):
        small.append(("--rule", "goal=2"))
    if "--seeds" in words or "--jobs" in words:
        small.append(("--jobs", "1"))  # each further process would import torch again
    for flag, value in small:
        if flag in flags_of(words[1]):
            words = [*_without(words, flag, value[: value.find("=") + 1]), flag, value]
    return words


def shrunk_sweep(name, folder):
    """The same rule for a sweep, which takes its settings from a file. That file also gets one seed and two samples."""
    preset = ROOT / "configs/sweeps" / f"{name}.yaml"
    plan = read_document(preset if preset.exists() else folder / name).data
    plan |= {"set": plan.get("set", {}) | SMALL_RUN | {"game.goal": 2}, "seeds": 1}
    if "samples" in plan:
        plan["samples"] = 2
    (folder / "shrunk.yaml").write_text(yaml_text(plan), encoding="utf-8")
    return "shrunk.yaml"


def _without(words, flag, key):
    for place, word in enumerate(words[:-1]):
        if word == flag and words[place + 1].startswith(key):
            return words[:place] + words[place + 2 :]
    return words
