"""Tells Tender how a training loop is doing, so that it can say why the job is slow.

    import tender
    for batch in tender.watch(loader):
        ...

Every Tender worker can import this module. Elsewhere, copy this file: outside Tender, watch() hands back its
argument and log() does nothing. It imports no other package, and uses PyTorch only if the program has.
"""

from __future__ import annotations

import json
import os
import sys
import time
import weakref
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any, Generic, TypeVar

__all__ = ["log", "watch"]

T = TypeVar("T")

_WRITE_EVERY_SECONDS = 0.5
_PHASES = ("data", "forward", "backward", "sync", "optimizer")


def watch(
    batches: Iterable[T], *, start_step: int | None = None, total_steps: int | None = None
) -> Iterable[T]:
    """Yields the batches, and reports each as a step, with its samples and the time of its phases.

    Call it in the training loop's `for` statement, and not for evaluation. After a resume, `start_step` is
    the number of steps that are done. The result has the loader's length and attributes.
    """
    if not os.environ.get("TENDER_PROGRESS"):
        return batches
    _reporter.start_at(start_step, total_steps)
    return _Watched(batches)


def log(*, loss: Any) -> None:
    """Shows the loss in the job's status. Pass the tensor itself: it is read without waiting for the GPU."""
    if os.environ.get("TENDER_PROGRESS"):
        _reporter.loss = loss.detach() if hasattr(loss, "detach") else loss


class _Timeline:
    """Charges the time between two marks to the phase that the later one ends.

    A GPU runs behind its program, so there a mark is a CUDA event, which is read once it has passed.
    """

    def __init__(self) -> None:
        self.seconds = dict.fromkeys((*_PHASES, "other"), 0.0)
        self._time = time.perf_counter()
        self._cuda: Any = None
        self._device: Any = None
        self._events: deque[tuple[str, Any]] = deque()

    def follow(self, cuda: Any, device: Any) -> None:
        self._cuda, self._device = cuda, device

    def mark(self, phase: str) -> None:
        if self._cuda is None:
            now = time.perf_counter()
            self.seconds[phase] += now - self._time
            self._time = now
        elif not self._cuda.is_current_stream_capturing():
            event = self._cuda.Event(enable_timing=True)
            event.record(self._cuda.current_stream(self._device))
            self._events.append((phase, event))

    def totals(self) -> dict[str, float]:
        events = self._events
        while len(events) > 1 and events[0][1].query() and events[1][1].query():
            _, start = events.popleft()
            phase, end = events[0]
            self.seconds[phase] += max(0.0, start.elapsed_time(end) / 1000)
        return {phase: round(self.seconds[phase], 6) for phase in _PHASES}


class _Phases:
    """Finds a step's phases from PyTorch's hooks, which change no result.

    Forward lasts until the first gradient, backward until the last, and sync until the optimizer starts.
    """

    def __init__(self, timeline: _Timeline) -> None:
        self._timeline = timeline
        self._optimizers: weakref.WeakSet[Any] = weakref.WeakSet()
        self._hooked = False
        self._in_step = False
        self._has_gradient = False

    def start_step(self) -> None:
        self._timeline.mark("data")
        self._in_step, self._has_gradient = True, False
        if not self._hooked and (module := sys.modules.get("torch.optim.optimizer")):
            self._hooked = True
            if hasattr(module, "register_optimizer_step_pre_hook"):
                module.register_optimizer_step_pre_hook(self._before_optimizer)
                module.register_optimizer_step_post_hook(self._after_optimizer)

    def end_step(self) -> None:
        # A step that only accumulates gradients may still have exchanged them.
        self._timeline.mark("sync" if self._has_gradient else "other")
        self._in_step = self._has_gradient = False

    def _before_optimizer(self, optimizer: Any, *_: Any) -> None:
        if not self._in_step or _is_compiling():
            return
        self._timeline.mark("sync" if self._has_gradient else "other")
        self._has_gradient = False
        if optimizer not in self._optimizers:
            self._optimizers.add(optimizer)
            self._watch_gradients(optimizer)

    def _after_optimizer(self, *_: Any) -> None:
        if self._in_step and not _is_compiling():
            # Gradients that come from a closure are exchanged within the call.
            self._timeline.mark("sync" if self._has_gradient else "optimizer")
            self._has_gradient = False

    def _on_gradient(self, _: Any) -> None:
        if self._in_step:
            self._timeline.mark("backward" if self._has_gradient else "forward")
            self._has_gradient = True

    def _watch_gradients(self, optimizer: Any) -> None:
        """The first layer's come last. Groups split the model by kind of parameter, so each has both ends."""
        ends = {}
        for group in optimizer.param_groups:
            trained = [parameter for parameter in group["params"] if parameter.requires_grad]
            if trained:
                ends.update({id(trained[0]): trained[0], id(trained[-1]): trained[-1]})
        parameters = list(ends.values())
        for parameter in parameters if len(parameters) <= 6 else parameters[:3] + parameters[-3:]:
            if parameter.is_leaf and hasattr(parameter, "register_post_accumulate_grad_hook"):
                parameter.register_post_accumulate_grad_hook(self._on_gradient)
            if parameter.is_cuda:
                self._timeline.follow(sys.modules["torch"].cuda, parameter.device)


class _Reporter:
    """One for the process, so that steps are counted across epochs."""

    def __init__(self) -> None:
        self._timeline = _Timeline()
        self._phases = _Phases(self._timeline)
        self.loss: Any = None
        self._copied_loss: Any = None
        self._line: dict[str, Any] = {"step": 0, "samples": 0}
        self._write_at = 0.0
        self._start_step: int | None = None
        self._has_warned = False

    def start_at(self, step: int | None, total_steps: int | None) -> None:
        if step is not None and step != self._start_step:  # Each epoch may pass the same one.
            self._line["step"] = self._start_step = int(step)
        if total_steps is not None:
            self._line["totalSteps"] = int(total_steps)

    def run(self, batches: Iterable[T]) -> Iterator[T]:
        self._timeline.mark("other")
        try:
            for batch in batches:
                self._phases.start_step()
                samples = _size_of(batch)
                yield batch
                del batch  # The program may want its memory for the next one.
                self._phases.end_step()
                self._line["step"] += 1
                self._line["samples"] += samples
                if time.monotonic() >= self._write_at:
                    self._write()
        finally:
            self._phases.end_step()
            if self._write_at:
                self._write()

    def _write(self) -> None:
        """Training matters more than its report, so nothing is raised. Silence would count as a hang."""
        self._write_at = time.monotonic() + _WRITE_EVERY_SECONDS
        line = {key: value for key, value in self._line.items() if value or key == "step"}
        for key, read in (("seconds", self._timeline.totals), ("loss", self._read_loss), ("rank", _rank)):
            try:
                line[key] = read()
            except Exception as error:
                self._warn(key, error)
        try:
            with open(os.environ["TENDER_PROGRESS"], "a") as file:
                file.write(json.dumps(line) + "\n")
        except OSError as error:
            self._warn("progress", error)

    def _warn(self, what: str, error: Exception) -> None:
        if not self._has_warned:
            self._has_warned = True
            print(f"tender: cannot report the {what}: {error!r}", file=sys.stderr)

    def _read_loss(self) -> float | None:
        """A loss on a GPU is copied in the background, and reported with a later line."""
        if self.loss is None:
            return None
        if not getattr(self.loss, "is_cuda", False):
            return float(self.loss.mean() if getattr(self.loss, "ndim", 0) else self.loss)
        value = None
        if self._copied_loss:
            copy, done = self._copied_loss
            if not done.query():
                return None
            value = float(copy)
        copy = self.loss.float().mean().to("cpu", non_blocking=True)
        self._copied_loss = copy, sys.modules["torch"].cuda.current_stream(self.loss.device).record_event()
        return value


class _Watched(Generic[T]):
    def __init__(self, batches: Iterable[T]) -> None:
        self._batches = batches
        self._iterator: Iterator[T] | None = None

    def __iter__(self) -> Iterator[T]:
        return _reporter.run(self._batches)

    def __next__(self) -> T:
        self._iterator = self._iterator or iter(self)
        return next(self._iterator)

    def __len__(self) -> int:
        return len(self._batches)  # type: ignore[arg-type]

    def __bool__(self) -> bool:
        return bool(self._batches)

    def __getattr__(self, name: str) -> Any:
        if name == "_batches":  # A copy is asked for attributes before it has any.
            raise AttributeError(name)
        return getattr(self._batches, name)


def _rank() -> int | None:
    return int(os.environ["RANK"]) if "RANK" in os.environ else None


def _is_compiling() -> bool:
    """A compiled optimizer has its hooks traced, and the clock would split its graph."""
    compiler = getattr(sys.modules["torch"], "compiler", None)
    return bool(getattr(compiler, "is_compiling", bool)())


def _size_of(batch: Any, depth: int = 3) -> int:
    """The length of the first array in it, or 0."""
    try:
        shape = getattr(batch, "shape", None)
    except RuntimeError:  # A nested tensor has none.
        return 0
    if isinstance(shape, tuple):
        return int(shape[0]) if shape else 0
    if depth == 0:
        return 0
    parts = (
        batch if isinstance(batch, (list, tuple)) else batch.values() if isinstance(batch, Mapping) else ()
    )
    for part in islice(parts, 4):
        if size := _size_of(part, depth - 1):
            return size
    return 0


_reporter = _Reporter()
