"""The `fastil` command: it parses, calls the library and prints.

The library is imported inside each command, so that `--help` waits for neither NumPy nor numba.
"""

import gc
import io
import sys

import click

from fastil.cli.compare import compare
from fastil.cli.problems import problems
from fastil.cli.sweep import sweep
from fastil.cli.values import evaluate, solve


@click.group(
    commands=[compare, evaluate, problems, solve, sweep],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="fastil")
def main() -> None:
    """What imitation learning costs on a finite-horizon MDP, computed exactly.

    PROBLEM is a built-in name, a Gymnasium id or a file. To begin, try:

    \b
      fastil compare
      fastil compare Taxi-v4
    """
    # Importing and compiling make many objects, and collecting often takes a tenth of their time.
    gc.set_threshold(100_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A pipe's code page may lack ε, or a letter of a state's name.
        sys.stdout.reconfigure(errors="backslashreplace")
