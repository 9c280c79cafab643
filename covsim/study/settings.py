"""The keys of a study other than its components, with their defaults and limits."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from covsim.errors import InputError, unknown
from covsim.study import spelling

MOST_N = 10**7
MOST_B = 10**7
MOST_EXPERIMENTS = 10**9
MOST_CELLS = 200_000
MOST_WORKERS = 1024
MOST_CONFIG_BYTES = 2**20
MOST_CONFIG_VALUES = 100_000
OTHER_WORDS = {
    "experiments": ("reps", "replications", "repetitions", "nsim", "n_sim", "nsims", "n_sims", "simulations"),
    "B": ("n_resamples", "resamples", "nboot", "n_boot"),
    "level": ("alpha", "confidence_level", "confidence", "conf", "conf_level"),
    "side": ("alternative",),
    "seed": ("random_state", "rng"),
    "workers": ("n_jobs", "ncores", "cores"),
}
OTHER_SIDES = {"greater": "lower", "less": "upper", "two-sided": "two", "two.sided": "two", "both": "two"}


def _plain(value: object) -> object:
    return value.tolist() if hasattr(value, "tolist") else value


def _number(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("it must be a number")
    if isinstance(value, str) and re.fullmatch(r"\d+\.?\d*%", value):
        raise ValueError(f"for {value} write {float(value[:-1]) / 100:g}")
    try:
        return float(value) if isinstance(value, str) else _plain(value)
    except ValueError:
        return value


def as_mapping_if_labelled(value: object) -> object:
    """A Series as a dict, and an array as a list."""
    if hasattr(value, "to_dict") and getattr(value, "ndim", 0) == 1:
        return value.to_dict() if value.index.dtype.kind != "i" else value.tolist()  # type: ignore[attr-defined]
    return _plain(value)


def as_axis(value: object) -> list[object]:
    """One value or several, as a list."""
    value = value["sweep"] if isinstance(value, Mapping) and set(value) == {"sweep"} else value
    if hasattr(value, "__len__") and getattr(value, "ndim", None) != 0 and len(value) > MOST_CELLS:
        raise ValueError(f"it has more than the limit of {MOST_CELLS:,} values")
    value = _plain(value)
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str | Mapping) else [value]


def _level(value: float) -> float:
    if not 0 < value < 1:
        hint = ""
        if 1 < value < 100:
            hint = f"; for {value:g}% write {value / 100:g}"
        elif value == 0:
            hint = "; a comma separates values, so write 0.95 with a point"
        raise ValueError(f"it must lie between 0 and 1{hint}")
    return value


Number = BeforeValidator(_number)
AXIS = (BeforeValidator(as_axis), AfterValidator(lambda values: list(dict.fromkeys(values))), Field(min_length=1))
Level = Annotated[float, Number, AfterValidator(_level)]
Sizes = Annotated[list[Annotated[int, Number, Field(ge=2, le=MOST_N)]], *AXIS]
Counts = Annotated[list[Annotated[int, Number, Field(ge=1, le=MOST_B)]], *AXIS]
Levels = Annotated[list[Level], *AXIS]
Experiments = Annotated[int, Number, Field(ge=1, le=MOST_EXPERIMENTS)]


class Checked(BaseModel):
    """Keys whose values are checked, and among which an unknown one is refused."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


class Axes(Checked):
    """What a scenario may set, beside components."""

    n: Sizes = []
    B: Counts = [1999]
    level: Levels = [0.95]
    side: Annotated[list[Literal["two", "lower", "upper"]], *AXIS] = ["two"]
    null_value: Annotated[list[Annotated[float | Literal["truth"] | None, Number]], *AXIS] = [None]
    experiments: Experiments = 10_000

    @model_validator(mode="after")
    def _one_side_has_room(self) -> Self:
        if self.side != ["two"] and min(self.level) <= 0.5:
            raise ValueError("A one-sided limit needs a level over 0.5")
        return self

    @property
    def combinations(self) -> int:
        """Of its values."""
        return max(len(self.n), 1) * len(self.B) * len(self.level) * len(self.side) * len(self.null_value)


class PublishedFigure(Checked):
    """A published figure, to be set beside the cell that the other keys pick out."""

    model_config = ConfigDict(extra="allow")
    value: float
    measure: str = "coverage"
    experiments: int | None = None


class Reference(Checked):
    """Published figures, to be shown beside the study's."""

    source: str
    experiments: int | None = None  # behind each figure; without it they are taken as exact
    figures: list[PublishedFigure] = []


class Execution(Checked):
    """Where and how the work is done. No number depends on it."""

    workers: Annotated[int, Number, Field(ge=1, le=MOST_WORKERS)] | None = None
    engine: object = "local"
    out: str | None = None
    progress: bool | None = None
    compile: bool = True


class Settings(Execution):
    """The keys that hold for a whole study. docs/config.md explains each."""

    name: str = "study"
    title: str = ""
    aims: str = ""
    seed: Annotated[int, BeforeValidator(_plain), Field(ge=0)] = 1
    truth: Annotated[object, BeforeValidator(as_mapping_if_labelled)] = None
    estimand: str | None = None
    terms: Annotated[list[str], *AXIS] | None = None
    measure: object = None
    exact: bool = False
    precision: float | None = Field(None, gt=0, lt=0.5)
    resume: bool = False
    timeout: float | None = Field(None, gt=0, le=10**7)  # seconds for one call of user code
    reference: Reference | None = None


def unknown_key(key: str, choices: Collection[str], fix: str = "") -> InputError:
    """The error for a key that is not among the `choices`. It may be another tool's word for one."""
    ours = next((name for name, words in OTHER_WORDS.items() if key.lower() in words and name in choices), None)
    if ours is None:
        return unknown("key", key, choices, fix)
    is_complement = key.lower() == "alpha"
    return InputError(f"Unknown key {key!r}. Did you mean {ours!r}{', which is 1 - alpha' if is_complement else ''}?")


def checked[Model: BaseModel](
    model: type[Model], values: Mapping[str, object], where: str = "", also: Iterable[str] = ()
) -> Model:
    """`model(**values)`, or one message that gives the key, the value and what is allowed."""
    values = {
        name: spelling.settled(value, spelling.field_type(model, name), f"{where}.{name}".removeprefix("."))
        for name, value in values.items()
    }
    try:
        return model(**values)
    except ValidationError as error:
        problems = error.errors()
    first = next((problem for problem in problems if problem["type"] == "extra_forbidden"), problems[0])
    path = [part for part in first["loc"] if isinstance(part, str) and "[" not in part]
    key = ".".join(filter(None, [where, *path]))
    if first["type"] == "extra_forbidden":
        choices = [*model.model_fields, *also] if len(path) == 1 else []
        if where:
            raise unknown(f"parameter of {where}", ".".join(path), choices)
        raise unknown_key(".".join(path), choices)
    if first["type"] == "missing":
        raise InputError(f"{key} is missing. Give it a value, as in {key}=VALUE.")
    reason = first["msg"].removeprefix("Value error, ").replace("Input should", "it must")
    if isinstance(first["input"], Mapping) and set(first["input"]) == {"sweep"} and first["type"].endswith("_type"):
        typed = ",".join(map(str, first["input"]["sweep"][:9]))
        raise InputError(f"{key}={typed} is not valid: it takes one value, and a comma separates several.")
    if path[:1] == ["null_value"] and first["type"] == "float_parsing":
        key, reason = "null_value", "it must be a number, or truth"
    if path == ["side"] and str(first["input"]) in OTHER_SIDES:
        reason = f"for that, write side={OTHER_SIDES[first['input']]}"
    if first["type"].endswith("_parsing") and "," in str(first["input"]):
        reason = f"write several values as [{first['input']}], and a large number without commas"
    if first["type"] == "less_than_equal" and first["ctx"]["le"] >= MOST_WORKERS:
        reason = f"the limit is {first['ctx']['le']:,}"
    shown = f"={str(first['input'])[:80]} is not valid" if path else ""
    raise InputError(f"{key}{shown}: {reason.rstrip('.')}.".removeprefix(": "))


def check_size(cells: int) -> None:
    """Refuse a grid that is over the limit."""
    if cells > MOST_CELLS:
        raise InputError(f"The grid has {cells:,} cells, over the limit of {MOST_CELLS:,}. Split it into studies.")
