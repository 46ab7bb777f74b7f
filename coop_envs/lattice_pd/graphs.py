"""Graphs as users give them, turned into sorted edges between players 0, 1, 2 and so on."""

import operator
import re
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

Edges = tuple[tuple[int, int], ...]


def as_edges(value: Any) -> Edges | None:
    """Takes a networkx graph, a file's path or pairs of player numbers. Weights are not used."""
    if value is None or (isinstance(value, str) and value.lower() == "none"):
        return None
    if isinstance(value, str | Path):
        value = _read(Path(value))
    pairs = _numbered(value) if hasattr(value, "is_directed") else value
    try:
        edges = {(min(u, v), max(u, v)) for u, v in (map(operator.index, pair) for pair in pairs)}
    except (TypeError, ValueError):
        raise ValueError("must be a networkx graph, a file, or pairs of player numbers") from None
    if not edges:
        raise ValueError("has no edges")
    for u, v in edges:
        if u == v:
            raise ValueError(f"node {u} is its own neighbour")
    nodes = {node for edge in edges for node in edge}
    if min(nodes) < 0:
        raise ValueError(f"players are numbered from 0, not from {min(nodes)}")
    for node in range(len(nodes)):
        if node not in nodes:
            raise ValueError(f"node {node} is isolated: it has no one to play with")
    return tuple(sorted(edges))


def _numbered(graph: Any) -> list[tuple[int, int]]:
    """Players take the order of the graph's nodes."""
    if graph.is_directed():
        raise ValueError("is directed, but each edge is a game between two. Use graph.to_undirected()")
    for node, neighbours in graph.adjacency():
        if not neighbours:
            raise ValueError(f"node {node!r} is isolated: it has no one to play with")
        if node in neighbours:
            raise ValueError(f"node {node!r} is its own neighbour")
        if graph.degree(node) > len(neighbours):
            raise ValueError(f"node {node!r} has parallel edges. Use networkx.Graph(graph)")
    number = {node: index for index, node in enumerate(graph)}
    return [(number[u], number[v]) for u, v in graph.edges()]


def _read(path: Path) -> Any:
    import networkx

    try:
        if path.suffix.lower() == ".graphml":
            return networkx.read_graphml(path)
        edges = _edge_list(path.read_text(encoding="utf-8-sig"))
    except UnicodeError:
        raise ValueError("is not UTF-8 text. Save it as UTF-8") from None
    except (OSError, ParseError, networkx.NetworkXError) as error:
        raise ValueError(f"cannot be read: {error}") from None
    graph = networkx.Graph()
    graph.add_nodes_from(sorted({node for edge in edges for node in edge}))
    graph.add_edges_from(edges)
    return graph


def _edge_list(text: str) -> list[tuple[int, int]]:
    """Two node numbers a line. Lines above the first number are a title or a header."""
    edges: list[tuple[int, int]] = []
    for number, line in enumerate(text.splitlines(), 1):
        # networkx's own writer ends each line with a dict of attributes.
        content = re.split(r"#(?![A-Z/0]+[!?]|N/A)|\{", line)[0]  # a spreadsheet's error is no comment
        fields = [field.removesuffix(".0") for field in re.findall(r"[^\s,;\"']+", content)]
        if len(fields) == 2 and all(field.isdecimal() for field in fields):
            edges.append((int(fields[0]), int(fields[1])))
        elif fields and (
            edges or fields[0][0].isdecimal() or re.search(r"(^\S+ |[,;\t] ?)\d+$", content.strip())
        ):
            raise ValueError(f"line {number} is not two node numbers: {line.strip()[:40]!r}")
    if not edges:
        raise ValueError("has no line with two node numbers. For named nodes, use a .graphml file")
    return edges
