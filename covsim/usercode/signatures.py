"""What a user's function is called, and what it takes."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from covsim.errors import unknown


def name_of(function: Callable[..., Any]) -> str:
    name = getattr(getattr(function, "func", function), "__name__", type(function).__name__)
    return name.strip("<>")


def parameters_of(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    try:
        return dict(inspect.signature(function).parameters)
    except ValueError:  # some functions written in C do not say
        return {"sample": inspect.Parameter("sample", inspect.Parameter.POSITIONAL_ONLY)}


def required(parameters: Mapping[str, inspect.Parameter]) -> list[str]:
    return [
        name
        for name, parameter in parameters.items()
        if parameter.default is parameter.empty
        and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    ]


def check_parameters(function: Callable[..., Any], given: Mapping[str, Any]) -> None:
    """Refuse a parameter that `function` does not take."""
    parameters = parameters_of(function)
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        for name in given.keys() - parameters.keys():
            raise unknown(f"parameter of {name_of(function)}", name, parameters)
