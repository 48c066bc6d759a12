"""How every loop is compiled and cached."""

import functools
import hashlib
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, cast

import llvmlite.binding
import numba
import numpy as np
from numba.core import event
from numba.extending import overload

from fastil.kernels.signatures import signature_of

Function = TypeVar("Function", bound=Callable[..., Any])

# No fastmath: the kernels rely on infinities, and on sums keeping their order.
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}
_UNWRAPPED = {**_OPTIONS, "no_cpython_wrapper": True}
_INLINED = {**_UNWRAPPED, "forceinline": True}

# 0, for a variable that goes to a helper. numba would compile that once more for a literal.
ZERO: Any = np.int64(0)


def _features() -> str:
    chosen = numba.config.CPU_FEATURES
    return str(llvmlite.binding.get_host_cpu_features().flatten() if chosen is None else chosen)


# AVX-512's registers hold 256 floats, and other processors' at most 64.
HAS_WIDE_REGISTERS = "+avx512f" in _features().split(",")


def _fingerprint() -> str:
    """What compiled code depends on that numba's cache does not tell apart safely."""
    processor = numba.config.CPU_NAME or llvmlite.binding.get_host_cpu_name()
    digest = hashlib.sha256(f"{numba.config.BOUNDSCHECK} {processor} {HAS_WIDE_REGISTERS}".encode())
    for source in sorted(Path(__file__).parent.glob("*.py")):
        digest.update(source.read_bytes())
    return digest.hexdigest()[:12]


_FINGERPRINT = _fingerprint()


def _compile_apart(compile_for: Callable[[Any], Any], signature: Any) -> Any:
    """Compile in a thread that signals never reach: numba loses a Ctrl-C, or is broken by it."""
    if threading.current_thread() is not threading.main_thread():
        return compile_for(signature)
    pool = ThreadPoolExecutor(1)
    try:
        compiled = pool.submit(compile_for, signature)
    except RuntimeError:  # No thread can start, as when Python is exiting.
        return compile_for(signature)
    try:
        return compiled.result()
    finally:
        # The thread ends with the call, unless Ctrl-C has left it compiling.
        pool.shutdown(wait=compiled.done())


def _keyed(function: Function) -> Function:
    # The cache's files are named after this.
    function.__qualname__ += f"_{_FINGERPRINT}"
    return function


def _cached(decorator: Callable[..., Any], function: Callable[..., Any]) -> Any:
    try:
        return decorator(cache=True)(function)
    except RuntimeError:  # No cache folder is writable.
        return decorator()(function)


class Kernel:
    """A loop that Python calls, compiled on first use for the one signature that it declares.

    numba does not lock its cache, but processes that race on one signature write the same code.
    """

    # Once compiled, a call goes straight to the machine code, which checks its own arrays. numba
    # would first work out the arguments' types, and that takes 2 µs for each named tuple.
    __slots__ = "__call__", "__name__", "_dispatcher", "_function", "_kinds"

    def __init__(self, function: Callable[..., Any], kinds: Sequence[type] = ()) -> None:
        own = FunctionType(function.__code__, function.__globals__)
        own.__qualname__ += "".join(f"_{kind.__name__}" for kind in kinds)
        jit = functools.partial(numba.njit, nogil=True, **_OPTIONS)
        self._dispatcher, self._function, self._kinds = _cached(jit, _keyed(own)), function, kinds
        self.__name__ = function.__name__
        self.__call__: Callable[..., Any] = lambda *arguments: self.compile()(*arguments)

    @property
    def can_be_cached(self) -> bool:
        return self._dispatcher.stats.cache_path is not None

    def compile(self) -> Callable[..., Any]:
        """Or load it from the cache."""
        signature = signature_of(self._function, self._kinds)
        entry: Callable[..., Any] = _compile_apart(self._dispatcher.compile, signature)
        self.__call__ = entry
        return entry


def kernel(function: Function) -> Function:
    return cast(Function, Kernel(function))


def kernel_by_type(function: Function) -> Callable[..., Function]:
    """A kernel with arguments of several types. Given those types, it gives the right kernel."""
    return functools.cache(lambda *kinds: cast(Function, Kernel(function, kinds)))


def by_address(function: Callable[[Any, int, int], None]) -> Callable[[], int]:
    """A function for `primitives.call_at`. Gives its address, compiling it on first use.

    A helper or a subroutine is compiled again as a part of each kernel that calls it.
    """
    signature = numba.void(numba.types.CPointer(numba.int64), numba.int64, numba.int64)
    decorator = functools.partial(numba.cfunc, signature, error_model="numpy")
    keyed, compiled = _keyed(function), list[Any]()

    def address() -> int:
        if not compiled:
            compiled.append(_compile_apart(functools.partial(_cached, decorator), keyed))
        return int(compiled[0].address)

    return address


def helper(function: Function) -> Function:
    """Compile a piece of a kernel, which is inlined. Pass it only borrowed arrays."""
    return cast(Function, numba.njit(function, **_INLINED))


def helper_by_type(forms: dict[type, Any], otherwise: Any = None) -> Callable[..., Any]:
    """A helper with a form for each class of named tuple that its first argument may be."""

    def chosen(*arguments: Any) -> Any:
        return forms.get(type(arguments[0]), otherwise)(*arguments)

    choose = overload(chosen, jit_options=_INLINED, strict=False)
    choose(lambda *kinds: forms.get(kinds[0].instance_class, otherwise))
    return chosen


def subroutine(function: Function) -> Function:
    """Compile a piece that many kernels call outside their inner loops."""
    return cast(Function, numba.njit(function, **_UNWRAPPED))


@contextmanager
def on_compile(callback: Callable[[], None]) -> Iterator[None]:
    """Call `callback` once if anything has to be compiled inside this block."""
    waiting = [callback]

    class Listener(event.Listener):  # type: ignore[misc]
        def on_start(self, _: Any) -> None:
            while waiting:
                waiting.pop()()

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield
