"""Keeping the environment's values, and the author's folders, out of what people pass on."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path

lazy from omegaconf import OmegaConf
lazy from omegaconf.errors import OmegaConfBaseException

from covsim.errors import InputError
from covsim.study.spelling import Spelled

FROM_ENVIRONMENT = "${oc.env:"
HOME = FROM_ENVIRONMENT + ("USERPROFILE}" if os.name == "nt" else "HOME}")
NAMING_CODE = ("_target_", "call", "truth", "curve", "se", "measure")
_VARIABLE = re.compile(r"\$\{oc\.env:\s*(\w+)")
_REFERENCE = re.compile(r"\$\{[^:{}]*\}")  # to another key of the config
SHORTEST = 4  # a shorter value would match by chance in other text


def with_origins(value: object, written: object) -> object:
    """Resolved data, in which each value from the environment remembers the expression that was `written` for it."""
    named = set(_VARIABLE.findall(str(written)))
    # A config may be part of a larger one, whose expressions it only refers to.
    variables = {name: text for name, text in os.environ.items() if name in named or len(text) >= 4 * SHORTEST}
    return _with_origins(value, written, variables)


def _with_origins(value: object, written: object, variables: Mapping[str, str]) -> object:
    if isinstance(value, dict):
        return {
            key: _with_origins(item, written.get(key) if isinstance(written, dict) else written, variables)
            for key, item in value.items()
        }
    if isinstance(value, list):
        parts = written if isinstance(written, list) else [written] * len(value)
        return [_with_origins(item, part, variables) for item, part in zip(value, parts, strict=True)]
    if value is None or not isinstance(written, str) or "${" not in written:
        return value
    if FROM_ENVIRONMENT in written and not _REFERENCE.search(written) and ("oc.decode" not in written):
        return Spelled.of(str(value), value, written)
    expression = str(value)
    for name, text in sorted(variables.items(), key=lambda item: -len(item[1])):
        if text and (text == expression or len(text) >= SHORTEST):
            expression = expression.replace(text, f"{FROM_ENVIRONMENT}{name}}}")
    if expression == str(value):
        return value
    return Spelled.of(str(value), value, expression if isinstance(value, str) else f"${{oc.decode:{expression}}}")


def with_environment(value: object) -> object:
    """Plain data, such as a stored config or an override, with its `${oc.env:...}` looked up."""
    if type(value) is dict:
        return {key: with_environment(item) for key, item in value.items()}
    if type(value) is list:
        return [with_environment(item) for item in value]
    if not isinstance(value, str) or FROM_ENVIRONMENT not in value:
        return value

    try:
        resolved = OmegaConf.create([str(value)])[0]
    except OmegaConfBaseException as error:
        raise InputError(f"{value} cannot be resolved: {str(error).splitlines()[0]}") from None
    return with_origins(resolved, str(value))


def secrets_in(value: object) -> Iterator[tuple[str, str]]:
    """Each text that came from the environment, with the expression to show for it."""
    if type(value) in (dict, list):
        for item in value.values() if isinstance(value, dict) else value:  # type: ignore[attr-defined]
            yield from secrets_in(item)
    elif isinstance(value, Spelled) and value.expression:
        yield str(value), value.expression
        for name in _VARIABLE.findall(value.expression):
            yield os.environ.get(name, ""), f"{FROM_ENVIRONMENT}{name}}}"


def _home() -> str:
    return os.path.expanduser("~").rstrip(os.sep) + os.sep


def scrubbed(message: str, secrets: Mapping[str, str]) -> str:
    """A message without the `secrets`, and without the current folder or the home folder."""
    for text in sorted(secrets, key=len, reverse=True):
        if len(text) >= SHORTEST:
            message = message.replace(text, secrets[text])
    for folder, short in ((os.getcwd() + os.sep, ""), (_home(), "~" + os.sep)):
        if folder.count(os.sep) > 1 + folder.startswith(2 * os.sep):
            message = message.replace(folder, short)
    return message


def with_texts_changed(value: object, change: Callable[[str, str], str], key: str = "") -> object:
    """A config with `change(text, key)` for each text that does not come from the environment."""
    if isinstance(value, dict):
        keys = {k: key if k == "sweep" or key == "measure" else str(k) for k in value}
        return {k: with_texts_changed(item, change, keys[k]) for k, item in value.items()}
    if isinstance(value, list):
        return [with_texts_changed(item, change, key) for item in value]
    return change(value, key) if isinstance(value, str) and FROM_ENVIRONMENT not in value else value


def portable(value: object, folder: Path, key: str = "") -> object:
    """A config as it is stored in `folder`: its files are named from there, or else from the home folder."""
    return with_texts_changed(value, partial(_portable_text, folder), key)


def _portable_text(folder: Path, value: str, key: str) -> str:
    if key == "path":
        return _seen_from(folder, value)
    if key in NAMING_CODE and os.path.isabs(value):
        module, _, name = value.rpartition(":")
        return f"{_seen_from(folder, module.removesuffix('.py') + '.py')}:{name}"
    return _from_home(value)


def _from_home(path: str) -> str:
    return f"{HOME}{os.sep}{path.removeprefix(_home())}" if path.startswith(_home()) and len(_home()) > 1 else path


def _seen_from(folder: Path, file: str) -> str:
    origin = os.path.realpath(folder)
    target = os.path.realpath(os.path.dirname(file))
    target = os.path.join(target, os.path.basename(file))
    home = os.path.realpath(_home()) + os.sep
    if target.startswith(home) and not (origin + os.sep).startswith(home):
        return f"{HOME}{os.sep}{target.removeprefix(home)}"
    return os.path.relpath(target, origin) if Path(origin).anchor == Path(target).anchor else target
