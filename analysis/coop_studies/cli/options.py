"""Settings as users type them: in `--set` and in TOML files."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from coop_envs import user_code
from coop_envs.core.errors import InputError
from coop_envs.core.files import read_toml

OPTIONS = {"task", "out", "seed", "seeds", "recipe", "resume", "address", "workers", "checkpoint_every"}
OPTIONS |= {"grid", "methods", "policies", "scenarios", "episodes", "cross_play", "source", "pair"}
"""The jobs' own arguments, which no setting may be mistaken for."""
REPEATED = {"scenarios": "scenario", "methods": "method"}
"""Arguments whose option is given once for each value."""


def given_settings(
    sets: list[str] | None, config: Path | None, options: Collection[str] = ()
) -> dict[str, Any]:
    """Returns the settings in the `config` file and in `--set`. Refuses a job's argument, or one of `options`."""
    settings = {**(read_toml(config) if config else {}), **assignments("--set", sets)}
    if taken := [name for name in settings if name in OPTIONS or name in options]:
        option = REPEATED.get(taken[0], taken[0].replace("_", "-"))
        raise InputError(f"{taken[0]} is no setting. Give it as --{option}")
    return settings


def given_methods(texts: list[str] | None) -> dict[str, Any]:
    """Parses each `NAME[:KEY=VALUE,...]` or `NAME=SOURCE,...`. A comma that no `KEY=` follows is part of a value."""
    methods: dict[str, Any] = {}
    for text in texts or ():
        if named := _named_sources(text):
            name, method = named
        else:
            name, _, settings = (piece.strip() for piece in text.partition(":"))
            method = assignments("--method", re.split(r",(?=\s*\w+\s*=)", settings) if settings else [])
        if name in methods:
            raise InputError(f"--method names {name} twice")
        methods[name] = method
    return methods


def given_policies(texts: list[str]) -> list[Any]:
    """Returns the policies for `evaluate`, where `NAME=SOURCE,...` gives one method, unless a path has that name."""
    named = {text: _named_sources(text) for text in texts if not user_code.parse(text).path.exists()}
    return [dict([pair]) if (pair := named.get(text)) else text for text in texts]


def _named_sources(text: str) -> tuple[str, Any] | None:
    """Parses `NAME=SOURCE,...` to the name and a source, or a list of several. Other text gives None."""
    if not (parts := re.fullmatch(r"([^:=/]+)=(.+)", text)):
        return None
    sources = [source.strip() for source in parts[2].split(",")]
    return parts[1].strip(), sources if len(sources) > 1 else sources[0]


def assignments(option: str, texts: list[str] | None) -> dict[str, str]:
    """Parses the `KEY=VALUE` texts of a command-line `option`. Refuses a key with two values."""
    values: dict[str, str] = {}
    for text in texts or ():
        name, equals, value = (piece.strip() for piece in text.partition("="))
        if not (name and equals):
            raise InputError(f"{option} takes KEY=VALUE, not {text!r}")
        if values.setdefault(name, value) != value:
            raise InputError(f"{option} gives {name} twice, as {values[name]} and as {value}")
    return values
