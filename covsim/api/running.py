"""`covsim.run`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from covsim.study.config import configure

if TYPE_CHECKING:
    from covsim.api.result import Result


def run(study: Any = None, /, *, overrides: Iterable[str] = (), **keys: Any) -> Result:
    """Run a study and return its `Result`.

    `study` is a shipped study's name, a YAML file, a mapping or a DictConfig. Keywords are the config's
    keys, and `overrides` are command-line words. Nothing is written unless there is an `out`.
    """
    config = configure(keys.pop("study", study), overrides, keys)
    # Imported only now, so that a mistake in the config is reported at once.
    from covsim.study.building import build

    built = build(config)
    from covsim.api.execution import execute

    return execute(built)
