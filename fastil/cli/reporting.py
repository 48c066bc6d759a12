"""What the user sees: results on standard output, and everything else on standard error."""

import contextlib
import functools
import gc
import json
import re
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import click

from fastil.support.tables import Table

_OWN_OPTIONS = ("horizon", "start")
_SET_OPTIONS = ("compact", "constants", "cost", "decimal", "encoding", "reward", "sheet")


@dataclass(frozen=True)
class Report:
    """A command's result, for people and for programs."""

    text: str
    data: dict[str, Any]
    failure: str | None = None  # What went wrong, when there is a result all the same.


@dataclass(frozen=True)
class Rows(Table):
    """Any rows, as a table."""

    given: list[dict[str, Any]]

    def rows(self) -> list[dict[str, Any]]:
        return self.given


def note(message: str) -> None:
    click.echo(message, err=True)


def wants_progress() -> bool:
    return sys.stderr.isatty()


def reported(command: Callable[..., Report]) -> Callable[..., None]:
    """Print a command's report, and turn a user's mistake into one message."""

    @functools.wraps(command)
    def run(as_json: bool, **arguments: Any) -> None:
        import fastil.model.mdp  # noqa: F401
        from fastil.kernels.compiler import on_compile

        # Python would take a fifth of a short run to collect the libraries' objects as it exits.
        gc.freeze()
        notice = "Compiling for this processor. Later runs reuse the result and start quickly."
        # Whatever an environment prints must not reach the JSON.
        quiet = contextlib.redirect_stdout(sys.stderr)
        try:
            with quiet, warnings.catch_warnings(), on_compile(lambda: note(notice)):
                warnings.showwarning = lambda message, *_, **__: note(f"Warning: {message}")
                report = command(**arguments)
        except (ValueError, TypeError, OSError, MemoryError, ModuleNotFoundError) as error:
            raise click.ClickException(explain(error)) from error
        click.echo(json.dumps(report.data, indent=2, default=str) if as_json else report.text)
        if report.failure:
            raise click.ClickException(report.failure)

    return run


def explain(error: Exception) -> str:
    """The library's message, and how to give the keywords that it names as options."""
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    # A failed run's message follows its settings, which end in its algorithm and are no advice.
    advice = str(error).rpartition("algorithm=")[2]
    named = dict.fromkeys(re.findall(r"\b(\w+)=", advice))
    spellings = [f"--{name} VALUE" for name in named if name in _OWN_OPTIONS]
    spellings += [f"--set {name}=VALUE" for name in named if name in _SET_OPTIONS]
    return f"{error} (On the command line: {', '.join(spellings)}.)" if spellings else str(error)
