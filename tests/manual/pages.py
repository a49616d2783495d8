"""The manual's pages, their blocks of code, and the commands in those."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
ALL_PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")), ROOT / "CHANGELOG.md"]
# The references show signatures and the changelog shows what was removed, so neither can be followed.
PAGES = [page for page in ALL_PAGES if page.name not in ("api.md", "commands.md", "CHANGELOG.md")]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)

# With no PATH, bash finds no program. It hands each command to this function, which prints its words.
PRINT_COMMANDS = r"""
command_not_found_handle() { printf '%s\x1f' "$@" >&3; printf '\x1e' >&3; }
enable -n source . cd export
exec 3>&1 >&2
PATH=/nowhere
"""


def text_of(page):
    return page.read_text(encoding="utf-8")


def prose(page):
    return BLOCK.sub("", text_of(page))


def blocks(page, language):
    return [code for kind, code in BLOCK.findall(text_of(page)) if kind == language]


def commands_in(script):
    """The words of each command, once bash has worked out the loops, variables and quotes. None of them is run."""
    script = PRINT_COMMANDS + re.sub(r"^\.venv/bin/", "", script, flags=re.MULTILINE)
    with tempfile.TemporaryDirectory() as empty:
        result = subprocess.run([shutil.which("bash"), "-euc", script], cwd=empty, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return [command.split("\x1f")[:-1] for command in result.stdout.split("\x1e")[:-1]]


def commands_on(page):
    return [command for script in blocks(page, "sh") for command in commands_in(script)]
