"""Graphs as users give or name them, turned into edges between players 0, 1, 2 and so on."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from coop_envs.core.arrays import Array
from coop_envs.core.number_rows import ListedRows, NumberRows
from coop_envs.lattice_pd.nodes import label_text

RANDOM_GRAPHS = ("barabasi_albert", "watts_strogatz", "random_regular", "erdos_renyi")
PRUNE = "prune_graph=true drops loops and lone nodes"


class Edges(NumberRows):
    """A graph's edges, as sorted pairs of player numbers that `as_edges` has checked."""

    labels: tuple[str, ...] | None = None
    """Each player's label in the user's graph. Like `file` and `reading`, they are not stored with the edges."""
    reading: str = ""
    """Sentences on which parts of the file were used."""

    @functools.cached_property
    def array(self) -> Array:
        return np.array(self)

    @functools.cached_property
    def nodes(self) -> int:
        return int(self.array.max()) + 1

    @functools.cached_property
    def component_sizes(self) -> Array:
        """The number of nodes in each connected component."""
        from scipy.sparse import coo_array, csgraph

        matrix = coo_array((np.ones(len(self), bool), tuple(self.array.T)), (self.nodes, self.nodes))
        return np.bincount(csgraph.connected_components(matrix, directed=False)[1])

    @functools.cached_property
    def description(self) -> str:
        """Sentences by which users can check that this is the graph that they meant."""
        degrees, components = np.bincount(self.array.ravel()), len(self.component_sizes)
        name = f"The graph {self.file}" if self.file else "The graph"
        return (
            f"{name} has {self.nodes:,} nodes, {len(self):,} edges and {components:,} connected "
            f"component{'s' * (components > 1)}. Its degrees are {degrees.min():,} to {degrees.max():,}, "
            f"with a mean of {degrees.mean():.3g}. {self.reading}"
        ).strip()


def as_graph(value: Any, prune: bool = False) -> Edges | str | None:
    """Converts the setting `graph` (a name, path, networkx graph or pairs) to edges, a random graph's name, or None."""
    if isinstance(value, str):
        name = value.lower().replace("-", "_")
        if name in ("none", *RANDOM_GRAPHS):
            return None if name == "none" else name
    if value is None or isinstance(value, Edges):
        return value
    if isinstance(value, ListedRows) and isinstance(value.rows, Edges):
        return value.rows
    if isinstance(value, str | Path):
        try:
            return _from_file(Path(value).name, Path(value).read_bytes(), prune)
        except OSError as error:
            names = ", ".join(RANDOM_GRAPHS)
            raise ValueError(f"cannot be read: {error.strerror}. Give a file, or one of {names}") from None
    if hasattr(value, "is_directed"):
        return as_edges(_numbered(value, prune), prune, list(value))
    return as_edges(value, prune)


@functools.lru_cache(maxsize=8)
def _from_file(name: str, content: bytes, prune: bool) -> Edges:
    """Returns the edges in a file's content. They are cached, because a sweep asks for them at every point."""
    from coop_envs.lattice_pd import graph_files  # it imports networkx, which is slow

    graph, reading = graph_files.read(name, content)
    return as_edges(_numbered(graph, prune), prune, list(graph), name, reading)


def as_edges(
    pairs: Any, prune: bool = False, labels: Sequence[Any] = (), file: str | None = None, reading: str = ""
) -> Edges:
    """Checks pairs of player numbers, and sorts them without repeats. `prune` drops loops and isolated nodes.

    `labels` has the user's name for each number in the pairs. The other arguments become attributes of the edges.
    """
    try:
        ends = np.array(pairs if isinstance(pairs, np.ndarray) else list(pairs))
    except (TypeError, ValueError):
        ends = np.array([None])
    if ends.size and (ends.shape[1:] != (2,) or ends.dtype.kind not in "iu"):
        raise ValueError("must be a networkx graph, a file, or pairs of player numbers")
    ends = np.sort(ends.reshape(-1, 2).astype(np.int64), axis=1)
    loops = ends[:, 0] == ends[:, 1]
    if loops.any() and not prune:
        raise ValueError(f"node {ends[loops][0, 0]} is its own neighbour. {PRUNE}")
    nodes, renumbered = np.unique(ends[~loops], return_inverse=True)
    if not len(nodes):
        raise ValueError("has no edges")
    if nodes[0] < 0:
        raise ValueError(f"players are numbered from 0, not from {nodes[0]}")
    if nodes[-1] >= len(nodes) and not prune:
        lone = np.flatnonzero(nodes != np.arange(len(nodes)))[0]
        raise ValueError(f"node {lone} is isolated: it has no one to play with. {PRUNE}")
    codes = np.unique(renumbered.reshape(-1, 2) @ [len(nodes), 1])
    kept = None
    if labels or nodes[-1] >= len(nodes):
        kept = tuple(label_text(labels[node] if labels else node) for node in nodes.tolist())
    return _shared_edges(codes.astype(np.int64).tobytes(), len(nodes), kept, file, reading)


@functools.lru_cache(maxsize=4)
def _shared_edges(
    codes: bytes, nodes: int, labels: tuple[str, ...] | None, file: str | None, reading: str
) -> Edges:
    """Returns the edges with the codes `first * nodes + second`. All points of a sweep get the same object."""
    firsts, seconds = np.divmod(np.frombuffer(codes, np.int64), nodes)
    edges = Edges(zip(firsts.tolist(), seconds.tolist(), strict=True))
    edges.labels, edges.file, edges.reading = labels, file, reading
    return edges


def _numbered(graph: Any, prune: bool) -> list[tuple[int, int]]:
    """Returns a networkx graph's edges as pairs of player numbers, which follow the order of its nodes."""
    if graph.is_directed():
        raise ValueError(
            "is directed, but each edge is a game between two. Use graph.to_undirected(), or save it as an edge list"
        )
    for node, neighbours in graph.adjacency():
        if not neighbours and not prune:
            raise ValueError(f"node {node!r} is isolated: it has no one to play with. {PRUNE}")
        if node in neighbours and not prune:
            raise ValueError(f"node {node!r} is its own neighbour. {PRUNE}")
        if graph.is_multigraph() and any(len(edges) > 1 for edges in neighbours.values()):
            raise ValueError(f"node {node!r} has parallel edges. Use networkx.Graph(graph)")
    number = {node: index for index, node in enumerate(graph)}
    return [(number[u], number[v]) for u, v in graph.edges()]


@functools.lru_cache(maxsize=4)
def draw(name: str, nodes: int, degree: int, rewiring: float, seed: int) -> Edges:
    """Draws the random graph `name`, which is one of `RANDOM_GRAPHS`, with a mean degree of about `degree`."""
    import networkx

    if name == "barabasi_albert":
        graph = networkx.barabasi_albert_graph(nodes, degree // 2, seed)
    elif name == "watts_strogatz":
        graph = networkx.watts_strogatz_graph(nodes, degree, rewiring, seed)
    elif name == "random_regular":
        graph = networkx.random_regular_graph(degree, nodes, seed)
    else:
        graph = networkx.fast_gnp_random_graph(nodes, degree / (nodes - 1), seed)
    rng = np.random.default_rng(seed)
    for lone in list(networkx.isolates(graph)):  # so that every seed has the same number of players
        graph.add_edge(lone, (lone + int(rng.integers(1, nodes))) % nodes)
    return as_edges(graph.edges())


def adjacency(edges: Edges) -> tuple[Array, Array]:
    """Returns each player's degree, and all players' neighbours in rising order, one player after another."""
    players, others = np.concatenate([edges.array, edges.array[:, ::-1]]).T
    neighbours = others[np.argsort(players * edges.nodes + others)]
    return np.bincount(players).astype(np.uint32), neighbours.astype(np.uint32)


def torus(side: int, moore: bool) -> tuple[Array, Array]:
    """Returns each player's degree, and all players' neighbours, on a torus with four or (`moore`) eight each."""
    steps = [(-1, 0), (1, 0), (0, -1), (0, 1)] + moore * [(-1, -1), (-1, 1), (1, -1), (1, 1)]
    rows, columns = np.indices((side, side), np.int32, sparse=True)
    by_step = [(rows + down) % side * side + (columns + right) % side for down, right in steps]
    neighbours = np.stack(by_step, axis=-1)
    neighbours.sort()
    return np.full(side**2, len(steps), np.uint32), neighbours.ravel().view(np.uint32)
