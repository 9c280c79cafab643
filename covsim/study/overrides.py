"""`key=value` words from the command line, in Hydra's grammar but kinder to plain text."""

import re
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any, NamedTuple

lazy from hydra.core.override_parser.overrides_parser import OverridesParser
lazy from hydra.errors import HydraException

from covsim.errors import InputError
from covsim.study import spelling
from covsim.study.settings import MOST_CELLS, MOST_CONFIG_BYTES

# Their values are text, even where it looks like a number or a list.
TEXT_KEYS = {"out", "path", "name", "title", "aims", "formula", "baseline", "address", "encoding", "sheet"}
_WORD = re.compile(r"(\+\+|\+|~)?([^=]+)(?:=(.*))?", re.DOTALL)
_QUOTED = re.compile(r"""('(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")""")
_BARE_WORD = re.compile(r"(?:^|(?<=[\[,:(]))[^\[\]{}(),:]+(?=$|[\],})])")


class Override(NamedTuple):
    """One change to a study."""

    action: str  # "" sets, "+" adds, "~" removes
    path: tuple[str, ...]
    value: Any


Words = Iterable[str | Override]


def parse(words: Words) -> list[Override]:
    """Those that are overrides already stay as they are."""
    if isinstance(words, str):
        words = [words]
    return [word if isinstance(word, Override) else _parse_one(word) for word in words]


def from_keywords(keywords: Mapping[str, object]) -> list[Override]:
    """A keyword that is None changes nothing."""
    return [Override("", tuple(key.split(".")), value) for key, value in keywords.items() if value is not None]


def _parse_one(word: str) -> Override:
    if len(word) > MOST_CONFIG_BYTES:
        raise InputError(f"An override is longer than the limit of {MOST_CONFIG_BYTES:,} characters.")
    match = _WORD.fullmatch(word)
    if not match or (match[3] is None and match[1] != "~"):
        raise InputError(f"Cannot read {word!r}: an override is key=value, as in n=25.")
    path, text = tuple(match[2].strip().split(".")), match[3]
    if re.match(r"hydra\b", path[0]):
        raise InputError(f"{match[2]} has no effect here: covsim uses Hydra only to compose. For the folder, use out=.")
    if text is None:
        return Override("~", path, None)
    is_text = path[-1] in TEXT_KEYS and text[:1] not in ("'", '"', "[") and text != "null"
    return Override((match[1] or "")[:1], path, text if is_text else _as_typed(path[-1], text))


def _as_typed(key: str, text: str) -> object:
    """The value, with each word that a number or switch would change kept as it was spelled."""
    if re.match(r"\s*(range|sort|int|float|bool|str)\(", text) or "${" in text:
        return _value(text)
    parts = _QUOTED.split(text)
    for bare in parts[::2]:
        for words in re.findall(r"[-\d.]+(?:,[-\d.]+)+", bare):
            spelling.refuse_thousands(key, words.split(","), is_bracketed=text.startswith("["))
    parts[::2] = [_BARE_WORD.sub(_marked, bare) for bare in parts[::2]]
    return spelling.unmarked(_value("".join(parts), text))


def _keeps_spelling(word: str) -> bool:
    # To Hydra, `no` and `off` are text already.
    return spelling.needs_mark(word) and word.lower() not in ("yes", "no", "on", "off")


def _marked(match: re.Match[str]) -> str:
    word = match[0].strip()
    return f"'{spelling.MARK}{word}'" if _keeps_spelling(word) else match[0]


def _value(text: str, typed: str | None = None) -> object:
    try:
        override = OverridesParser.create().parse_override(f"key={text}")
    except HydraException as error:
        if re.match(r"\s*(range|choice|sort|shuffle)\(", text):
            raise InputError(f"Cannot read {text!r}: {str(error).splitlines()[0]}") from None
        return _unquoted(typed or text)
    if not override.is_sweep_override():
        return override.value()
    if override.is_range_sweep():
        return {"sweep": _range(override.value(), text)}
    if not override.is_choice_sweep():
        raise InputError(f"Cannot read {text!r}: an axis is a list of values, a,b,c or range(start,stop,step).")
    return {"sweep": [getattr(choice, "text", choice) for choice in override.sweep_iterator()]}


def _range(sweep: Any, text: str) -> list[float]:
    """In decimals, so that range(0.1,0.4,0.1) ends with 0.3."""
    start, stop, step = (Decimal(str(part)) for part in (sweep.start, sweep.stop, sweep.step))
    if not step or not (stop - start).is_finite() or (stop - start) / step > MOST_CELLS:
        raise InputError(f"{text} has more than the limit of {MOST_CELLS:,} values.")
    kind = int if isinstance(sweep.start + sweep.step, int) else float
    count = ((stop - start) / step).to_integral_value("ROUND_CEILING")
    return [kind(start + i * step) for i in range(int(count))]


def _unquoted(text: str) -> object:
    """Text that Hydra would want in quotes: commas outside brackets still separate values."""
    is_list = text.startswith("[") and text.endswith("]")
    parts = re.split(r",(?![^(]*\))", text[1:-1] if is_list else text)
    if len(parts) == 1 and not is_list:
        return text
    values = [_as_typed("", part.strip()) if "," not in part else part.strip() for part in parts]
    return values if is_list else {"sweep": values}
