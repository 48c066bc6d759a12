"""Peak memory, which needs a process of its own: `python -m bench.probe FOLDER HORIZON...`."""

import json
import re
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse

import fastil as il
from bench.models import Model


def in_new_process(*arguments):
    finished = subprocess.run(
        [sys.executable, "-m", "bench.probe", *map(str, arguments)],
        cwd=Path(__file__).parent.parent,
        stdout=subprocess.PIPE,
        check=True,
    )
    return json.loads(finished.stdout)


def _resident(field):
    """Unlike `getrusage`, Linux's own figures do not count the parent process's peak."""
    status = Path("/proc/self/status").read_text()
    return 1024 * int(re.search(rf"{field}:\s*(\d+) kB", status)[1])


def _added_by(function):
    Path("/proc/self/clear_refs").write_text("5")  # Forget the peak so far.
    before = _resident("VmRSS")
    function()
    return _resident("VmHWM") - before


def memory(folder, *horizons):
    """Peak bytes, for a model read from files so that generating it does not count."""
    arrays = np.load(Path(folder, "arrays.npz"))
    transitions = sparse.load_npz(Path(folder, "transitions.npz"))
    model = Model(transitions, arrays["cost"], arrays["start"], 1, arrays["allowed"])
    policy = il.Policy.from_probabilities(arrays["policy"])
    found = {"evaluate": {}, "solve": {}}
    for horizon in horizons:
        value = il.evaluate(model.mdp.replace(horizon=int(horizon)), policy)
        found["evaluate"][horizon] = _resident("VmHWM"), value
    il.solve(model.mdp, keep_values=False)  # Prepares the layout, which is part of the model.
    for horizon in horizons:
        mdp = model.mdp.replace(horizon=int(horizon))
        found["solve"][horizon] = _added_by(partial(il.solve, mdp, keep_values=False))
    return found


if __name__ == "__main__":
    print(json.dumps(memory(*sys.argv[1:])))
