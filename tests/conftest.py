import gc
import os

from hypothesis import HealthCheck, settings

# The twins multiply many small matrices, and BLAS threads only spin against other test workers.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# Compiling makes so many objects that collecting them often takes a tenth of its time.
gc.set_threshold(100_000)

# The same examples on every run. There is no deadline because a first call may compile kernels.
settings.register_profile(
    "repeatable",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow],
)
# For a longer search: pytest --hypothesis-profile thorough
settings.register_profile("thorough", settings.get_profile("repeatable"), max_examples=1000)
settings.load_profile("repeatable")
