"""The benchmark's options and fixtures. See README.md here."""

from pathlib import Path

import pytest

from bench import hardware
from bench.report import Report
from bench.rows import measure, rematch

REPORT = pytest.StashKey[Report]()
# What a page has above this heading is kept.
RESULTS = "## Results\n\n"


def pytest_addoption(parser):
    group = parser.getgroup("fastil's benchmark")
    group.addoption(
        "--seconds",
        type=float,
        default=0.1,
        help="how long to go on repeating a contender in each turn (default: %(default)s)",
    )
    group.addoption(
        "--turns",
        type=int,
        default=3,
        help="how often each contender has its turn in each row (default: %(default)s)",
    )
    group.addoption("--tables", type=Path, metavar="FILE", help="write the tables, as Markdown")
    group.addoption("--plot", type=Path, metavar="FILE", help="plot the ratios: PNG, SVG or PDF")


def pytest_configure(config):
    config.stash[REPORT] = Report()
    for option in "tables", "plot":
        path = config.getoption(option)
        if path and not path.parent.is_dir():
            raise pytest.UsageError(f"--{option}: the folder {path.parent} does not exist.")


@pytest.fixture
def report(pytestconfig):
    return pytestconfig.stash[REPORT]


@pytest.fixture
def seconds(pytestconfig):
    return pytestconfig.getoption("seconds")


@pytest.fixture
def turns(pytestconfig):
    return max(1, pytestconfig.getoption("turns"))


@pytest.fixture
def race(benchmark, report, seconds, turns):
    """Check and time one contender in one row. fastil is the last, and starts the other turns."""

    def race(row, contender):
        best = measure(benchmark, row, contender, seconds)
        if benchmark.enabled:
            benchmark.extra_info["in_report"] = True
            report.add_time(row, contender, best)
            if contender == "fastil":
                report.times[row] |= rematch(row, report.times[row], turns - 1, seconds)

    return race


@pytest.hookimpl(tryfirst=True)
def pytest_benchmark_group_stats(config, benchmarks):
    """Leave out pytest-benchmark's own table for each row, unless they are asked for."""
    if config.option.verbose <= 0 and not config.option.benchmark_compare:
        benchmarks[:] = [each for each in benchmarks if "in_report" not in each["extra_info"]]


def pytest_terminal_summary(terminalreporter, config):
    report = config.stash[REPORT]
    if not (tables := report.markdown()):
        return
    text = f"{tables}\n\n{hardware.describe()}\n"
    terminalreporter.write(f"\n{text}")
    if path := config.getoption("tables"):
        page = path.read_text(encoding="utf-8") if path.exists() else ""
        path.write_text(f"{page.partition(RESULTS)[0]}{RESULTS}{text}", encoding="utf-8")
    if path := config.getoption("plot"):
        from bench.plot import plot

        plot(report).savefig(path, dpi=130)
