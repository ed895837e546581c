"""Listens to the calls of a library's function."""

from __future__ import annotations

import functools
from typing import Any, Callable


def precede(owner: Any, name: str, listen: Callable[..., None]) -> None:
    """`listen` gets the positional arguments first. A version that lacks the function is left as it is."""
    original = getattr(owner, name, None)
    if original is None:
        return

    @functools.wraps(original)
    def call(*args: Any, **kwargs: Any) -> Any:
        listen(*args)
        return original(*args, **kwargs)

    setattr(owner, name, call)
