"""From what a caller gives to a checked study."""

from covsim.study.config import configure
from covsim.study.overrides import Words
lazy from covsim.study.building import build
lazy from covsim.study.study import Study


def checked_study(study: object, words: Words) -> Study:
    """The components take a second to import, so a mistake in the config is reported before they are."""
    config = configure(study, words)
    return build(config)
