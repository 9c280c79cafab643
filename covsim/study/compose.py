"""Reading a study file: Hydra composes its `defaults`, without touching a caller's own Hydra app."""

import uuid
import warnings
from collections.abc import Callable
from dataclasses import replace
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import Any, cast

import yaml
lazy from hydra._internal.config_loader_impl import ConfigLoaderImpl
lazy from hydra._internal.config_search_path_impl import ConfigSearchPathImpl
lazy from hydra._internal.core_plugins.file_config_source import FileConfigSource
lazy from hydra.core.config_store import ConfigStore
lazy from hydra.core.plugins import Plugins
lazy from hydra.errors import HydraException, MissingConfigException
lazy from hydra.types import RunMode
lazy from omegaconf import OmegaConf
lazy from omegaconf.errors import OmegaConfBaseException

from covsim.errors import InputError, own_warning_filters, unknown
from covsim.study import catalogue, entries, privacy, spelling
lazy from covsim.study.yaml_files import load


def locate(study: str | Path) -> Path:
    """The file that a path, or the name of a shipped study, stands for."""
    path, shipped = Path(study).expanduser(), catalogue.shipped_studies()
    if path.is_file():
        return path.absolute()
    if str(study) in shipped:
        return shipped[str(study)]
    if path.suffix in (".yaml", ".yml") or len(path.parts) > 1:
        near = get_close_matches(path.name, [file.name for file in path.parent.glob("*.y*ml")], n=1, cutoff=0.8)
        hint = f" Did you mean {path.with_name(near[0])}?" if near else ""
        raise InputError(f"There is no study file {study}.{hint}")
    raise unknown("study", str(study), shipped, "Or give the path of a YAML file.")


def read(path: Path) -> entries.ConfigData:
    """The file's config as plain data, with the paths and modules in it made absolute."""
    try:
        config, origins = load(path), [path]
        if "defaults" in config:
            config, parents = _compose(config, path)
            origins = [*parents, path]
        values = as_data(config)
    except OmegaConfBaseException as error:
        raise InputError(f"{path}: {str(error).splitlines()[0]}") from None
    # A path is relative to the last file that spells it out.
    texts = [(origin.parent, origin.read_text(encoding="utf-8-sig")) for origin in reversed(origins)]
    return anchored(values, lambda value: next((f for f, text in texts if value in text), path.parent))


def as_data(config: object) -> entries.ConfigData:
    """An OmegaConf config, resolved."""
    try:
        resolved = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    except OmegaConfBaseException as error:
        raise InputError(f"The config cannot be resolved: {str(error).splitlines()[0]}") from None
    written = OmegaConf.to_container(config)
    return cast(entries.ConfigData, privacy.with_origins(spelling.unmarked(resolved), spelling.unmarked(written)))


def anchored(value: object, folder_of: Callable[[str], Path], key: str = "") -> Any:
    """`value` with each path, and each module that is a file beside the study, made absolute."""
    return privacy.with_texts_changed(value, partial(_anchored_text, folder_of), key)


def _anchored_text(folder_of: Callable[[str], Path], value: str, key: str) -> str:
    if key in ("path", "out"):
        return value if Path(value).is_absolute() else str(folder_of(value) / Path(value).expanduser())
    if key == "_target_" and ":" not in value and not value.startswith("covsim."):
        module, _, name = value.rpartition(".")
    elif key in (*privacy.NAMING_CODE, *catalogue.GROUPS) and ":" in value:
        module, _, name = value.rpartition(":")
    else:
        return value
    folder = folder_of(value)
    if module.endswith(".py"):
        return f"{folder / module}:{name}"
    top = folder / module.split(".")[0]
    return f"{folder / module}:{name}" if module and (top.is_dir() or top.with_suffix(".py").is_file()) else value


def _compose(config: Any, path: Path) -> tuple[Any, list[Path]]:
    """The composed config, and the user's other study files that went into it."""

    class OwnFiles(FileConfigSource):
        """Reads the files that a study extends as the study itself is read."""

        def load_config(self, config_path: str) -> Any:
            config = load(Path(self.path, self._normalize_file_name(config_path)))
            return replace(super().load_config(config_path), config=config)

    # The loader that `hydra.compose` wraps. Hydra's public functions all use its one global search path.
    ours = [catalogue.folder("conf"), catalogue.folder("studies")]
    Plugins.instance()  # registers the readers of file:// and pkg://
    search = ConfigSearchPathImpl()
    search.append("hydra", "pkg://hydra.conf")
    for folder in (*ours, path.parent):
        search.append("covsim", f"file://{folder}")
    search.append("schema", "structured://")
    name, store = f"covsim_{uuid.uuid4().hex}", ConfigStore.instance()
    # Hydra cannot lay a list of names over a mapping, or the reverse, so the file's own components go on afterwards.
    own = {group: config.pop(group) for group in catalogue.GROUPS if group in config}
    store.store(name, config)
    try:
        with own_warning_filters():
            warnings.filterwarnings("ignore", message=".*_self_")  # without it, the file's own keys come last
            loader = ConfigLoaderImpl(search)
            loader.get_sources()[-2] = OwnFiles("covsim", str(path.parent))
            used = [str(d.config_path) for d in loader.compute_defaults_list(name, [], RunMode.RUN).defaults]
            parents = _own_files(used, path.parent, ours)
            composed = loader.load_configuration(name, [], RunMode.RUN)
    except MissingConfigException as error:
        group, _, missing = str(error.missing_cfg_file).rpartition("/")
        if group in catalogue.GROUPS:
            fix = f"Anything else goes under `{group}:`, not in `defaults`."
            raise unknown(group, missing, catalogue.built_in_names(group), fix) from None
        choices = catalogue.GROUPS if group else catalogue.shipped_studies()
        raise unknown(f"entry in the defaults of {path.name}:", group or missing, choices) from None
    except (HydraException, ValueError, yaml.YAMLError, RecursionError) as error:
        words = str(error).replace(name, path.name).split()[:60]
        if "ListConfig" in str(error):
            words.append("Write each group as a mapping, such as `method: {t: null}`.")
        raise InputError(f"{path}: {' '.join(words)}") from None
    finally:
        del store.repo[f"{name}.yaml"]
    OmegaConf.set_struct(composed, False)
    del composed["hydra"]
    for group, chosen in own.items():
        before, now = cast(list[object], OmegaConf.to_container(OmegaConf.create([composed.get(group) or [], chosen])))
        inherited = entries.select(group, before, {})
        given = entries.select(group, now or [], {})
        # A mapping adds to the inherited choices, and a list replaces them.
        kept = {label: entry for label, entry in inherited.items() if label in given or OmegaConf.is_dict(chosen)}
        composed[group] = OmegaConf.merge(kept, given)
    # A study that extends another is a new study, so it must not write into the other's folder.
    for key in ("name", "out"):
        if key not in config:
            composed.pop(key, None)
    return composed, parents


def _own_files(used: list[str], folder: Path, ours: list[Path]) -> list[Path]:
    files = [(name, folder / f"{name}.yaml") for name in used if (folder / f"{name}.yaml").is_file()]
    for name, file in files:
        if folder not in ours and any((built_in / f"{name}.yaml").is_file() for built_in in ours):
            raise InputError(
                f"{file} has the name of the built-in {name!r}, so `defaults` could mean either. Rename it."
            )
    return [file for name, file in files if name.split("/")[0] not in catalogue.GROUPS]
