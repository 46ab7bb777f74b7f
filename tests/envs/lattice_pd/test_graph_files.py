"""A graph file is read right or refused."""

import json
import pickle

import networkx as nx
import pytest
import scipy.io

from coop_envs import InputError
from coop_envs.lattice_pd.game_settings import Game
from tests.envs.lattice_pd.test_graphs import RING, edges

FIVE = "*Vertices 5\n" + "".join(f'{number} "n{number}"\n' for number in range(1, 6))
NAMESAKES = "*Vertices 5\n1 cub\n2 dam\n3 cub\n4 dam\n5 cub\n"
RING_EDGES = "1 2\n2 3\n3 4\n4 5\n5 1\n"
GML = "".join(f"node [ id {node} ]\n" for node in range(5)) + "".join(
    f"edge [ source {first} target {second} ]\n" for first, second in (*RING, (1, 0))
)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "source,target\nAnna,Rat #1\nRat #1,Rat #2\nRat #2,Rat #3\nRat #3,Bert\nBert,Anna\n"),
        ("a.csv", 'from,to\n"#1",#2\n"#2",#3\n"#3",#4\n# a remark\n"#4",#5\n"#5",#1\n'),
        ("a.csv", "from,to\na;1,a;2\na;2,c\nc,d\nd,e\ne,a;1\n"),
        ("a.csv", "from,to\na {1},a {2}\na {2},5'\n5',5\n5,e\ne,a {1}\n"),
        ("a.csv", 'from,to,note\na,b,"two\nx,y"\nb,c,\nc,d,\nd,e,\ne,a,\n'),
        ("a.txt", 'a "Rat #1"\n"Rat #1" c # a remark\nc d\nd e\ne a\n'),
        ("a.txt", "#nodes edges\n1 2\n2 3\n#2 4\n3 4\n4 5\n5 1\n"),
        ("a.net", FIVE + "*Edgeslist\n1 2 5\n3 2 4\n4 5\n"),
        ("a.net", FIVE + '*Edges :1 "groom"\n1 2\n2 3\n3 4\n*Arcs\n*Edges :2 "play"\n4 5\n5 1\n2 1\n'),
        ("a.net", NAMESAKES + "*Edges\n" + RING_EDGES),
        ("a.net", "*Network ring\n*Vertices 5\n*Edges\n" + RING_EDGES),
        ("a.net", "*Vertices 5 2\n*Edges\n" + RING_EDGES),
        (
            "a.txt",
            "t i j\n" + "".join(f"{20 * n} {edge}\n" for n, edge in enumerate(RING_EDGES.splitlines())),
        ),
        ("a.gml", f"graph [\n{GML}]"),
    ],
)
def test_each_file_gives_the_ring(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert edges(tmp_path / name) == RING


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.txt", "% bip unweighted\n1 1\n1 2\n2 1\n", "is bipartite"),
        ("a.csv", "from,to\na,b\n#3,a\n", "line 3 may be a comment or an edge"),
        ("a.csv", "from,to\na,b\nb;c\nc,d\n", "line 3 is not two nodes"),
        ("a.csv", 'from,to\na,"b\nb,c\nc,d\n', "cannot be read as CSV"),
        ("a.csv", "from,to\na,b\nfrom,to\nb,c\n", "line 3 repeats the header"),
        ("a.csv", "id,partner,weight\n1,2,7\n2,3,8\n", "may hold nodes or number the rows"),
        ("a.txt", "1 2 0,5\n2 3 0,5\n3 1 0,25\n", "may be no two nodes"),
        ("a.txt", "Anna Rat #1\nAnna Rat #2\n", "more than two names"),
        ("a.net", FIVE + "*Edges\n1 2\n*Arcs\n2 3\n", "line 10 .* is directed"),
        ("a.net", FIVE + "*Edges\n1 6\n", "from 1 to 5"),
        ("a.net", "*Vertices 2\n*Matrix\n0 1\n1 0\n", "Save it as GraphML"),
        ("a.paj", (FIVE + "*Edges\n" + RING_EDGES) * 2, "single network"),
        ("a.gml", "graph 5", "cannot be read as .gml"),
    ],
)
def test_a_file_that_could_be_misread_is_refused(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=cause):
        edges(tmp_path / name)


def test_games_on_one_graph_share_its_edges_and_store_them_as_plain_lists():
    first, second = (Game(graph=[list(edge) for edge in RING], b=b) for b in (0.1, 0.2))
    stored = first.as_json()
    assert stored["graph"] is second.as_json()["graph"]
    assert json.dumps(stored) == json.dumps(json.loads(first.model_dump_json()))
    assert type(pickle.loads(pickle.dumps(stored))["graph"]) is list
    assert pickle.loads(pickle.dumps(first)) == first


@pytest.mark.parametrize("kind", ["gml", "pajek", "gexf", "graphml"])
def test_a_node_keeps_its_label_through_a_file_and_through_pruning(tmp_path, kind):
    graph = nx.Graph({9: [], 2: [1], 1: [3]})
    path = tmp_path / f"a.{kind.replace('pajek', 'net')}"
    getattr(nx, f"write_{kind}")(graph, path)
    game = Game(graph=path, prune_graph=True, start="single_defector", start_node=2)
    assert (game.graph.labels, game.start_node) == (("2", "1", "3"), 0)
    assert game.changed({"b": 1}).start_node == pickle.loads(pickle.dumps(game)).changed({}).start_node == 0


def test_an_older_folder_starts_at_the_first_player_whatever_the_labels():
    older = Game.added() | {"start": "single_defector"}
    game = Game(**older, graph=nx.Graph([(5, 0), (0, 7)]))
    assert (game.start_node, game.as_json()["start_node"]) == (0, older["start_node"])


def test_a_graph_says_what_was_read(tmp_path):
    (tmp_path / "tij.dat").write_text("20 1 2\n20 2 3\n40 4 5\n")
    assert Game(graph=tmp_path / "tij.dat").inputs_read() == [
        "The graph tij.dat has 5 nodes, 3 edges and 2 connected components. Its degrees are 1 to 2, with a mean of "
        "1.2. Its nodes were read from columns 1 and 2. Further columns, weights and other data of edges were ignored."
    ]


def test_matrix_market_is_refused_with_a_conversion_that_works(tmp_path):
    scipy.io.mmwrite(tmp_path / "a.mtx", nx.to_scipy_sparse_array(nx.cycle_graph(5)))
    with pytest.raises(InputError, match=r"write_graphml\(networkx.Graph\(scipy.io.mmread"):
        edges(tmp_path / "a.mtx")
    nx.write_graphml(nx.Graph(scipy.io.mmread(tmp_path / "a.mtx")), tmp_path / "a.graphml")
    assert edges(tmp_path / "a.graphml") == RING
