"""From what a caller gives to a checked study."""

from __future__ import annotations

from typing import TYPE_CHECKING

from covsim.study.config import configure
from covsim.study.overrides import Words

if TYPE_CHECKING:
    from covsim.study.study import Study


def checked_study(study: object, words: Words) -> Study:
    """The components take a second to import, so a mistake in the config is reported before they are."""
    config = configure(study, words)
    from covsim.study.building import build

    return build(config)
