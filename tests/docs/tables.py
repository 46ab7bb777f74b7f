"""The manual's tables that come from the code. `python -m tests.docs.tables` rewrites them."""

import re
from pathlib import Path

from typer.main import get_command

from coop_envs import TASKS, GameSettings, Task
from coop_studies.cli import commands, listing
from tests.own_tasks import Aim

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("docs/reference/*.md"))]
COMMANDS = get_command(commands.app).commands
LONGEST_VALUE = 60  # only maps are longer
PLAIN = Task(name="plain", settings=GameSettings, rules=Aim)


def ppo_defaults():
    rows = listing.settings_table(PLAIN, online=False)[1]
    return {name: default for name, default, _ in rows if name not in GameSettings.model_fields}


def own_settings(task):
    """The settings of a task that are not PPO's, whose table stands once."""
    header, rows = listing.settings_table(task, task.learns_online())
    elsewhere = {} if task.learns_online() else ppo_defaults()
    rows = [
        [name, *("built in" if len(value) > LONGEST_VALUE else value for value in values), meaning]
        for name, *values, meaning in rows
        if name not in elsewhere
    ]
    if all(len(set(row[1:-1])) == 1 for row in rows):
        return ["Setting", "Default", "Meaning"], [[*row[:2], row[-1]] for row in rows]
    return header, rows


def changed_ppo_settings(task):
    """The settings of PPO to which some recipe of a task gives another value than the default."""
    header, rows = listing.settings_table(task, online=False)
    defaults = ppo_defaults()
    changed = [
        [name, defaults[name], *values]
        for name, *values, _ in rows
        if name in defaults and set(values) != {defaults[name]}
    ]
    return ["Setting", "PPO's default", *(f"Recipe `{name}`" for name in header[1:-1])], changed


def options(command):
    """The arguments and options of one of `coop`'s commands."""
    rows = []
    for parameter in command.params:
        flags = [*parameter.opts, *parameter.secondary_opts] if parameter.param_type_name == "option" else []
        typed = " ".join(filter(None, [" / ".join(flags), parameter.metavar]))
        remarks = {
            "It is required.": parameter.required and flags,
            "It may be repeated.": parameter.multiple,
            f"The default is {parameter.default}.": type(parameter.default) in (int, float),
        }
        meaning = " ".join([parameter.help, *(remark for remark, holds in remarks.items() if holds)])
        rows.append([typed, meaning])
    return ["Argument", "Meaning"], rows


TABLES = {
    "settings": own_settings,
    "changed": changed_ppo_settings,
    "defaults": lambda task: listing.settings_table(task, online=False),
    "options": options,
    "scenarios": listing.scenario_table,
    "pretrained": listing.pretrained_table,
}
SUBJECTS = {"ppo": PLAIN, **TASKS, **COMMANDS}


def refreshed(text):
    def table(match):
        header, rows = TABLES[match[2]](SUBJECTS[match[3]])
        quoted = [
            [
                f"`{cell}`" if not column or cell.startswith("coop ") else cell
                for column, cell in enumerate(row)
            ]
            for row in rows
        ]
        lines = [f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *quoted)]
        return "\n".join([match[1], *lines, "<!-- end -->"])

    return re.sub(r"(<!-- table: (\w+) (\S+) -->).*?<!-- end -->", table, text, flags=re.DOTALL)


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(refreshed(page.read_text()))
