"""A thread that tells the agent whether the process is at work, and if not, where it is."""

from __future__ import annotations

import _thread
import contextlib
import json
import os
import signal
import sys
import threading
import time
from typing import Any, Callable

from _tender import channel, guard, stacks
from _tender.collectives import Collectives
from _tender.loop import loop


class _Pulse:
    def __init__(self) -> None:
        self.pid = os.getpid()
        self.busy = _thread.allocate_lock()
        self.printed = self.chatter = False
        self._main = threading.main_thread().ident or 0
        self._collectives = Collectives()
        self._work = (0, 0)
        self._worked_at = time.monotonic()
        self._loader_stack: str | None = None
        self._helper = False
        self._question = 0

    def run(self) -> None:
        interval = min(1.0, channel.settings["patience"] / 3)
        while guard.on:
            with self.busy:
                guard.harmless(self._beat)()
                guard.harmless(self._answer)()
            time.sleep(interval)

    def _beat(self) -> None:
        work, self._work = self._work, (loop.work, len(sys.modules))
        state = {"worked": True} if work != self._work else self._look()
        if state.get("worked"):
            self._worked_at, self._loader_stack = time.monotonic(), None
        if state.get("helper") and self._helper:
            return
        self._helper = bool(state.get("helper"))
        state["printed"], state["chatter"], self.printed, self.chatter = (
            self.printed,
            self.chatter,
            False,
            False,
        )
        _send(state)

    def _answer(self) -> None:
        """For `tender-agent stacks`, which asks with a number in a file."""
        folder = channel.settings["folder"]
        with contextlib.suppress(OSError, ValueError):
            with open(f"{folder}/question", "rb") as file:
                question = int(file.read())
            if question == self._question:
                return
            main = stacks.frames_of(self._main)
            frames = stacks.frames_of(loop.thread) or main
            # The record of a job that is at work is long, and out of date before it is read.
            pending = self._collectives.pending() if time.monotonic() - self._worked_at > 1 else {}
            answer = {
                "question": question,
                "helper": stacks.is_helper(main),
                "stack": stacks.describe(frames),
                "waiting": bool(pending) or stacks.waits_for_ranks(frames, self._collectives.recorded),
                **_identity(),
                **pending,
            }
            with open(f"{folder}/{self.pid}.answer", "wb") as file:
                file.write(json.dumps(answer).encode())
            self._question = question

    def _look(self) -> dict[str, Any]:
        loop.catch_up()
        main = stacks.frames_of(self._main)
        if stacks.is_helper(main):
            return {"helper": True}
        frames = stacks.frames_of(loop.thread) or main
        if self._collectives.have_moved() or stacks.is_at_work(frames):
            return {"worked": True}
        stalled = time.monotonic() - self._worked_at >= channel.settings["patience"]
        if stalled and self._loader_stack is None:
            self._loader_stack = stacks.of_awaited_loader(loop.fetching)
        pending = self._collectives.pending()
        return {
            "stack": (self._loader_stack or "") + stacks.describe(frames),
            "waiting": bool(pending) or stacks.waits_for_ranks(frames, self._collectives.recorded),
            "crashed": stacks.has_crashed(main),
            **pending,
        }


_pulse: _Pulse | None = None


def _identity() -> dict[str, Any]:
    trains = bool(loop.steps_seen or channel.group()) and not loop.muted
    return {"pid": os.getpid(), "rank": channel.rank(), "trains": trains}


def _send(state: dict[str, Any]) -> None:
    with contextlib.suppress(OSError):  # A full disk may get room again.
        channel.send({**_identity(), **state})


def start(on_exit: Callable[[], None] | None = None) -> None:
    """May be called again. A process that multiprocessing has forked calls `on_exit` at its end."""
    global _pulse
    if _pulse and _pulse.pid == os.getpid():
        return
    if _pulse is None:
        guard.when_off.append(lambda: _send({"off": True}))
        for stream in (sys.__stdout__, sys.__stderr__):
            _tell_writers_apart(stream)
    elif on_exit and "multiprocessing.util" in sys.modules:
        sys.modules["multiprocessing.util"].Finalize(None, on_exit, exitpriority=0)
    _pulse = _Pulse()
    stacks.allow_dumps()
    # The agent asks only those that it knows for a stack, and the script may never let the thread run.
    _send({"worked": True})
    # The script's signals are not for this thread. Nor is it a Thread, which the script could list and join.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    try:
        _thread.start_new_thread(_pulse.run, ())
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def stop() -> None:
    """A thread that is inside PyTorch when the interpreter shuts down would abort the process."""
    if _pulse and _pulse.pid == os.getpid() and _pulse.busy.acquire(timeout=2):
        guard.harmless(_send)({"crashed": hasattr(sys, "last_value")})
        with contextlib.suppress(OSError):
            os.unlink(stacks.dump_file(_pulse.pid))


def _tell_writers_apart(stream: Any) -> None:
    original = getattr(stream, "write", None)
    if original is None:
        return

    def write(text: str) -> Any:
        if _pulse and _thread.get_ident() == loop.thread:
            _pulse.printed = True
        elif _pulse:
            _pulse.chatter = True
        return original(text)

    stream.write = write
