"""The user's own measures, as a study names them."""

from collections.abc import Mapping

from covsim.contracts import UserFunction
from covsim.errors import InputError
from covsim.study import importing
from covsim.study.settings import as_axis
from covsim.usercode import name_of


def measures_of(given: object) -> dict[str, UserFunction]:
    """By name: from a function or its `module:name`, a list of them, or a mapping from names."""
    if given is None:
        return {}
    if isinstance(given, Mapping) and set(given) != {"sweep"}:
        return {str(name): _function(one) for name, one in given.items()}
    functions = [_function(one) for one in as_axis(given)]
    named = {name_of(function): function for function in functions}
    if len(named) < len(functions):
        raise InputError("Two measures have the same name. Give a mapping, as in measure={'first': f, 'second': g}.")
    return named


def _function(given: object) -> UserFunction:
    function = importing.resolve(given) if isinstance(given, str) and ":" in given else given
    if not callable(function):
        raise InputError(
            f"measure={given} is not valid: give a function of your own, or name one as module:function. "
            "The built-in measures are always computed."
        )
    return function
