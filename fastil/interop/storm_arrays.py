"""Storm's models as plain arrays.

Run as a program, this builds a model from a file. That happens in a process of its own because
Storm logs to standard output, cannot be interrupted, and may crash on a damaged file. The module
imports nothing from fastil, so that the process starts quickly.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np

_OUT_OF_BOUNDS = "out_of_bounds"
_OTHER_KINDS = {
    "CTMC": "a continuous-time Markov chain",
    "CTMDP": "a continuous-time MDP",
    "MA": "a Markov automaton, in continuous time",
    "POMDP": "a POMDP, whose states are hidden",
    "SMG": "a stochastic game",
}


def _check_kind(model: Any) -> None:
    kind = model.model_type.name
    if kind not in ("MDP", "DTMC"):
        raise ValueError(
            f"the model is {_OTHER_KINDS.get(kind, 'of another kind')} ({kind}). Only MDPs and "
            "discrete-time Markov chains can be read."
        )


def _entries(matrix: Any) -> Any:
    """The row, column and value of each entry. A row is valid only while `matrix` is held."""
    # One loop over them all, since each loop's end costs as much as ten entries.
    lengths = [len(matrix.get_row(row)) for row in range(matrix.nr_rows)]
    rows = zip(np.arange(matrix.nr_rows).repeat(lengths).tolist(), matrix, strict=True)
    entries = ((row, entry.column, float(entry.value)) for row, entry in rows)
    return np.fromiter(entries, [("row", "i8"), ("column", "i8"), ("value", "f8")])


def _payoff(model: Any, name: str | None, first_choice: Any) -> Any:
    """What each choice adds to Storm's cumulative reward."""
    names = sorted(model.reward_models)
    if not names:
        raise ValueError("the model has no reward model. Add one, so that policies have a value.")
    if name not in names:
        found = (
            "no reward model is chosen" if name is None else f"there is no reward model {name!r}"
        )
        raise ValueError(
            f"{found}. Name one of {names} with cost= to minimise it, or reward= to maximise it."
        )
    rewards = model.reward_models[name]
    payoff = np.zeros(model.nr_choices)
    if rewards.has_state_rewards:
        payoff += np.repeat(list(map(float, rewards.state_rewards)), np.diff(first_choice))
    if rewards.has_state_action_rewards:
        payoff += list(map(float, rewards.state_action_rewards))
    if rewards.has_transition_rewards:
        earned = {(row, to): x for row, to, x in _entries(rewards.transition_rewards).tolist()}
        for row, to, probability in _entries(model.transition_matrix).tolist():
            payoff[row] += probability * earned.get((row, to), 0.0)
    return payoff


def _state_names(model: Any) -> list[str]:
    """Each state's variables, as in "x=1 & y=true", if they tell the states apart."""
    if not model.has_state_valuations():
        return []
    valuations = model.state_valuations
    columns = [
        [
            f"{variable.name}={str(value).lower()}"
            for value in valuations.get_values_states(variable)
        ]
        for variable in sorted(valuations.get_all_variables(), key=lambda variable: variable.name)
        # JANI's rewards are among the variables, and are the only ones with real values.
        if variable.name != "_OutOfBoundsBit" and not variable.has_rational_type()
    ]
    names = list(map(" & ".join, zip(*columns, strict=True)))
    return names if len(set(names)) == model.nr_states else []


def _choice_labels(model: Any) -> list[str]:
    if not model.has_choice_labeling():
        return []
    labeling, labels = model.choice_labeling, [""] * model.nr_choices
    for label in sorted(labeling.get_labels()):
        for choice in labeling.get_choices(label):
            labels[choice] = f"{labels[choice]} {label}".strip()
    return labels if any(labels) else []


def model_arrays(model: Any, reward_model: str | None) -> dict[str, Any]:
    """What fastil needs of a sparse Storm model. Choices are numbered through all states."""
    _check_kind(model)
    if model.supports_parameters or model.supports_uncertainty:
        raise ValueError(
            "the model has parameters or intervals for probabilities. Build it with numbers."
        )
    matrix = model.transition_matrix
    first_choice = np.array(
        [*map(matrix.get_row_group_start, range(model.nr_states)), matrix.nr_rows]
    )
    payoff = _payoff(model, reward_model, first_choice)
    names = {"states": _state_names(model), "choices": _choice_labels(model)}
    return {
        "first_choice": first_choice,
        "entries": _entries(matrix),
        "payoff": payoff,
        "initial_states": np.array(model.initial_states, np.int64),
        "names": np.frombuffer(json.dumps(names).encode(), np.uint8),
    }


def _build(path: Path, constants: str, max_states: int) -> Any:
    import stormpy

    suffix = path.suffix.lower()
    if suffix == ".umb":
        return stormpy.build_model_from_umb(path)
    if suffix == ".drn":
        options = stormpy.io.DirectEncodingParserOptions()
        options.build_choice_labeling = True
        return stormpy.build_model_from_drn(path, options=options)
    if suffix == ".jani":
        program, _ = stormpy.parse_jani_model(path, property_filter=[])
    else:
        # Simplifying would drop the constants that are still to be given.
        program = stormpy.parse_prism_program(path, prism_compatibility=True, simplify=False)
    _check_kind(program)
    if constants:
        program, _ = stormpy.instantiate_constants(program, constants)
    if undefined := [constant.name for constant in program.constants if not constant.defined]:
        raise ValueError(
            f"the constants {', '.join(undefined)} have no value. Give them, as in "
            f'constants="{",".join(f"{name}=..." for name in undefined)}".'
        )
    options = stormpy.BuilderOptions(build_full=True)
    options.set_build_choice_origins(False)
    options.set_build_all_labels(False)
    # Otherwise a variable that leaves its range wraps around, unnoticed.
    options.set_add_out_of_bounds_state(True)
    exploration = stormpy.developer.ExplicitModelBuilderOptions[float]()
    exploration.exploration_state_limit = max_states + 1
    description = stormpy.io.SymbolicModelDescription(program)
    make_builder = stormpy.developer.make_explicit_model_builder[float]
    model = make_builder(description, options, exploration_options=exploration).build()
    if model.nr_states > max_states:
        raise ValueError(
            f"the model has more than {max_states:,} states. Check that its variables are "
            "bounded, or raise the limit with max_states=."
        )
    labeling = model.labeling
    if labeling.contains_label(_OUT_OF_BOUNDS) and list(labeling.get_states(_OUT_OF_BOUNDS)):
        raise ValueError(
            "an update takes a variable out of its range. Widen the range, or guard the command."
        )
    return model


def _main(folder: Path) -> None:
    """Answer the request in `folder` with the model's arrays, or with the reason for refusing."""
    request = json.loads((folder / "request.json").read_bytes())
    try:
        model = _build(Path(request["path"]), request["constants"], request["max_states"])
        np.savez(folder / "model.npz", **model_arrays(model, request["reward_model"]))
    except Exception as error:
        ours = type(error) is ValueError
        message = str(error) if ours else f"Storm cannot build it. {error}"
        (folder / "refusal.json").write_text(json.dumps(message))


if __name__ == "__main__":
    _main(Path(sys.argv[1]))
