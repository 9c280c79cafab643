"""Users' code as bytes for a worker."""

import io
from annotationlib import Format, get_annotations
from contextlib import ExitStack
from types import FunctionType

import cloudpickle

from covsim.errors import InputError, describe


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """cloudpickle evaluates a function's annotations, which may name what only a type checker imports.

    Such a function has them as text until `undoing` ends.
    """

    def __init__(self, file: io.BytesIO, undoing: ExitStack) -> None:
        super().__init__(file)
        self.undoing = undoing

    def reducer_override(self, value: object) -> object:
        if isinstance(value, FunctionType):
            try:
                get_annotations(value)
            except NameError:
                self.undoing.callback(setattr, value, "__annotate__", value.__annotate__)
                value.__annotations__ = get_annotations(value, format=Format.STRING)
        return super().reducer_override(value)


def pack(shared: object) -> bytes:
    """As bytes that a worker can unpack, even of a lambda."""
    try:
        with io.BytesIO() as file, ExitStack() as undoing:
            _Pickler(file, undoing).dump(shared)
            return file.getvalue()
    except Exception as error:
        raise InputError(
            f"Your code cannot be sent to a worker ({describe(error)}). Move it to a module, or use workers=1."
        ) from None


def can_be_sent(shared: object) -> bool:
    """Whether a worker could be given it."""
    try:
        return bool(pack(shared))
    except InputError:
        return False
