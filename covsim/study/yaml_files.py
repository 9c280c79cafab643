"""Loading one YAML file, so that its labels stay text and its numbers mean what they seem to."""

from itertools import pairwise
from pathlib import Path

import yaml
from omegaconf import DictConfig, OmegaConf

from covsim.errors import InputError
from covsim.study import spelling
from covsim.study.settings import MOST_CONFIG_BYTES, MOST_CONFIG_VALUES

_TEXT = "tag:yaml.org,2002:str"
_NUMBERS = ("tag:yaml.org,2002:int", "tag:yaml.org,2002:float")


def _expanded_size(node: yaml.Node | None, sizes: dict[int, float]) -> float:
    """How many values a YAML node holds once its aliases are copied out."""
    if id(node) not in sizes:
        sizes[id(node)] = float("inf")  # met again from within, it holds itself
        children = node.value if isinstance(node, yaml.CollectionNode) else []
        flat = [part for child in children for part in (child if isinstance(child, tuple) else [child])]
        sizes[id(node)] = 1 + sum(_expanded_size(child, sizes) for child in flat)
    return sizes[id(node)]


def _as_text(node: yaml.ScalarNode, prefix: str = "") -> None:
    node.tag = _TEXT
    node.value = prefix + node.value
    node.style = '"'


def _keep_spelling(node: yaml.Node | None, key: str, mark: str) -> None:
    """Quote each bare word that YAML would change, as it makes False of `no`, and 8 of `010`."""
    if isinstance(node, yaml.MappingNode):
        _refuse_split_number(node)
        for name, item in node.value:
            if isinstance(name, yaml.ScalarNode) and not name.style and name.value == "null":
                _as_text(name)
            _keep_spelling(name, key, "")
            own_key = key if name.value == "sweep" else str(name.value)
            _keep_spelling(item, own_key, "" if own_key == "defaults" else mark)
    elif isinstance(node, yaml.SequenceNode):
        _refuse_thousands(node, key)
        for item in node.value:
            _keep_spelling(item, key, mark)
    elif isinstance(node, yaml.ScalarNode) and not node.style:
        if spelling.needs_mark(node.value) and (node.tag != _TEXT or node.value[-1].isdigit()):
            _as_text(node, mark)
        elif node.tag in _NUMBERS and ":" in node.value:  # YAML reads 1:30 in base 60
            _as_text(node)


def _refuse_split_number(node: yaml.MappingNode) -> None:
    """To YAML, `{mean: 1,500}` has a second key, 500, without a value."""
    for (name, item), (following, nothing) in pairwise(node.value):
        is_adjoining = item.end_mark.index + 1 == following.start_mark.index and isinstance(item, yaml.ScalarNode)
        if node.flow_style and is_adjoining and nothing.value == "" and str(following.value)[:1].isdigit():
            raise InputError(
                f"{name.value}: {item.value},{following.value} is not valid. "
                "Write one number without a comma, or a list in brackets."
            )


def _refuse_thousands(node: yaml.SequenceNode, key: str) -> None:
    runs: list[list[str]] = []
    reached = None
    for item in node.value:
        word = item.value if isinstance(item, yaml.ScalarNode) and not item.style else ""
        if item.start_mark.index - 1 == reached:
            runs[-1].append(word)
        else:
            runs.append([word])
        reached = item.end_mark.index
    for words in runs:
        spelling.refuse_thousands(key, words)


def load(path: Path) -> DictConfig:
    """The file as a config that is not yet composed or resolved."""
    if path.stat().st_size > MOST_CONFIG_BYTES:
        raise InputError(f"{path} is larger than the limit of {MOST_CONFIG_BYTES:,} bytes for a study file.")
    try:
        tree = yaml.compose(path.read_text(encoding="utf-8-sig"), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        if _expanded_size(tree, {}) > MOST_CONFIG_VALUES:
            raise InputError(f"{path} holds more than the limit of {MOST_CONFIG_VALUES:,} values.")
        _keep_spelling(tree, "", spelling.MARK)
        config = OmegaConf.create(
            yaml.serialize(tree, Dumper=getattr(yaml, "CSafeDumper", yaml.SafeDumper)) if tree else ""
        )
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (yaml.YAMLError, RecursionError, AssertionError) as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(config, DictConfig):
        raise InputError(f"{path} must hold keys and values, as in `n: 25`.")
    if "hydra" in config:
        raise InputError(
            f"`hydra` in {path} has no effect: covsim uses Hydra only to compose. For the folder, use out."
        )
    return config
