"""How kernels are compiled."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import numba
import numpy as np

from shapes_env.base.errors import InputError
from shapes_env.base.garbage import collection_paused
from shapes_env.engine.kernels.cache import enable_cache
from shapes_env.engine.kernels.interrupts import interrupts_held

Function = TypeVar("Function", bound=Callable[..., Any])

# numba's type hints leave out its settings and some options.
_config: Any = numba.config
_njit: Any = numba.njit
_types: Any = numba.types


def kernel(function: Function, **options: bool) -> Function:
    """Compile a function that Python calls. It runs without the GIL, and is cached where that can be."""
    if _config.DISABLE_JIT:
        return _interpreted(function)
    dispatcher = _dispatcher(function, nogil=True, **options)
    enable_cache(dispatcher)
    return cast(Function, dispatcher)


def has_run(function: Callable[..., Any]) -> bool:
    """Whether this process has compiled the kernel, or read it from the cache."""
    return bool(getattr(function, "signatures", True))


def compiles(function: Any, work: Callable[[], object]) -> bool:
    """Do `work`, and tell whether it had to compile this kernel."""
    misses = function.stats.cache_misses if not _config.DISABLE_JIT else {}
    before = sum(misses.values())
    work()
    return bool(sum(misses.values()) > before)


def borrowing_kernel(function: Function) -> Function:
    """A kernel that makes no array and returns none, so that numba need not count references to those it is given.

    With many arrays, the counting is a quarter of the time to compile, and shows in short loops too.
    """
    return kernel(function, _nrt=False)


def inlined(function: Function, **options: Any) -> Function:
    """Compile a function that only kernels call. It is inlined, so that their loops can vectorise."""
    if _config.DISABLE_JIT:
        return function
    dispatcher = _dispatcher(function, forceinline=True, no_cpython_wrapper=True, **options)
    # numba would compile it anew for each constant that it is called with. Inlining folds those in anyway.
    compile_for = dispatcher.compile
    dispatcher.compile = lambda arguments: compile_for(tuple(map(_types.unliteral, arguments)))
    return cast(Function, dispatcher)


def inlined_with_fma(function: Function) -> Function:
    """As `inlined`, and a product and a sum may be fused into one instruction, which rounds once."""
    return inlined(function, fastmath={"contract"})


@interrupts_held()  # the first dispatcher starts LLVM
def _dispatcher(function: Callable[..., Any], **options: Any) -> Any:
    dispatcher = _njit(error_model="numpy", no_cfunc_wrapper=True, **options)(function)
    dispatcher.compile = interrupts_held()(collection_paused()(dispatcher.compile))
    return dispatcher


def _interpreted(function: Function) -> Function:
    """The kernel as plain Python. Those that play games cannot be: they rely on numba's records and integers."""

    @wraps(function)
    def run(*arguments: Any, **keywords: Any) -> Any:
        if any(isinstance(value, np.ndarray) and value.dtype.names for value in (*arguments, *keywords.values())):
            raise InputError(
                "Batch, the vector environments, the solver and training run only as compiled code, "
                "and NUMBA_DISABLE_JIT is set. Unset it, or debug with shapes_env.env(), which is plain Python."
            )
        return function(*arguments, **keywords)

    return cast(Function, run)
