"""Write commands.md from the Typer app, and api.md from the public names: python docs/reference.py

Griffe reads signatures and docstrings from the source, so the pages are the same whichever extras are installed.
"""

import re
import textwrap
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import griffe
import typer.main

from shapes_app.cli import app

ROOT = Path(__file__).parents[1]
NOTICE = "<!-- Made by `python docs/reference.py`. Edit the source, and run that again. -->"
LINE_LENGTH = 110

COMMANDS_OPENING = """# Command line

`shapes COMMAND --help` prints the same as this page, and `shapes --version` gives the release.
An agent is [a name or a path](evaluating.md#naming-an-agent). `--rule` takes the [rule options](rules.md#options)."""

API_OPENING = """# API

In shapes of arrays, `features` is `rules.observation_size` and `actions` is `rules.num_actions`. In the standard game
for two they are 8 and 4. Scores, exploitabilities, costs and win probabilities are shares of games, from 0 to 1.
`values` are expected rewards. `**rule_options` are the [rule options](rules.md#options)."""

RESULTS_OPENING = """## Results

The functions above return these classes. Read their fields, but do not import them: they may move. An `Agent` is what
`load` gives for `pretrained`, a run folder or an agent file."""

MODULES = [
    "shapes_env",
    "shapes_env.single",
    "shapes_env.vector",
    "shapes_env.shapes_v0",
    "shapes_env.rules",
    "shapes_env.exact",
    "shapes_env.openspiel",
    "shapes_agents",
    "shapes_agents.adapters",
    "shapes_training",
    "shapes_training.sweeps",
    "shapes_training.libraries.networks",
    "shapes_training.libraries.ray",
    "shapes_training.libraries.rllib",
    "shapes_training.libraries.tianshou",
    "shapes_training.libraries.torchrl",
]

# Classes that are returned but not exported, by name. Where members are listed, only those are public.
RESULTS = {
    "Successors": None,
    "Outcomes": None,
    "Moves": {"games", "seats", "observations", "throws"},
    "Record": {"rules", "players", "moves", "positions", "winner"},
    "Move": None,
    "Agent": {"rules", "sample", "values"},
    "TabularPolicy": {"save"},
    "Rating": None,
    "Setting": {"number", "values", "trials", "status", "score", "scores"},
    "Trial": None,
}

# Members that have no underscore because other modules call them.
INTERNAL = {
    "actions_are_exact",
    "describe",
    "games_at_once",
    "has_quick_grade",
    "is_general",
    "luck",
    "score_at",
    "sections",
    "side",
    "watch",
}

# Users get these from a function, so their constructors are left out.
NEVER_CONSTRUCTED = {"Solution", "Equilibrium"}


def commands_page() -> str:
    commands = typer.main.get_command(app).commands
    index = [
        f"| [`{name}`](#shapes-{name}) | {each.get_short_help_str(limit=200)} |" for name, each in commands.items()
    ]
    sections = [command_section(name, each) for name, each in commands.items()]
    return paragraphs(NOTICE, COMMANDS_OPENING, "\n".join(["| Command | Does |", "|---|---|", *index]), *sections)


def command_section(name: str, command: Any) -> str:
    context = command.context_class(command)
    usage = " ".join(["shapes", name, *command.collect_usage_pieces(context)])
    rows = ["| Argument or flag | Meaning |", "|---|---|"]
    for written, meaning in filter(None, (parameter.get_help_record(context) for parameter in command.params)):
        written = re.sub(r" <(str|path|list\[\w+\])>$", "", written)  # Typer adds an argument's Python type
        cells = [f"`{written}`", meaning.replace("<", "&lt;")]
        rows.append("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |")
    return paragraphs(f"## shapes {name}", f"```text\n{usage}\n```", command.help, "\n".join(rows))


def api_page() -> str:
    loader = griffe.GriffeLoader(
        search_paths=[ROOT, ROOT / "agents", ROOT / "training"],
        docstring_parser="google",
        docstring_options={"returns_multiple_items": False, "warnings": False},
        allow_inspection=False,
    )
    packages = [loader.load(name) for name in MODULES if "." not in name]
    index = [f"- [`{name}`](#{name.replace('.', '')})" for name in MODULES]
    parts = [NOTICE, API_OPENING, "\n".join([*index, "- [Results](#results)"])]

    first_paths: dict[str, str] = {}
    for module in (loader.modules_collection[name] for name in MODULES):
        parts += [f"## {module.path}", *description(module)]
        for name, member in exported(module).items():
            path = f"{module.path}.{name}"
            first_path = first_paths.setdefault(member.path, path)
            if first_path == path:
                parts.append(entry(path, member))
            else:
                parts.append(f"### `{path}`\n\nThe same as `{first_path}`.")

    parts.append(RESULTS_OPENING)
    classes = [each for package in packages for each in classes_in(package)]
    for name, shown in RESULTS.items():
        found = [each for each in classes if each.name == name]
        if len(found) != 1:
            raise SystemExit(f"RESULTS names {name}, and there are {len(found)} classes of that name.")
        parts += [f"### `{name}`", *description(found[0]), members_list(found[0], shown)]
    return paragraphs(*parts)


def exported(module: griffe.Module) -> dict[str, griffe.Object]:
    """What `__all__` lists, or else what the module defines, without submodules and what its docstring lists."""
    if module.exports:
        names = module.exports
    elif module.is_init_module:  # a package that imports lazily computes its `__all__`
        names = import_module(module.path).__all__
    else:
        names = [name for name, member in module.members.items() if not member.is_alias and not name.startswith("_")]
    members = {name: defined(module.members[name]) for name in names}
    listed = attributes_of(module)
    return {name: member for name, member in members.items() if not member.is_module and name not in listed}


def defined(member: griffe.Object | griffe.Alias) -> griffe.Object:
    return member.final_target if member.is_alias else member


def classes_in(module: griffe.Module) -> Iterator[griffe.Class]:
    for member in module.members.values():
        if member.is_alias:
            continue
        if member.is_class:
            yield member
        elif member.is_module:
            yield from classes_in(member)


def entry(path: str, member: griffe.Object) -> str:
    name = path.rpartition(".")[2]
    described = description(member)
    if not described:
        raise SystemExit(f"{path} is public, and needs a docstring.")
    parts = [f"### `{path}`"]
    if member.is_function or (member.is_class and is_constructed(member)):
        call = signature(name, member)
        if len(call) > LINE_LENGTH:
            call = signature(name, member, one_per_line=True)
        parts.append(f"```py\n{call}\n```")
    return paragraphs(*parts, *described, members_list(member) if member.is_class else "")


def is_constructed(cls: griffe.Class) -> bool:
    """A dataclass is left out too, since its list of members says the same."""
    return bool(cls.parameters) and "dataclass" not in cls.labels and cls.name not in NEVER_CONSTRUCTED


def signature(name: str, function: griffe.Function | griffe.Class, one_per_line: bool = False) -> str:
    kinds = griffe.ParameterKind
    stars = {kinds.var_positional: "*", kinds.var_keyword: "**"}
    written: list[str] = []
    for each in function.parameters:
        if each.name in ("self", "cls") or each.name.startswith("_"):
            continue
        if each.kind is kinds.keyword_only and not any(text.startswith("*") for text in written):
            written.append("*")
        text = stars.get(each.kind, "") + each.name
        if each.annotation:
            text += f": {each.annotation}"
        if each.default is not None and each.kind not in stars:
            text += f" = {spelled_out(each.default, function)}"
        written.append(text)
    inside = "".join(f"\n    {text}," for text in written) + "\n" if one_per_line else ", ".join(written)
    returns = f" -> {function.returns}" if function.is_function and function.returns else ""
    return f"{name}({inside}){returns}"


def spelled_out(default: str | griffe.Expr, function: griffe.Object) -> str | griffe.Expr:
    """A constant's value in place of its name, which users cannot look up."""
    if isinstance(default, griffe.ExprName) and default.canonical_path.startswith("shapes_"):
        constant = defined(function.modules_collection[default.canonical_path])
        if constant.is_attribute and constant.value is not None:
            return constant.value
    return default


def members_list(cls: griffe.Class, shown: set[str] | None = None) -> str:
    """The members that are described, and the fields."""
    members = {name: defined(member) for name, member in cls.all_members.items()}
    listed = attributes_of(cls)
    items = []
    for name in dict.fromkeys([*listed, *members]):
        if name.startswith("_") or name in INTERNAL or (shown and name not in shown):
            continue
        member = members.get(name)  # Griffe misses attributes that are set by unpacking a tuple
        text = paragraphs(*description(member)) if member and member.docstring else listed.get(name, "")
        if member and member.is_function:
            label = signature(name, member)
        else:
            label = f"{name}: {member.annotation}" if member and member.is_attribute and member.annotation else name
        if text or (member and is_field(member)):
            items.append(bullet(label, text) + ("\n" if "\n\n" in text else ""))
    return paragraphs("Members:", "\n".join(items).rstrip()) if items else ""


def is_field(member: griffe.Object) -> bool:
    owner = member.parent
    has_fields = "dataclass" in owner.labels or "NamedTuple" in map(str, owner.bases)
    return has_fields and member.is_attribute and "instance-attribute" in member.labels


def attributes_of(owner: griffe.Object) -> dict[str, str]:
    """The lines under `Attributes:` in the docstring of a module, or in those of a class and its bases."""
    owners = [*reversed(owner.mro()), owner] if owner.is_class else [owner]
    sections = [section for each in owners if each.docstring for section in each.docstring.parsed]
    return {item.name: item.description for each in sections if each.kind.value == "attributes" for item in each.value}


def description(member: griffe.Object) -> list[str]:
    """A docstring as paragraphs of Markdown. That of a class includes its constructor's."""
    parts = []
    for section in member.docstring.parsed if member.docstring else []:
        match section.kind.value:
            case "text":
                parts.append(section.value)
            case "attributes" if member.is_class:
                pass  # listed with the members
            case "parameters" | "attributes":
                parts.append("\n".join(bullet(item.name, item.description) for item in section.value))
            case "returns" | "yields":
                texts = (
                    f"{item.name}: {item.description}" if item.name else item.description for item in section.value
                )
                parts += [f"{section.kind.value.title()}: {text}" for text in texts]
            case "raises" | "warns":
                parts += [
                    f"{section.kind.value.title()} `{item.annotation}`: {item.description}" for item in section.value
                ]
            case other:
                raise SystemExit(
                    f"The docstring of {member.path} has a section of {other}, which {__file__} cannot write."
                )
    if member.is_class and is_constructed(member):
        parts += description(defined(member.all_members["__init__"]))
    return parts


def bullet(label: str, text: str) -> str:
    return f"- `{label}`: {textwrap.indent(text, '    ').lstrip()}" if text else f"- `{label}`"


def paragraphs(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))


PAGES = {"commands.md": commands_page, "api.md": api_page}

if __name__ == "__main__":
    for page, make in PAGES.items():
        (ROOT / "docs" / page).write_text(make() + "\n", encoding="utf-8")
