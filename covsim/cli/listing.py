"""`covsim list`."""

import inspect
from collections.abc import Iterator
from typing import Literal, get_args, get_origin

import yaml
from pydantic.fields import FieldInfo

from covsim.errors import unknown
from covsim.study import catalogue
from covsim.study.importing import resolve

ALSO = {
    "population": "Also: any scipy.stats name, a file (path=), or your function as module:function.",
    "statistic": "Also: your function, as module:function.",
    "method": "Also: your function, as module:function.",
}


def _parameter(name: str, field: FieldInfo) -> str:
    default = "..." if field.is_required() else field.get_default(call_default_factory=True)
    options = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
    if 1 < len(options) <= 6:
        return f"{name}={'|'.join(map(str, [default, *(option for option in options if option != default)]))}"
    return f"{name}={getattr(default, 'kind', 'auto' if default is None else str(default).lower())}"


def _components(group: str) -> Iterator[str]:
    for name in catalogue.built_in_names(group):
        kind = resolve(catalogue.built_in(group, name)["_target_"])
        yield f"  {name:<20}{(inspect.getdoc(kind) or '').splitlines()[0].replace('`', '')}"
        if kind.model_fields:
            yield " " * 24 + " ".join(_parameter(*item) for item in kind.model_fields.items())
    if group in ALSO:
        yield f"  {ALSO[group]}"


def _studies() -> Iterator[str]:
    for name, path in catalogue.shipped_studies().items():
        yield f"  {name:<22}{yaml.safe_load(path.read_bytes()).get('title', '')}"


def listing(only: str | None) -> str:
    """Of one group, or of all."""
    groups = [*catalogue.GROUPS, "study"]
    plural = {group: f"{group}s" for group in groups} | {"study": "studies"}
    wanted = [group for group in groups if only in (None, group, plural[group])]
    if not wanted:
        raise unknown("group", only, groups)
    return "\n\n".join(
        "\n".join([group, *(_studies() if group == "study" else _components(group))]) for group in wanted
    )
