"""Values as people type them. A word keeps its spelling until the key that takes it says what it must be.

So `1.10` is a number for `sigma` but a name for `column`, and `2.000` is not silently 2 for `B`.
"""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated, Literal, Self, get_args, get_origin

from pydantic import BaseModel

from covsim.errors import InputError

MARK = "\ue000"  # a private-use character, which carries a spelling through Hydra's parsers

_WHOLE = re.compile(r"[-+]?[0-9]+(_[0-9]+)*")
_REAL = re.compile(r"[-+]?(([0-9]+(_[0-9]+)*\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?|\.?(inf|nan))", re.IGNORECASE)
_SWITCHES = {"true": True, "false": False, "yes": True, "no": False, "on": True, "off": False}
_POINT_FOR_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}(\.[0-9]{3})+")


class Spelled(str):
    """Text that may also stand for `value`. If it came from the environment, `expression` is shown in its place."""

    value: object
    expression: str | None

    @classmethod
    def of(cls, text: str, value: object, expression: str | None = None) -> Self:
        """The text, with what else it stands for."""
        spelled = cls(text)
        spelled.value = value
        spelled.expression = expression
        return spelled


def reading(text: str) -> int | float | bool | None:
    """The number or switch that a word can stand for. A leading zero never means octal."""
    if _WHOLE.fullmatch(text):
        return int(text)
    if _REAL.fullmatch(text):
        return float(re.sub(r"\.(?=[in])", "", text.lower()))
    return _SWITCHES.get(text.lower())


def needs_mark(text: str) -> bool:
    """Whether reading the word as a number or switch would lose how it was spelled."""
    value = reading(text)
    return value is not None and str(value) != text


def unmarked(value: object) -> object:
    """Parsed data, with each marked word as `Spelled`."""
    if isinstance(value, dict):
        return {str(unmarked(key)) if isinstance(key, str) else key: unmarked(item) for key, item in value.items()}
    if isinstance(value, list):
        return [unmarked(item) for item in value]
    if not isinstance(value, str) or MARK not in value:
        return value
    text = value.replace(MARK, "")
    return text if reading(text) is None else Spelled.of(text, reading(text))


def _kinds(annotation: object) -> set[object]:
    """The types of the single values that a field takes, alone or in lists and mappings."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        return {type(option) for option in arguments}
    if origin is None:
        return {annotation}
    if origin is Annotated:
        arguments = arguments[:1]
    elif origin is dict:
        arguments = arguments[1:]
    return {kind for part in arguments if not isinstance(part, list) for kind in _kinds(part)}


def field_type(model: type[BaseModel], name: str) -> object:
    """The annotation of a field; `object` for a parameter of the user's own."""
    field = model.model_fields.get(name)
    return field.annotation if field else object


def settled(value: object, annotation: object, key: str, keep_private: bool = False) -> object:
    """`value` with each `Spelled` in it as text where the field takes text, and as its number or switch elsewhere."""
    return _settled(value, _kinds(annotation), key, keep_private) if isinstance(value, str | list | dict) else value


def _settled(value: object, kinds: set[object], key: str, keep_private: bool) -> object:
    if type(value) is list:
        return [_settled(item, kinds, key, keep_private) for item in value]
    if type(value) is dict:
        model = next((kind for kind in kinds if isinstance(kind, type) and issubclass(kind, BaseModel)), None)
        return {
            name: _settled(item, _kinds(field_type(model, name)) if model else kinds, key, keep_private)
            for name, item in value.items()
        }
    if isinstance(value, str) and kinds & {int, float, str} == {int} and _POINT_FOR_THOUSANDS.fullmatch(value):
        small = f"{float(value):g} or " if value.count(".") == 1 else ""
        raise InputError(f"{key}={value} could be {small}{value.replace('.', '')}. Write a whole number without marks.")
    if not isinstance(value, Spelled):
        return value
    if keep_private and value.expression and not kinds & {int, float, bool}:
        return value
    is_code = not kinds & {int, float} and re.fullmatch(r"0[0-9]+", value)  # such as a postal one, for user code
    return str(value) if str in kinds or is_code else value.value


def refuse_thousands(key: str, words: Sequence[str], is_bracketed: bool = False) -> None:
    """Refuse words, parted by bare commas, that may be one number with thousands marks.

    That is so where three digits follow a single one, or begin with a zero. `25,200` is two numbers, and so is
    a pair within a longer rising list such as `2,5,100`.
    """
    numbers = [reading(word) for word in words]
    rises = all(a is not None and b is not None and a < b for a, b in pairwise(numbers))
    is_plainly_a_list = rises and (is_bracketed or len(words) > 2)
    for first, second in pairwise(words):
        if not (re.fullmatch(r"-?[1-9][0-9]{0,2}", first) and re.fullmatch(r"[0-9]{3}(\.[0-9]+)?", second)):
            continue
        too_few = 39 if key == "B" else 10  # fewer resamples have no 95% limits
        if second.startswith("0") or (abs(int(first)) < too_few and not is_plainly_a_list):
            raise InputError(
                f"In {key}, {first},{second} could be one number or two. Write {first}{second} for one; for two, "
                f"put a space after the comma, as in '{first}, {reading(second)}'."
            )
