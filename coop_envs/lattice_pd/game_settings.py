"""The settings of the lattice dilemma's game: its graph, its payoffs and its first actions."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, PlainSerializer, ValidationInfo, model_validator

from coop_envs.core.arrays import Array
from coop_envs.core.payoff_tables import Table, parse_table
from coop_envs.core.settings import MAX_SEED, Added, GameSettings, Settings, is_default, is_none
from coop_envs.lattice_pd import starts
from coop_envs.lattice_pd.graphs import Edges, as_graph
from coop_envs.lattice_pd.nodes import Node, find_node, stored_form

Payoff = Annotated[float, Field(ge=-1e6, le=1e6)]
PAIRWISE_PAYOFFS = ("b", "reward", "sucker", "temptation", "punishment")
MAX_RANDOM_EDGES = 10**7


def _as_graph(value: Any, info: ValidationInfo) -> Any:
    return as_graph(value, info.data.get("prune_graph", False))


def _as_node(value: Any, info: ValidationInfo) -> Node | None:
    if is_none(value):
        return None
    graph = info.data.get("graph")
    if isinstance(graph, str):
        return find_node(value, list(map(str, range(info.data.get("nodes", 0)))))
    return find_node(value, graph.labels if graph else None)


def refuse_unused(settings: Settings, names: tuple[str, ...], when: str) -> None:
    """Refuses any of these settings that is not at its default. `when` completes "NAME has no effect ..."."""
    for name in names:
        if not is_default(settings, name):
            raise ValueError(f"{name} has no effect {when}")


def _with_equal_shares(values: dict[str, Any]) -> dict[str, Any]:
    """Gives more than two strategies equal shares, unless `start` is given."""
    try:
        count = len(parse_table(values.get("table")))
    except ValueError:  # there is no table, or its own check will name the fault
        return values
    return {"start": (1 / count,) * count} | values if count > 2 else values


class Game(GameSettings):
    """The lattice dilemma's settings. Each is a keyword argument, which its field's description explains."""

    replaces: ClassVar[dict[str, tuple[str, ...]]] = {"graph": ("size",)}
    rounds_per_step: ClassVar[int] = 1

    size: int | None = Field(
        10, ge=3, le=10_000, description="Side length of the torus. An environment's default is 10"
    )
    neighbourhood: Annotated[Literal["von_neumann", "moore"], Added(before="von_neumann")] = Field(
        "von_neumann", description="Whether a player on the torus has four neighbours or eight"
    )
    prune_graph: Annotated[bool, Added(before=False)] = Field(
        False,
        description="Whether to drop a graph's self-loops and isolated nodes, which are otherwise refused",
    )
    graph: Annotated[Any, BeforeValidator(_as_graph)] = Field(
        None, description="A graph in place of the torus: a random graph's name, a networkx graph or a file"
    )
    nodes: Annotated[int, Added(before=1000)] = Field(
        1000, ge=3, le=10**6, description="Number of players in a random graph"
    )
    degree: Annotated[int, Added(before=4)] = Field(4, ge=1, description="Mean degree of a random graph")
    rewiring: Annotated[float, Added(before=0.1)] = Field(
        0.1, ge=0, le=1, description="Probability that an edge is rewired, with graph=watts_strogatz"
    )
    graph_seed: Annotated[int | None, Added(before=None)] = Field(
        None, ge=0, le=MAX_SEED, description="Seed of the random graph; none draws one for each run"
    )
    game: Annotated[Literal["pairwise", "public_goods"], Added(before="pairwise")] = Field(
        "pairwise", description="A game with each neighbour, or a public goods game around each player"
    )
    b: Payoff = Field(0.1, description="Strength of the dilemma: S = -b and T = 1 + b")
    reward: Payoff = Field(1.0, description="Payoff R, for cooperating with a cooperator")
    sucker: Payoff | None = Field(None, description="Payoff S, for cooperating with a defector; none is -b")
    temptation: Payoff | None = Field(
        None, description="Payoff T, for defecting on a cooperator; none is 1 + b"
    )
    punishment: Payoff = Field(0.0, description="Payoff P, for defecting on a defector")
    table: Table = Field(
        None, description="Payoff matrix with a row for each strategy, defection first, as in 0 1.1/-0.1 1"
    )
    synergy: Annotated[float, Added(before=4.0)] = Field(
        4.0, ge=0, le=1e6, description="Multiplication factor of the contributions, with game=public_goods"
    )
    self_play: Annotated[bool, Added(before=False)] = Field(
        False, description="Whether each player also plays against itself"
    )
    average_payoffs: Annotated[bool, Added(before=False)] = Field(
        False, description="Whether a player's payoff is the mean over its games instead of the sum"
    )
    action_noise: Annotated[float, Added(before=0.0)] = Field(
        0.0, ge=0, le=1, description="Probability that a chosen action is replaced by another one"
    )
    start: Annotated[Any, BeforeValidator(starts.as_start), Added(before=0.5)] = Field(
        0.5,
        description="Initial actions: cooperators' share, all shares, single_defector, single_cooperator or an array",
    )
    start_node: Annotated[
        Any, BeforeValidator(_as_node), PlainSerializer(stored_form), Added(before="agent_0")
    ] = Field(
        None,
        description="Label of the graph node of the single cooperator or defector; none picks a random node",
    )
    one_hot: Annotated[bool, Added(before=False)] = Field(
        False,
        description="Whether an observation is a one-hot vector, for networks that cannot read a number",
    )
    max_cycles: int = Field(200, ge=1, le=10**9, description="Rounds in an environment's episode")

    @model_validator(mode="before")
    @classmethod
    def _start_with_equal_shares(cls, values: dict[str, Any]) -> dict[str, Any]:
        return _with_equal_shares(values)

    @model_validator(mode="after")
    def _all_have_an_effect(self) -> Self:
        for names, when in self.unused():
            refuse_unused(self, names, when)
        # The first player passes, because every folder from before this setting holds it.
        if self.start_node and (self.graph is None or not isinstance(self.start, str)):
            raise ValueError("start_node has no effect without a single cooperator or defector on a graph")
        return self

    @model_validator(mode="after")
    def _suits_the_strategies(self) -> Self:
        count = self.strategies
        if self.table and parse_table(self.table).shape != (count, count):
            raise ValueError("table must be square, with a row and a column for each strategy")
        if count > 2 and self.one_hot:
            raise ValueError("one_hot needs two strategies. With more, an observation is a vector already")
        if count > 2 and isinstance(self.start, float):
            raise ValueError(f"start must give each of the {count} strategies its share")
        if len(self.start_shares) not in (0, count):
            raise ValueError(f"start has {len(self.start_shares)} shares for {count} strategies")
        if isinstance(self.start, tuple) and not self.start_shares:
            if max(self.start) >= count:
                actions = "0 and 1" if count == 2 else f"0 to {count - 1}"
                raise ValueError(f"start must be an array of {actions}, and holds {max(self.start)}")
            if len(self.start) != self.players:
                raise ValueError(f"start has {len(self.start)} actions for {self.players} players")
        return self

    @model_validator(mode="after")
    def _can_be_set_up(self) -> Self:
        if (self.start_node or 0) >= self.players:
            raise ValueError(
                f"start_node={stored_form(self.start_node)} must be below the {self.players} players"
            )
        if not isinstance(self.graph, str):
            return self
        if self.degree >= self.nodes:
            raise ValueError(f"degree={self.degree} must be below nodes={self.nodes}")
        if self.degree % 2 and self.graph in ("barabasi_albert", "watts_strogatz"):
            raise ValueError(f"{self.graph} needs an even degree, not {self.degree}")
        if self.graph == "random_regular" and (self.nodes * self.degree % 2 or 2 * self.degree > self.nodes):
            raise ValueError(
                "random_regular needs an even nodes or degree, and a degree of at most half the nodes"
            )
        if self.nodes * self.degree > 2 * MAX_RANDOM_EDGES:
            raise ValueError(f"a random graph may have {MAX_RANDOM_EDGES:,} edges. Lower nodes or degree")
        return self

    def unused(self) -> Iterator[tuple[tuple[str, ...], str]]:
        """Yields the settings that this game does not use, with the words that complete "NAME has no effect ..."."""
        if None not in (self.sucker, self.temptation):
            yield ("b",), "when both sucker and temptation are given"
        if self.table:
            yield PAIRWISE_PAYOFFS, "when table is given"
        if self.game == "public_goods":
            yield (*PAIRWISE_PAYOFFS, "table", "self_play"), "with game=public_goods"
        else:
            yield ("synergy",), "without game=public_goods"
        if self.graph is not None:
            yield ("neighbourhood",), "on a graph"
        if not isinstance(self.graph, Edges):
            yield ("prune_graph",), "without a graph of your own"
        if not isinstance(self.graph, str):
            yield ("nodes", "degree", "graph_seed"), "unless graph names a random graph"
        if self.graph != "watts_strogatz":
            yield ("rewiring",), "without graph=watts_strogatz"

    def changed(self, values: Mapping[str, Any]) -> Self:
        """Returns a checked copy. A new table with more strategies turns the default start into equal shares."""
        if "table" in values and is_default(self, "start"):
            values = _with_equal_shares(dict(values))
        return super().changed(values)

    @property
    def players(self) -> int:
        if self.graph is None:
            return (self.size or 0) ** 2
        return self.nodes if isinstance(self.graph, str) else int(self.graph.nodes)

    @property
    def strategies(self) -> int:
        """The number of actions."""
        return self.table.count("/") + 1 if self.table else 2

    @property
    def start_shares(self) -> tuple[float, ...]:
        """Each strategy's chance at the start, if `start` lists those, and not the players' actions."""
        return self.start if isinstance(self.start, tuple) and isinstance(self.start[0], float) else ()

    @property
    def graph_varies(self) -> bool:
        """Whether each seed draws a graph of its own."""
        return isinstance(self.graph, str) and self.graph_seed is None

    @property
    def symmetric(self) -> bool:
        return self.graph is None and (isinstance(self.start, float) or bool(self.start_shares))

    @property
    def payoffs(self) -> tuple[float, float, float, float]:
        """The payoffs R, S, T and P of a two-player game."""
        if self.table:
            (punishment, temptation), (sucker, reward) = parse_table(self.table)[:2, :2].tolist()
            return reward, sucker, temptation, punishment
        sucker = -self.b if self.sucker is None else self.sucker
        temptation = 1 + self.b if self.temptation is None else self.temptation
        return self.reward, sucker, temptation, self.punishment

    @property
    def table_reading(self) -> list[str]:
        """A sentence on how a table of two strategies was read, if one was given."""
        if not self.table or self.strategies > 2:
            return []
        payoffs = "R={:g}, S={:g}, T={:g} and P={:g}".format(*self.payoffs)
        return [f"The table {self.table} has defection first, and so gives {payoffs}."]

    def inputs_read(self) -> list[str]:
        return [self.graph.description] if isinstance(self.graph, Edges) else []

    def warnings(self) -> list[str]:
        return [*self._graph_warnings(), *self._table_warnings()]

    def _graph_warnings(self) -> list[str]:
        if not isinstance(self.graph, Edges) or len(sizes := self.graph.component_sizes) == 1:
            return []
        return [
            f"{self.graph.file or 'The graph'} is not connected: it has {len(sizes):,} components, of which the "
            f"largest has {sizes.max():,} of the {self.players:,} nodes. No strategy can spread between components."
        ]

    def _table_warnings(self) -> list[str]:
        reward, sucker, temptation, punishment = self.payoffs
        is_reversed_dilemma = punishment > reward and (sucker > punishment or reward > temptation)
        if not (self.table_reading and is_reversed_dilemma):
            return []
        return [
            f"{self.table_reading[0]} It is a dilemma only if read with cooperation first. "
            f'If you meant that, give table="{reward:g} {sucker:g}/{temptation:g} {punishment:g}".'
        ]

    def as_numbers(self, observations: Array) -> Array:
        """Returns each of this game's observations as the number `2 * cooperating neighbours + own last action`."""
        if self.strategies > 2:
            vectors = np.asarray(observations).astype(np.int64)
            return np.asarray(2 * vectors[..., 2] + (vectors[..., 0] == 1))
        return np.asarray(np.argmax(observations, axis=-1)) if self.one_hot else observations
