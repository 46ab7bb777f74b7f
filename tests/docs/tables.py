"""The manual's tables that come from the code. `python -m tests.docs.tables` rewrites them."""

import re
from pathlib import Path

from coop_envs import TASKS, GameSettings, Task
from coop_studies.cli import listing
from tests.own_tasks import Aim

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PLAIN = Task(name="plain", settings=GameSettings, rules=Aim)


def ppo_defaults():
    rows = listing.settings_table(PLAIN, online=False)[1]
    return {name: default for name, default, _ in rows if name not in GameSettings.model_fields}


def own_settings(task):
    """The settings of a task that are not PPO's, whose table stands once."""
    header, rows = listing.settings_table(task, task.learns_online())
    elsewhere = {} if task.learns_online() else ppo_defaults()
    return header, [row for row in rows if row[0] not in elsewhere]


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


TABLES = {
    "settings": own_settings,
    "changed": changed_ppo_settings,
    "defaults": lambda task: listing.settings_table(task, online=False),
    "scenarios": listing.scenario_table,
    "pretrained": listing.pretrained_table,
}


def refreshed(text):
    def table(match):
        header, rows = TABLES[match[2]](PLAIN if match[3] == "ppo" else TASKS[match[3]])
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
