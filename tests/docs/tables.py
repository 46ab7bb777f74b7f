"""The manual's tables that come from the code. `python -m tests.docs.tables` rewrites them."""

import re
from pathlib import Path

from coop_envs import TASKS, GameSettings, Task
from coop_studies.cli import listing
from tests.own_tasks import Aim

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TABLES = {
    "settings": lambda task: listing.settings_table(task, task.learns_online()),
    "defaults": lambda task: listing.settings_table(task, online=False),
    "scenarios": listing.scenario_table,
    "pretrained": listing.pretrained_table,
}
PLAIN = Task(name="plain", settings=GameSettings, rules=Aim)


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
