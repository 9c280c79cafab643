"""Calling other people's functions so that nothing they do can spoil a study."""

from covsim.usercode.calling import (
    RAISED,
    TIMED_OUT,
    Unreadable,
    call_each,
    kind_of_failure,
    never_works,
    seeded_globals,
)
from covsim.usercode.data import as_columns, as_terms, as_user_resamples, as_user_samples, levels_in, plain_columns
from covsim.usercode.lone_argument import ambiguity, may_mean_a_column
from covsim.usercode.signatures import check_parameters, name_of, only_named, parameters_of, required
