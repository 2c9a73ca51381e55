"""Settings from MTSANALYZE_* variables, and from the nearest setup.cfg or pyproject.toml that has some.

Variables do not go through typer's `envvar`, which would split a repeatable option's value at every space.
"""

import configparser
import difflib
import functools
import os
import tomllib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from mtsanalyze.cli.command import OPTIONS
from mtsanalyze.records.options import Option
from mtsanalyze.support import files, values
from mtsanalyze.support.errors import MtsError

_PREFIX = "MTSANALYZE_"
_SECTIONS = ("mtsanalyze", "tool:mtsanalyze")


class StoredSetting(NamedTuple):
    key: str  # as it was written
    texts: list[str]
    file: Path | None = None

    @property
    def name(self) -> str:
        return self.key.strip().lower().replace("_", "-").lstrip("-")

    @property
    def origin(self) -> str:
        return f"{self.key} in {self.file.name}" if self.file else _PREFIX + self.key


def stored_settings() -> dict[str, StoredSetting]:
    """Return the settings by the name of the option that each sets."""
    options = {option for of_command in OPTIONS.values() for option in of_command}
    known = {option.name: option.name for option in options}
    known |= {f"no-{option.name}": option.name for option in options if option.negatable}
    found = {}
    for setting in (*_from_files(), *_from_environment()):
        if setting.name in known:
            if setting.file or "".join(setting.texts).strip():  # an empty variable is not set
                found[known[setting.name]] = setting
        # Other programs may use our prefix, so only a variable that is a near miss is taken for a mistake.
        elif close := difflib.get_close_matches(setting.name, known, 1, cutoff=0.6 if setting.file else 0.8):
            raise MtsError(f"{setting.origin} is not a setting. Did you mean {close[0]}?")
        elif setting.file:
            raise MtsError(f"{setting.origin} is not a setting. Settings are named as the options are.")
    return found


def default_map(command: str, stored: Mapping[str, StoredSetting]) -> dict[str, Callable[[], Any]]:
    """Typer calls each only if no flag overrides it."""
    return {
        option.key: functools.partial(_default, option, stored[option.name])
        for option in OPTIONS[command]
        if option.name in stored
    }


def _default(option: Option, setting: StoredSetting) -> bool | str | list[str]:
    texts = setting.texts if option.repeatable else [",".join(setting.texts)]
    if not option.metavar:
        is_on = values.parsed(values.flag, texts[0], setting.origin, secret=option.name == "password")
        return is_on if setting.name == option.name else not is_on
    if option.parse is values.path and setting.file:
        texts = [_beside(setting.file, text) for text in texts]
    return texts if option.repeatable else texts[0]


def _beside(file: Path, path: str) -> str:
    if path in ("", "-") or "://" in path:
        return path
    return os.path.relpath(file.parent / os.path.expanduser(path.replace("\\", "/")))


def _from_environment() -> Iterator[StoredSetting]:
    for variable, text in os.environ.items():
        if variable.startswith(_PREFIX):
            yield StoredSetting(variable.removeprefix(_PREFIX), text.split("\n"))


def _from_files() -> list[StoredSetting]:
    for folder in (Path.cwd(), *Path.cwd().parents):
        found = [*_from_toml(folder / "pyproject.toml"), *_from_cfg(folder / "setup.cfg")]
        if found or (folder / ".git").exists():
            return found
    return []


def _text(path: Path) -> str:
    """Return nothing unless the file speaks of us: another project's broken file is not our business."""
    if not (os.access(path, os.R_OK) and path.is_file()):
        return ""
    text = files.to_text(files.read_small(path, "the settings in"))
    return text if "mtsanalyze" in text.lower() else ""


def _from_cfg(path: Path) -> Iterator[StoredSetting]:
    parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=("#", ";"), default_section="\0")
    try:
        parser.read_string(_text(path), path.name)
    except configparser.Error as problem:
        raise MtsError(f"{path} cannot be read: {' '.join(str(problem).split())}. Correct that line.") from None
    for section in parser.sections():
        if section.strip().lower() in _SECTIONS:
            for key, text in parser.items(section):
                yield StoredSetting(key, [line.strip().strip("'\"") for line in text.strip().split("\n")], path)


def _from_toml(path: Path) -> Iterator[StoredSetting]:
    try:
        items = tomllib.loads(_text(path)).get("tool", {}).get("mtsanalyze", {}).items()
    except (tomllib.TOMLDecodeError, AttributeError) as problem:
        raise MtsError(
            f'{path} cannot be read: {problem}. Correct that line; a percentage needs quotes, as in "10%".'
        ) from None
    for key, value in items:
        listed = value if isinstance(value, list) else [value]
        yield StoredSetting(key, [str(each) for each in listed], path)
