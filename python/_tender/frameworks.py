"""Takes the step, the total, the loss and what is logged from Lightning or Hugging Face's Trainer."""

from __future__ import annotations

import functools
import math
import re
from typing import Any

from _tender import calls, channel, guard, imports, loss
from _tender.loop import loop
from _tender.torch_hooks import note_loss

# Status has its own step, loss and speed.
_SHOWN_ELSEWHERE = re.compile(r"step|loss|total_flos|.*_(runtime|samples_per_second|steps_per_second)")


def install() -> None:
    for package in ("lightning.pytorch", "pytorch_lightning"):
        imports.after(f"{package}.trainer.call", _watch_lightning)
        imports.after(f"{package}.trainer.trainer", lambda module: _watch_lightning(module.Trainer))  # 1.x
    imports.after("transformers.trainer_callback", _watch_callbacks)
    imports.after("transformers.trainer", _watch_training_step)


def _watch_lightning(owner: Any) -> None:
    calls.precede(owner, "_call_callback_hooks", _on_lightning_event)


@guard.harmless
def _on_lightning_event(trainer: Any, event: str = "", outputs: Any = None, *_: Any) -> None:
    if loop.own_file:
        return
    if event == "on_train_batch_end":
        if trainer.global_step != loop.step:
            value = outputs.get("loss") if isinstance(outputs, dict) else outputs
            batches = trainer.accumulate_grad_batches  # Lightning has divided by it.
            note_loss(loss.FRAMEWORK, value * batches if value is not None and batches > 1 else value)
            if loop.is_due():
                _log_lightning(trainer)
            loop.end_step(trainer.global_step)
    elif event in ("on_validation_end", "on_test_end"):
        _log_lightning(trainer)
    elif event == "on_train_start":
        loop.framework_counts, loop.step = True, trainer.global_step
        # The estimate counts batches, and global_step the steps of every optimizer.
        total = trainer.estimated_stepping_batches if len(trainer.optimizers) == 1 else trainer.max_steps
        loop.total_steps = int(total) if 0 < total < math.inf else None
    elif event in ("on_train_end", "on_exception"):
        loop.framework_counts = False
        _log_lightning(trainer)
        loop.finish()


def _log_lightning(trainer: Any) -> None:
    # The public callback_metrics computes what is outstanding, which can start a collective.
    if not getattr(trainer, "sanity_checking", False):
        _log(getattr(getattr(trainer, "_logger_connector", None), "_callback_metrics", {}))


def _log(values: dict[str, Any]) -> None:
    if channel.rank() == 0:
        loop.log({name: value for name, value in values.items() if not _SHOWN_ELSEWHERE.fullmatch(str(name))})


def _watch_callbacks(module: Any) -> None:
    calls.precede(module.CallbackHandler, "call_event", _on_trainer_event)


@guard.harmless
def _on_trainer_event(_: Any, event: str = "", arguments: Any = None, state: Any = None, *__: Any) -> None:
    if loop.own_file:
        return
    if event == "on_step_end":
        loop.total_steps = state.max_steps
        loop.end_step(state.global_step)
    elif event == "on_log" and state.log_history:
        _log(state.log_history[-1])
    elif event == "on_train_begin":
        loop.framework_counts = True
    elif event == "on_train_end":
        loop.framework_counts = False
        loop.finish()


def _watch_training_step(module: Any) -> None:
    original = module.Trainer.training_step

    @functools.wraps(original)
    def training_step(*args: Any, **kwargs: Any) -> Any:
        part = original(*args, **kwargs)
        note_loss(loss.FRAMEWORK, part)
        return part

    module.Trainer.training_step = training_step
