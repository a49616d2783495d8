"""What the machine can spare: threads, and memory. Arrays that would not fit are refused before any work is done."""

import proclimits
import psutil

from shapes_env.base.cores import usable_cores
from shapes_env.base.errors import InputError, whole_number
from shapes_env.rule_options import Rules

_POSITIONS_WORTH_A_THREAD = 250_000


def thread_count(threads: int | None) -> int:
    # The iterations are bound by memory, and gain little from more threads than this.
    return min(usable_cores(), 8) if threads is None else whole_number("threads", threads, 1, 256)


def useful_threads(threads: int, positions: int) -> int:
    return max(1, min(threads, positions // _POSITIONS_WORTH_A_THREAD))


def require_memory(rules: Rules, needed: float) -> None:
    free = _free_memory()
    if needed > free:
        raise InputError(
            f"The {rules.num_players}-player game with goal={rules.goal} needs {needed / 1e9:.1f} GB of memory, "
            f"and {free / 1e9:.1f} GB are free. "
            "Choose a smaller goal, or measure with `shapes exploit` or `shapes evaluate`."
        )


def _free_memory() -> int:
    """What the machine has free, or less where a container, a job or `ulimit -v` says so."""
    bounds = [psutil.virtual_memory().available]
    if (budget := proclimits.get_memory_budget()) is not None:
        bounds.append(budget.available)
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        allowed, _ = process.rlimit(psutil.RLIMIT_AS)
        if allowed != psutil.RLIM_INFINITY:
            bounds.append(allowed - process.memory_info().vms)
    return min(bounds)
