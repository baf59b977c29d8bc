"""The `sharder` command. All printing happens in this package."""

import importlib
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

from sharder.errors import SharderError

# Each is the function `command` in the module of that name. Only the one that runs is imported,
# which is what keeps `sharder --help` instant.
COMMANDS = {
    "fetch": "Download a source into data/raw/.",
    "build": "Turn a source's items into sharded instructions.",
    "import": "Read logs of conversations as a run, or instructions in the paper's format.",
    "export": "Write a run as training data, or a dataset in the paper's format.",
    "validate": "Check that the shards lose nothing.",
    "review": "Accept, reject and edit instructions in the terminal.",
    "status": "List the datasets and runs here, and how far each is.",
    "show": "Show an instruction, or its conversations in a run.",
    "publish": "Upload datasets to the Hugging Face Hub.",
    "eval": "Evaluate models on full and sharded instructions.",
    "report": "Print a run's metrics, or write them as HTML.",
    "explain": "Find the turn and the sentence at which a model got lost.",
    "fork": "Change one reply of a conversation, and play the rest again.",
    "score": "Grade a file of replies, or grade a run again.",
}
INTERRUPTED, TERMINATED = 130, 143
HELP = """Make sharded instructions, and measure how lost a model gets in conversation.

\b
Try it, with no key:
  sharder build spider --starter
  sharder eval spider-starter --model local:HuggingFaceTB/SmolLM2-135M-Instruct --limit 2 --runs 1
"""


def load_command(name: str) -> TyperCommand:
    from sharder.cli.flags import as_command

    return as_command(name, importlib.import_module(f"sharder.cli.{name}_command").command)


class Commands(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: Any, name: str) -> TyperCommand | None:
        return load_command(name) if name in COMMANDS else None

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


app = typer.Typer(
    cls=Commands,
    help=HELP,
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"sharder {version('instruction-sharder')}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    ctx: typer.Context,
    version: bool = typer.Option(
        False, "--version", callback=_print_version, is_eager=True, help="Print the version."
    ),
) -> None:
    from sharder.cli.config import defaults_for
    from sharder.cli.output import show_notices

    show_notices()
    name = str(ctx.invoked_subcommand)
    ctx.default_map = {name: defaults_for(name, COMMANDS, load_command)}


@contextmanager
def _terminating_cleanly() -> Iterator[threading.Event]:
    """Makes SIGTERM, by which Slurm and Kubernetes stop a job, close as cleanly as Ctrl-C does."""
    received = threading.Event()

    def interrupt(*_: object) -> None:
        if not received.is_set():  # it often comes twice, to the process and to its group
            received.set()
            on_ctrl_c = signal.getsignal(signal.SIGINT)
            (on_ctrl_c if callable(on_ctrl_c) else signal.default_int_handler)(signal.SIGINT, None)

    is_main = threading.current_thread() is threading.main_thread()
    if is_ours := is_main and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        signal.signal(signal.SIGTERM, interrupt)
    try:
        yield received
    finally:
        if is_ours:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


def main(arguments: list[str] | None = None) -> None:
    try:
        with _terminating_cleanly() as terminated:
            app(arguments, prog_name="sharder")
    except SystemExit as leaving:
        if leaving.code != INTERRUPTED:
            raise
        cause = "Stopped by SIGTERM" if terminated.is_set() else "Interrupted"
        typer.echo(f"{cause}. Finished work is kept; run the same command to go on.", err=True)
        sys.exit(TERMINATED if terminated.is_set() else INTERRUPTED)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except MemoryError:
        typer.echo("Error: this takes more memory than the process may use.", err=True)
        sys.exit(2)
    except (SharderError, OSError) as error:
        from sharder.cli.output import show_error

        show_error(error)
        sys.exit(2)
