"""Puts the parts of the hook together, once the script has imported torch."""

from __future__ import annotations

import sys
from typing import Any

from _tender import (
    channel,
    collectives,
    frameworks,
    group,
    guard,
    imports,
    pulse,
    rendezvous,
    saves,
    torch_hooks,
)
from _tender.loop import loop


def start(torch: Any) -> None:
    torch_hooks.install(torch)
    frameworks.install()
    saves.install(torch)
    group.install()
    collectives.install()
    rendezvous.install()
    loop.on_step = _on_step
    guard.at_exit += [_finish, pulse.stop]
    pulse.start()


def _on_step(steps_seen: int) -> bool:
    if steps_seen == 1:
        imports.close_listener()
        if not channel.claim_rank():
            loop.muted = True
            return False
        pulse.start(on_exit=guard.run_exit_handlers)
    return not group.check(final=steps_seen >= group.STEPS_OF_GRACE)


@guard.harmless
def _finish() -> None:
    loop.finish()
    loop.write_metrics(True)
    if loop.steps_seen and loop.on_step and not loop.muted and not hasattr(sys, "last_value"):
        group.check(final=True)
