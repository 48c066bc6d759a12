"""`fastil compare`: what each algorithm costs on one problem."""

from typing import TYPE_CHECKING, Any

import click

from fastil.cli import options, parsing
from fastil.cli.reporting import Report, Rows, reported, wants_progress

if TYPE_CHECKING:
    from fastil.imitation.training import Run

_EXAMPLE = "three-state"
_EXAMPLE_HORIZONS = (5, 10, 20, 40)
_EXAMPLE_ALGORITHMS = ["supervised", "forward", "smile"]


@click.command()
@click.argument("problem", required=False)
@options.for_one_problem
@options.algorithms
@click.option(
    "--noise",
    type=click.FloatRange(0, 1),
    metavar="CHANCE",
    help="The learner's chance of a mistake. The default is the problem's own, else 0.01.",
)
@options.expert
@click.option(
    "--alpha",
    type=parsing.alpha,
    metavar="NUMBER",
    help="SMILe and SEARN's mixing rate, or 'theorem' for Theorem 4.1's. The default is 0.1.",
)
@click.option(
    "--iterations", type=click.IntRange(1), metavar="N", help="The iterative algorithms' fits."
)
@click.option(
    "--episodes",
    type=click.IntRange(1),
    metavar="N",
    help="Train each fit on this many sampled episodes, not on exact distributions.",
)
@click.option(
    "--seed", type=click.IntRange(0), default=0, metavar="N", help="For --episodes; 0 by default."
)
@options.certify
@reported
def compare(
    problem: str | None,
    parameters: dict[str, Any],
    horizon: int | None,
    start: Any,
    noise: float | None,
    expert: str | None,
    **training: Any,
) -> Report:
    """Show what each imitation algorithm costs.

    With no PROBLEM, run the paper's three-state example at a few horizons.
    """
    from fastil.kernels.ahead import compiling_ahead

    settings = options.merged(parameters, horizon=horizon, start=start, noise=noise, expert=expert)
    with compiling_ahead():
        if problem is None:
            return _example(settings, training)
        return _compare(problem, settings, training)


def _compare(name: str, settings: dict[str, Any], training: dict[str, Any]) -> Report:
    from fastil.study import compare as comparing
    from fastil.study.find import DEFAULT_NOISE, experiment, open_problem

    problem = open_problem(name, **settings)
    mdp, expert, learner = experiment(problem)
    given = {key: value for key, value in training.items() if value is not None}
    seed = given.pop("seed")
    result = comparing.compare(mdp, expert, learner, **given, rng=seed, progress=wants_progress())

    used = options.settings_used(name, mdp, settings)
    if problem.learner is None:
        used["noise"] = DEFAULT_NOISE
    used |= training | {"algorithms": list(result.runs), "learner": repr(learner)}
    episodes = training["episodes"]
    data = f"{episodes:,} episodes a fit, seed {seed}" if episodes else "exact distributions"
    sections = [f"{name}: {mdp!r}\nLearner: {learner!r}, trained on {data}", str(result)]
    sections += [
        f"Certificate for {key}:\n{run.certificate}"
        for key, run in result.runs.items()
        if run.certificate is not None
    ]
    runs = {key: _describe(run) for key, run in result.runs.items()}
    return Report(
        "\n\n".join(sections), {"expert_value": result.expert_value, "runs": runs, "settings": used}
    )


def _describe(run: "Run") -> dict[str, Any]:
    data: dict[str, Any] = {"value": run.value, "gap": run.gap, "queries": run.queries}
    data["fits"] = len(run.history["loss"])
    if run.certificate is not None:
        fields = ("gap", "bound", "terms", "holds")
        data["certificate"] = {field: getattr(run.certificate, field) for field in fields}
    return data


def _example(settings: dict[str, Any], training: dict[str, Any]) -> Report:
    """The paper's example as a table of gaps, with one row for each horizon."""
    training["algorithms"] = names = training["algorithms"] or _EXAMPLE_ALGORITHMS
    horizons = [settings["horizon"]] if "horizon" in settings else _EXAMPLE_HORIZONS
    mixes = names == "all" or bool({"smile", "searn"} & set(names))
    if mixes and training["alpha"] is None and horizons != [1]:
        training["alpha"] = "theorem"
    results = [_compare(_EXAMPLE, settings | {"horizon": t}, training).data for t in horizons]
    noise = results[0]["settings"]["noise"]
    rows = []
    for horizon, result in zip(horizons, results, strict=True):
        row = {"T": horizon, "T^2 eps": horizon**2 * noise, "T eps": horizon * noise}
        for name, run in result["runs"].items():
            row[name] = run["gap"]
            if "certificate" in run:
                row[f"{name} bound"] = run["certificate"]["bound"]
        rows.append(row)
    text = (
        f"Ross and Bagnell's three-state example, with a training loss of eps = {noise:g}.\n"
        f"Each algorithm's exact extra cost over the expert:\n\n{Rows(rows)}\n\n"
        "Next: fastil compare Taxi-v4, or fastil problems"
    )
    # The longest horizon is also at the top, so that the JSON has its usual keys.
    return Report(text, results[-1] | {"comparisons": results})
