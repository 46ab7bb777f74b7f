"""Finds the player at the node that a user names by its label in the graph."""

import re
from collections.abc import Sequence
from typing import Any

_WITH_PLAYER = re.compile(r"(.*) \(agent_(\d+)\)", re.DOTALL)


class Node(int):
    """The number of the player at a named node."""

    stored: int | str
    """The name as JSON holds it. A stored graph has no labels, so this gives the player too, as in `hub (agent_0)`."""


def label_text(label: Any) -> str:
    """Returns the text by which a label is matched, so that 3, 3.0 and "3" name the same node."""
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)


def stored_form(node: Any) -> Any:
    return node.stored if isinstance(node, Node) else node


def find_node(name: Any, labels: Sequence[str] | None) -> Node:
    """Returns the node with this label, or that of the player `agent_N`. Without `labels`, nodes are numbered."""
    label = label_text(stored_form(name))
    if (both := _WITH_PLAYER.fullmatch(label)) and label not in (labels or ()):
        if labels is None:
            return _node(int(both[2]), label)
        label = both[1]
    if labels is None and label.isdecimal():
        return _node(int(label), int(label))
    if labels and label in labels:
        if labels.count(label) > 1:
            raise ValueError("is the label of several nodes")
        player = labels.index(label)
        return _node(player, player if label == str(player) else f"{label} (agent_{player})")
    if re.fullmatch(r"agent_\d+", label):
        return _node(int(label.removeprefix("agent_")), label)
    known = f"begin {', '.join(labels[:5])}" if labels else "are numbered from 0"
    raise ValueError(f"the graph has no such node. Its nodes {known}")


def _node(player: int, stored: int | str) -> Node:
    node = Node(player)
    node.stored = stored
    return node
