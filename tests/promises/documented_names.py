"""Write documented_names.txt, the snapshot of what programs may rely on: python tests/promises/documented_names.py

Python names and commands are read from the manual's references, so moving an internal module changes no line.
"""

import ast
import json
import re
import runpy
from pathlib import Path

import gymnasium

from shapes_env import rules
from shapes_training import Config

ROOT = Path(__file__).parents[2]
REFERENCE = runpy.run_path(str(ROOT / "docs/reference.py"))
SNAPSHOT = Path(__file__).with_suffix(".txt")
HEADER = "# Made by `python tests/promises/documented_names.py`. A change here goes together with one in CHANGELOG.md."


def snapshot():
    parts = {
        "Python": python_names(),
        "Constants": constants(),
        "Commands": commands(),
        "Config keys, with their defaults": config_keys(Config().model_dump(mode="json")),
        "Presets and ids": presets_and_ids(),
        "Routes, with their request fields": routes(),
    }
    lines = [HEADER]
    for title, entries in parts.items():
        lines += ["", f"# {title}", *sorted(entries)]
    return "\n".join(lines) + "\n"


def sections(page, marks):
    """The heading and the text of each section whose heading starts with `marks`."""
    return re.findall(rf"^{marks} ([^\n]+)\n(.*?)(?=^##|\Z)", page, re.MULTILINE | re.DOTALL)


def python_names():
    for heading, text in sections(REFERENCE["api_page"](), "###"):
        path = heading.strip("`")
        call = re.match(r"\n```py\n(.+?)\n```", text, re.DOTALL)
        if call:
            yield path + parameters(call[1])

        members = re.findall(r"^- `([^`]+)`", text.partition("\nMembers:\n")[2], re.MULTILINE)
        attributes = []
        for member in members:
            name = re.match(r"\w+", member)[0]
            if member.startswith(f"{name}("):
                yield f"{path}.{name}{parameters(member)}"
            else:
                attributes.append(name)
        if attributes:
            yield f"{path} has {', '.join(attributes)}"
        elif not call:
            yield path


def parameters(signature):
    """A signature's brackets without the annotations, which name internal types."""
    arguments = ast.parse(f"def {signature}: ...").body[0].args
    for node in ast.walk(arguments):
        if isinstance(node, ast.arg):
            node.annotation = None
    return f"({ast.unparse(arguments)})"


def constants():
    """Users' policies and stored actions hold the numbers of the actions and the shapes."""
    for name, value in vars(rules).items():
        if name.isupper() and isinstance(value, int):
            yield f"shapes_env.rules.{name} = {value:d}"


def commands():
    for command, text in sections(REFERENCE["commands_page"](), "##"):
        yield re.search(r"```text\n(.+)", text)[1].replace(" [OPTIONS]", "")
        for flag, meaning in re.findall(r"^\| `(-[^`]+)` \| (.*) \|$", text, re.MULTILINE):
            default = re.search(r" \[default: [^\]]+\]", meaning)
            yield f"{command} {flag}{default[0] if default else ''}"


def config_keys(section, prefix=""):
    for name, value in section.items():
        if isinstance(value, dict):
            yield from config_keys(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name} = {json.dumps(value)}"


def presets_and_ids():
    yield from (f"preset {file.stem}" for file in ROOT.glob("configs/*.yaml"))
    yield from (f"sweep preset {file.stem}" for file in ROOT.glob("configs/sweeps/*.yaml"))
    yield from (f"gymnasium id {name}" for name in gymnasium.registry if name.startswith("Shapes"))


def routes():
    page = (ROOT / "docs/playing.md").read_text(encoding="utf-8")
    for route, request in re.findall(r"^\| `([A-Z]+ /api/[^`]+)` \|([^|]*)\|", page, re.MULTILINE):
        yield " ".join([route, *re.findall(r"`([^`]+)`", request)])


if __name__ == "__main__":
    SNAPSHOT.write_text(snapshot(), encoding="utf-8")
