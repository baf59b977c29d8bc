"""Writes docs/commands.md from the commands' help.

It reads what `--help` is made from, and not its text, which depends on the terminal's width and on
typer's version.
"""

import re
from collections import defaultdict
from pathlib import Path

import typer

from sharder.cli import COMMANDS, load_command

PAGE = Path(__file__).parents[2] / "docs/commands.md"
OPENING = """\
<!-- Written by `python -m tests.measure.command_reference`. Edit the help in the source. -->

# Commands

This is what `sharder COMMAND --help` prints, and `sharder --version` prints the version. Options
can have [defaults in `sharder.toml`](models.md). [Large runs](large-runs.md) has the exit codes."""


def reference():
    index = [
        f"| [`{name}`](#sharder-{name}) | {_text(about)} |" for name, about in COMMANDS.items()
    ]
    parts = [OPENING, _table("Command", index)]
    for name in COMMANDS:
        parts += _sections(name)
    return "\n\n".join(parts) + "\n"


def _sections(name):
    command, groups = load_command(name), defaultdict(list)
    for one in command.params:
        is_argument = one.param_type_name == "argument"
        heading = "Arguments" if is_argument else one.rich_help_panel or "Options"
        groups[heading].append(_row(one, one.metavar if is_argument else _spelling(one, command)))
    yield f"## sharder {name}"
    yield from map(_text, command.help.split("\n\n"))
    for heading in sorted(groups, key=lambda one: (one != "Arguments", one != "Options")):
        yield _table(heading, groups[heading])


def _spelling(option, command):
    usage, _ = option.get_help_record(typer.Context(command))
    choices = re.search(r"\w+(\|\w+)+", usage)  # without typer's brackets, which vary
    value = option.metavar or (_text(choices[0]) if choices else "")
    return f"{', '.join(option.opts)} {value}".strip()


def _row(parameter, spelling):
    about, default = _text(parameter.help or ""), parameter.default
    if parameter.required:
        about += " Required."
    elif type(default) in (int, float, str) and default != "":
        about += f" Default: {default}."
    return f"| `{spelling}` | {about.strip()} |"


def _table(heading, rows):
    return "\n".join([f"| {heading} | |", "|---|---|", *rows])


def _text(about):
    return re.sub(r"[\\|*<]", r"\\\g<0>", " ".join(about.split()))


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
