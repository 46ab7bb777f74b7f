"""Settings as users type them: in `--set` and in TOML files."""

import tomllib
from pathlib import Path
from typing import Any

from coop_envs.errors import InputError


def given_settings(sets: list[str] | None, config: Path | None) -> dict[str, Any]:
    given = {**(read_toml(config) if config else {}), **assignments("--set", sets)}
    for name in given.keys() & {"seed", "seeds", "recipe"}:
        raise InputError(f"{name} is no setting. Give it as --{name}")
    return given


def assignments(option: str, texts: list[str] | None) -> dict[str, str]:
    values: dict[str, str] = {}
    for text in texts or ():
        name, equals, value = (part.strip() for part in text.partition("="))
        if not (name and equals):
            raise InputError(f"{option} takes KEY=VALUE, not {text!r}")
        if values.setdefault(name, value) != value:
            raise InputError(f"{option} gives {name} twice, as {values[name]} and as {value}")
    return values


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text, as TOML must be. Save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None
