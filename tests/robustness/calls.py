"""One valid use of every public call of the model, exact and imitation packages."""

import dataclasses

import numpy as np
from scipy import sparse

import fastil as il
import fastil.kernels

STATES, ACTIONS, HORIZON = 5, 3, 4


def _eighths(rng, support):
    """Distributions on the rows of `support` that every floating type holds exactly."""
    return rng.multinomial(8, support / support.sum(axis=-1, keepdims=True)) / 8


def model_arguments():
    rng = np.random.default_rng(0)
    allowed = np.ones((STATES, ACTIONS), bool)
    allowed[2, 1] = allowed[4, 2] = False
    stop = rng.choice([0, 0.5], allowed.shape)
    return {
        "transitions": _eighths(rng, np.ones((*allowed.shape, STATES))) * (1 - stop[..., None]),
        "cost": rng.integers(0, 9, allowed.shape) / 4,
        "start": _eighths(rng, np.ones(STATES)),
        "horizon": HORIZON,
        "allowed": allowed,
        "stop": stop,
        "final": rng.integers(0, 9, STATES) / 4,
        "discount": 0.5,
    }


def _model_calls(mdp, policy, expert, table):
    given, by_pair = model_arguments(), {"mdp": mdp}
    rows = {
        "state": np.array([0, 0, 0, 1]),
        "action": np.array([0, 0, 1, 0]),
        "next_state": np.array([0, 1, 1, 0]),
        "probability": np.array([0.25, 0.75, 1, 1]),
        "reward": np.array([1, 2, 0.5, 3]),
        "done": np.array([False, False, False, True]),
    }
    matrices = {"matrices": given["transitions"].transpose(1, 0, 2).copy()}
    matrices |= {name: value for name, value in given.items() if name != "transitions"}
    changes = {name: given[name] for name in ("cost", "start", "horizon", "final", "discount")}
    members = {"policies": [policy, expert], "weights": np.array([0.25, 0.75])}
    columns = {"episode": [0, 0, 1], "step": [0, 1, 0], "state": [0, 1, 3], "action": [2, 0, 1]}
    return {
        "MDP": (il.MDP, given),
        "MDP.from_transitions": (
            il.MDP.from_transitions,
            rows | {"start": 0, "horizon": 3, "n_states": 2, "n_actions": 2},
        ),
        "MDP.from_action_matrices": (il.MDP.from_action_matrices, matrices),
        "MDP.replace": (mdp.replace, changes),
        "MDP.transitions_at": (mdp.transitions_at, {"step": 1}),
        "MDP.stop_at": (mdp.stop_at, {"step": 1}),
        "MDP.payoff_at": (mdp.payoff_at, {"step": 1}),
        "MDP.describe_action": (mdp.describe_action, {"state": 1, "action": 1}),
        "Policy.from_actions": (il.Policy.from_actions, {"actions": expert.actions.copy()}),
        "Policy.from_probabilities": (il.Policy.from_probabilities, {"probabilities": table}),
        "Policy.uniform": (il.Policy.uniform, by_pair),
        "Policy.at": (expert.at, {"step": 1}),
        "Policy.probabilities": (policy.probabilities, by_pair),
        "StepMixture": (il.StepMixture, members),
        "EpisodeMixture": (il.EpisodeMixture, members),
        "splice": (il.splice, by_pair | {"base": expert, "other": policy, "steps": np.arange(2)}),
        "Demonstrations": (il.Demonstrations, {k: np.array(v) for k, v in columns.items()}),
    }


def _exact_calls(mdp, policy, expert, table):
    asked = {"mdp": mdp, "policy": policy}
    alone = ["evaluate", "state_distributions", "average_distribution", "occupancy"]
    alone += ["state_values", "action_values", "value_and_gradient", "stationary"]
    arguments = dict.fromkeys(alone, asked) | {
        "evaluate_many": {"mdp": mdp, "policies": np.array([table] * 7)},
        "advance": asked | {"distribution": mdp.start.copy(), "step": 1},
        "solve": {"mdp": mdp, "temperature": 0.5},
        "imitation_loss": asked | {"expert": expert, "under": policy},
        "mistakes": asked | {"expert": expert},
        "deviations": {"mdp": mdp, "base": expert, "other": policy, "up_to": 2},
        "markov_equivalent": {
            "mdp": mdp,
            "mixture": il.EpisodeMixture([policy, expert], [0.5] * 2),
        },
        "sample": asked | {"episodes": 9, "rng": 1},
    }
    return {name: (getattr(il, name), given) for name, given in arguments.items()}


def _imitation_calls(mdp, policy, expert, _):
    taught = {"mdp": mdp, "expert": expert}
    data, learner = il.examples(mdp, expert), il.Noisy(il.Tabular(), 0.125)
    training = taught | {"learner": learner, "episodes": 9, "rng": 1, "certify": True}
    options = {"under": policy, "steps": np.arange(2), "losses_from": policy, "episodes": 9}
    arguments = {
        "supervised": training,
        "forward": training | {"callback": id},
        "smile": training | {"alpha": 0.5, "iterations": 2},
        "searn": training | {"alpha": 0.5, "iterations": 2},
        "dagger": training | {"decay": 0.5, "iterations": 2},
        "aggrevate": training | {"decay": 0.5, "iterations": 2},
        "theorem_alpha": {"horizon": 100},
        "certify": taught | {"policy": policy},
        "clone": {"mdp": mdp, "demonstrations": il.sample(mdp, expert, 3, 0), "learner": learner},
        "examples": taught | options | {"rng": 1},
        "Examples": {"labels": mdp.stop_at(), "losses": mdp.payoff_at(), "allowed": mdp.allowed},
    }
    learners = {
        "Tabular": {"groups": np.array([0, 0, 7, 7, 3]), "rule": "best", "unseen": policy},
        "Noisy": {"learner": learner, "epsilon": 0.25},
        "ErrorBudget": {"epsilon": 0.25, "expert": expert.at(0), "order": np.array([3, 0, 1])},
    }

    def fitting(kind):
        return lambda examples, **others: kind(**others).fit(examples)

    return {
        **{name: (getattr(il, name), given) for name, given in arguments.items()},
        **{
            n: (fitting(getattr(il, n)), given | {"examples": data})
            for n, given in learners.items()
        },
        "Examples.pool": (il.Examples.pool, {"parts": [data, data], "weights": np.ones(2)}),
    }


def valid_calls():
    """Name → (function, keyword arguments)."""
    mdp = il.MDP(**model_arguments())
    table = _eighths(np.random.default_rng(1), mdp.allowed)
    scene = mdp, il.Policy.from_probabilities(table), il.solve(mdp).policy, table
    return _model_calls(*scene) | _exact_calls(*scene) | _imitation_calls(*scene)


def large_model(n_states=20_000, horizon=60):
    """Enough work in each step for the kernels to use several threads."""
    rng, rows = np.random.default_rng(0), np.arange(2 * n_states).repeat(4)
    entries = np.full(len(rows), 0.25), (rows, rng.integers(n_states, size=len(rows)))
    transitions = sparse.coo_array(entries, (2 * n_states, n_states))
    return il.MDP(transitions, cost=rng.random((n_states, 2)), start=0, horizon=horizon)


def large_answers(mdp, learner):
    expert = il.solve(mdp, keep_values=False).policy
    gap = il.smile(mdp, expert, learner, iterations=2).gap
    return contents([gap, il.average_distribution(mdp, expert), il.sample(mdp, expert, 50, 0)])


def contents(result):
    """Everything in a result as plain Python values, so that == compares every digit."""
    match result:
        case il.MDP():
            parts = ["start", "horizon", "allowed", "final", "discount", "sense", "action_ids"]
            steps = [
                (result.transitions_at(step), result.stop_at(step), result.payoff_at(step))
                for step in range(result.horizon)
            ]
            names = result.state_names, result.action_names
            return contents([[getattr(result, part) for part in parts], steps, names])
        case il.Policy():
            return contents(result.to_arrays())
        case il.EpisodeMixture():
            return contents([result.policies, result.weights])
        case il.Demonstrations():
            return contents([result.episode, result.step, result.state, result.action])
        case il.Examples():
            return contents([result.labels, result.losses, result.allowed])
        case dict():
            return {key: contents(value) for key, value in result.items()}
        case list() | tuple():
            return [contents(item) for item in result]
    if dataclasses.is_dataclass(result):
        return contents(vars(result))
    return np.asarray(result.toarray() if hasattr(result, "toarray") else result).tolist()


def all_answers(calls=None):
    calls = calls or valid_calls()
    return {name: contents(function(**given)) for name, (function, given) in calls.items()}
