"""What the reports of evaluations and of comparisons both say of their scenarios."""

from collections.abc import Sequence

from coop_envs.tasks.scenario import Mixed, Scenario

UNDEFINED_TEXT = "A metric's mean leaves out the episodes in which it is undefined."


def seats_column(scenarios: Sequence[Scenario], seats: int) -> dict[str, dict[str, str]]:
    """Returns each scenario's cell in a table's column Seats, which only mixed or shared scenarios call for."""
    needed = any(isinstance(each.background, Mixed) or each.focal != 1 for each in scenarios)
    return {each.name: {"Seats": each.lineup(seats)} if needed else {} for each in scenarios}
