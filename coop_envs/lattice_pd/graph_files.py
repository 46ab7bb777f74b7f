"""Graph files: GraphML, GEXF and GML through networkx, Pajek's lists of edges, and tables of edges."""

import io
import logging
import re
import unicodedata
from pathlib import PurePath
from typing import Any

import networkx

from coop_envs.lattice_pd.edge_lists import read_edge_list

LOG = logging.getLogger(__name__)
MOST_PAJEK_VERTICES = 10**7
_CONVERT = "Save it as GraphML, or as a CSV file of edges under the header source,target"


def read(name: str, content: bytes) -> tuple[Any, str]:
    """Returns the networkx graph in a file, whose name gives its format, and sentences on what was used of it.

    A pair that is listed twice has one edge.
    """
    suffix = PurePath(name).suffix.lower()
    reading = []
    try:
        if suffix in (".graphml", ".gexf", ".gml"):
            graph = _through_networkx(suffix, content)
        elif suffix in (".net", ".paj"):
            graph = _pajek(content.decode("utf-8-sig"))
        else:
            graph, (first, second) = read_edge_list(content.decode("utf-8-sig"))
            reading.append(f"Its nodes were read from columns {first + 1} and {second + 1}.")
    except UnicodeError:
        raise ValueError("is not UTF-8 text. Unpack it, or save it as CSV in UTF-8") from None
    if any(set(data) - {"id"} for *_, data in graph.edges(data=True)):
        reading.append("Further columns, weights and other data of edges were ignored.")
        LOG.warning("%s: %s Each listed pair plays one game.", name, " ".join(reading))
    _warn_of_spellings(name, graph)
    if suffix in (".gml", ".net", ".paj"):
        graph = _by_labels(graph)
    if graph.is_multigraph() and not graph.is_directed():
        graph = networkx.Graph(graph)
    return graph, " ".join(reading)


def _by_labels(graph: Any) -> Any:
    """Names the nodes by their labels in place of the file's serial numbers, if each has a label of its own."""
    labels = {node: str(label) for node, label in graph.nodes(data="label") if label is not None}
    return networkx.relabel_nodes(graph, labels) if len(set(labels.values())) == len(graph) else graph


def _warn_of_spellings(name: str, graph: Any) -> None:
    """Warns of two nodes whose names differ only in case or the like. They may be meant as two, so they stay apart."""
    spelt: dict[str, Any] = {}
    for node in graph:
        first = spelt.setdefault(unicodedata.normalize("NFKC", str(node)).casefold().rstrip("."), node)
        if first != node:
            advice = "If they are one, spell them alike."
            LOG.warning("%s: %r and %r are two players. %s", name, first, node, advice)
            return


def _through_networkx(suffix: str, content: bytes) -> Any:
    try:
        if suffix == ".graphml":
            return networkx.read_graphml(io.BytesIO(content))
        if suffix == ".gexf":
            return networkx.read_gexf(io.BytesIO(content))
        # networkx takes a repeated edge only in a graph that is declared a multigraph.
        text = re.sub(r"\bgraph\s*\[", "graph [ multigraph 1 ", content.decode("utf-8-sig"), count=1)
        return networkx.parse_gml(text, label=None)
    except Exception as error:  # on a malformed file, its parsers raise errors of many kinds
        raise ValueError(f"cannot be read as {suffix}: {error}. {_CONVERT}") from None


def _pajek(text: str) -> Any:
    """Reads one undirected network. Vertices are told apart by their numbers, since labels may repeat or be absent.

    networkx's own reader joins vertices of one label, and misreads lists of neighbours and further sections.
    """
    graph = networkx.Graph()
    section = ""
    for number, line in enumerate(text.splitlines(), 1):
        words = line.split()
        if not words or words[0].startswith("%"):
            continue
        where = f"line {number} ({line.strip()[:40]!r})"
        if words[0].startswith("*"):
            section = words[0].lower()
            if section == "*vertices":
                if graph or len(words) < 2 or not words[1].isdecimal() or int(words[1]) > MOST_PAJEK_VERTICES:
                    raise ValueError(f"{where} does not count the vertices of a single network. {_CONVERT}")
                graph.add_nodes_from(range(1, int(words[1]) + 1))
        elif section in ("*edges", "*edgeslist"):
            ends = words[:2] if section == "*edges" else words
            are_vertices = all(end.isdecimal() and int(end) in graph for end in ends)
            if not are_vertices or (section == "*edges" and len(ends) < 2):
                raise ValueError(f"{where} does not join vertices from 1 to {len(graph)}")
            edge_data = {"weight": None} if len(words) > len(ends) else {}
            graph.add_edges_from(((int(ends[0]), int(other)) for other in ends[1:]), **edge_data)
        elif section in ("*arcs", "*arcslist"):
            raise ValueError(
                f"{where} is directed, but each edge is a game between two. Write *Edges for *Arcs to play on it"
            )
        elif section != "*vertices" or not words[0].isdecimal():
            raise ValueError(f"{where} is not part of Pajek's *Vertices, *Edges or *Edgeslist. {_CONVERT}")
        elif int(words[0]) in graph and (label := re.match(r'\s*\d+\s+(?:"([^"]*)"|(\S+))', line)):
            graph.nodes[int(words[0])]["label"] = label[1] or label[2]
    return graph
