"""Races Segfold's default Python call against every form of every peer, on one row's inputs."""

import contextlib
import ctypes
import re
import statistics
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import segfold
from forms import Array, Case, Framework

ROUNDS = 7
SAMPLE_SECONDS = 0.003
# Idle threads of one contestant spin for a while, on the cores that the next one needs.
PAUSE_SECONDS = 0.03


@dataclass
class Contestant:
    name: str
    call: Callable[[], Array]
    wait: Callable[[Array], object] = lambda _: None
    compiles: bool = True  # it may, in its first call
    calls: int = 1
    samples: list[float] = field(default_factory=list)

    def sample(self, pause: float = PAUSE_SECONDS) -> tuple[float, Array]:
        time.sleep(pause)
        call, wait = self.call, self.wait
        start = time.perf_counter()
        for _ in range(self.calls):
            result = call()
            wait(result)
        return (time.perf_counter() - start) / self.calls, result

    def watched(self) -> tuple[float, Array, int]:
        """A sample, and the most that it added to the resident memory."""
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
        before = resident("VmRSS")
        return *self.sample(), resident("VmHWM") - before


def resident(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def segfold_call(case: Case, inputs: Sequence[Array]) -> Callable[[], Array]:
    function = getattr(segfold, case.op)
    if case.op == "reduce_any":
        return partial(function, *inputs, axis=case.axis)
    if case.reducer in ("sum", "prod") and "int" in case.dtype:  # to wrap where the peers do
        function = partial(function, out_type=case.dtype)
    if case.gathers:
        return partial(function, *inputs[:2], indices=inputs[2])
    if "segment" not in case.op or case.op.startswith("csr"):
        return partial(function, *inputs)
    return partial(
        function, *inputs, case.segments, **({"skip_nan": True} if case.skip_nan else {})
    )


def agrees(case: Case, inputs: Sequence[Array], ours: Array, theirs: Array) -> bool:
    """Whether a peer computes the same thing. Fills differ, and so does the rounding of sums."""
    theirs = np.asarray(theirs)
    if "segment" not in case.op:
        return np.array_equal(ours.ravel(), theirs.ravel())
    data, keys = inputs[:2]
    if case.op.startswith("csr"):
        counts = np.diff(keys)
    else:
        counts = np.bincount(keys[~np.isnan(data)] if case.skip_nan else keys)
    used = np.flatnonzero(counts)[:: max(1, len(counts) // 4096)]
    a, b = ours[used].astype(float), theirs[used].astype(float)
    is_exact = case.reducer in ("min", "max") or data.dtype.kind != "f"
    slack = 0 if is_exact else 0.02 if data.dtype == np.float16 else 1e-3
    return bool(np.abs(a - b).max() <= slack * np.abs(a).max())


def contestants(
    case: Case, inputs: Sequence[Array], frameworks: Sequence[Framework]
) -> Iterable[Contestant]:
    """A framework with no strides could only start by copying a view, so it is not given one."""
    is_dense = all(array.flags.c_contiguous for array in inputs)
    for framework in frameworks:
        if not (is_dense or framework.has_strides):
            continue
        with contextlib.suppress(ValueError):  # PyTorch has no negative strides
            arrays = [framework.put(array) for array in inputs]
            for name, form in framework.forms(case):
                call = partial(form, *arrays)
                yield Contestant(
                    f"{framework.name} {name}", call, framework.wait, framework.compiles
                )


def race_operator(
    case: Case, inputs: Sequence[Array], frameworks: Sequence[Framework], is_rough: bool = False
) -> dict[str, Any]:
    ours = Contestant("Segfold", segfold_call(case, inputs))
    return race(
        ours, contestants(case, inputs, frameworks), partial(agrees, case, inputs), is_rough
    )


def race(
    ours: Contestant,
    peers: Iterable[Contestant],
    agree: Callable[[Array, Array], bool],
    is_rough: bool = False,
) -> dict[str, Any]:
    """A rough race has fewer rounds. There a peer may refuse the call, and one whose result
    differs still counts, as sums in half precision stall. Those are listed."""
    expected = ours.call()
    heats: list[tuple[float, Contestant]] = []
    differing = []
    for peer in peers:
        try:
            seconds, result = peer.sample(0)
        except Exception:
            if is_rough:
                continue
            raise
        if not agree(expected, result):
            differing.append(peer.name)
        is_hopeless = not peer.compiles and any(seconds > 10 * other for other, _ in heats)
        heats.append((seconds if is_hopeless else peer.sample(PAUSE_SECONDS / 3)[0], peer))
    if differing and not is_rough:
        raise SystemExit(f"{differing[0]} and Segfold disagree")

    best = min(seconds for seconds, _ in heats)
    final = [ours] + [peer for seconds, peer in heats if seconds <= 1.5 * best + 1e-3]
    # The first calls after a pause are slow, so the count of calls in a sample settles in steps.
    for contestant in final * ((1 if is_rough else 3) if best < SAMPLE_SECONDS else 0):
        contestant.calls = max(1, int(SAMPLE_SECONDS / contestant.sample()[0]))
    for _ in range(ROUNDS if best < 0.2 and not is_rough else 3):
        for contestant in final:
            contestant.samples.append(contestant.sample()[0])

    times = {peer.name: statistics.median(peer.samples or [seconds]) for seconds, peer in heats}
    peer_name = min(times, key=times.__getitem__)
    return {
        "python_seconds": statistics.median(ours.samples),
        "peer": peer_name,
        "peer_seconds": times[peer_name],
        "peers": times,
        "differing": differing,
    }
