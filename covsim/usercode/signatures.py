"""What a user's function is called, and what it takes."""

import inspect
from annotationlib import Format
from collections.abc import Mapping

from covsim.contracts import UserFunction
from covsim.errors import unknown


def name_of(function: UserFunction) -> str:
    """As labels and messages show it."""
    name = getattr(getattr(function, "func", function), "__name__", type(function).__name__)
    return name.strip("<>")


def parameters_of(function: UserFunction) -> dict[str, inspect.Parameter]:
    """Its parameters, by name. Its annotations stay text, since they may name what only a type checker imports."""
    try:
        return dict(inspect.signature(function, annotation_format=Format.STRING).parameters)
    except ValueError:  # some functions written in C do not say
        return {"sample": inspect.Parameter("sample", inspect.Parameter.POSITIONAL_ONLY)}


def required(parameters: Mapping[str, inspect.Parameter]) -> list[str]:
    """The names of those that have no default."""
    return [
        name
        for name, parameter in parameters.items()
        if parameter.default is parameter.empty
        and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    ]


def check_parameters(function: UserFunction, given: Mapping[str, object]) -> None:
    """Refuse a parameter that `function` does not take."""
    for name in given.keys() - only_named(function, given).keys():
        raise unknown(f"parameter of {name_of(function)}", name, parameters_of(function))


def only_named(function: UserFunction, values: Mapping[str, object]) -> dict[str, object]:
    """Those of the `values` that `function` takes."""
    parameters = parameters_of(function)
    takes_all = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    return {name: value for name, value in values.items() if takes_all or name in parameters}
