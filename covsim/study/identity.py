"""Components and samples as plain data, from which stored configs and the keys of cells are made."""

import hashlib
import inspect
import math
import os
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from covsim.contracts import Component, Samples
from covsim.populations.finite import Finite
from covsim.streams import digest
from covsim.study import entries, importing, spelling


def plain(value: object, exact: bool = False) -> Any:
    """JSON for a component or parameter: to run it again, or, if `exact`, to notice when it changes."""
    if isinstance(value, Component):
        return _as_entry(value, exact)
    if isinstance(value, spelling.Spelled):
        return value.expression or plain(value.value, exact)
    if isinstance(value, np.generic):
        return plain(value.item(), exact)
    if isinstance(value, float):
        if not math.isfinite(value):
            return str(value)
        return int(value) if exact and value.is_integer() else value
    if value is None or isinstance(value, int | str):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return {str(key): plain(item, exact) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item, exact) for item in value]
    if hasattr(value, "__array__") and not isinstance(value, type):
        array = np.asarray(value)
        content = (array.astype(str) if array.dtype.kind == "O" else array).tobytes()
        return f"<data {array.shape} {hashlib.blake2b(content, digest_size=12).hexdigest()}>"
    if exact and isinstance(value, partial):
        return plain([value.func, value.args, value.keywords], exact)
    name = importing.name_for(value)
    return name.rpartition(os.sep)[2] + _source(value) if exact else name


def _as_entry(component: Component, exact: bool) -> entries.Entry:
    parameters = entries.parameters_of(component)
    if exact and isinstance(component, Finite):
        parameters |= {"path": None, "data": component.content}
    target = plain(type(component), exact and component.is_users_class and component.is_user_code)
    return {"_target_": target} | {name: plain(x, exact) for name, x in parameters.items() if x is not None}


def _source(function: Any) -> str:
    """A hash of the code, where there is any to see. What it calls or closes over stays unseen."""
    try:
        return digest(inspect.getsource(function))
    except OSError, TypeError:
        return ""


def fingerprint(samples: Samples) -> str:
    """Of the first sample, so that a library whose generator has changed cannot mix two sets of samples."""
    heads = [column[0][:50].tolist() for column in samples.columns.values()]
    return digest([[f"{x:.6g}" if isinstance(x, float) else str(x) for x in head] for head in heads])
