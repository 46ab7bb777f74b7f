import networkx as nx
import numpy as np
import pytest

from coop_envs import InputError, make_scenario
from coop_envs.lattice_pd import graphs, load, simulate
from coop_envs.running.recipes import resolve
from coop_envs.wrappers.parallel import parallel_env

RING = ((0, 1), (0, 4), (1, 2), (2, 3), (3, 4))


def edges(graph, **settings):
    return resolve("lattice-pd", {"graph": graph, **settings}).game.graph


@pytest.mark.parametrize(
    "text",
    [
        "1 2\n2 30\n",
        "\ufeffsource;target\r\n1;2\r\n\r\n30;2\r\n",
        "My graph\nfrom,to\n1,2\n2,30\n2,1",
        "1.000e+00 2.000e+00\t\n2.000e+00 3.000e+01\t\n",
        "source,target,weight\n1,2,\n2,30,0.5",
        "1 2 {}\n2 30 {}",
        "from,to,source,target\n1990,1995,1,2\n2001,2004,2,30",
        "source,target,src,dst,u,v\n1,2,3,4,5,6\n2,30,7,8,9,10",
        "u,v,from,to\n5,6,1,2\n7,8,2,30",
    ],
)
def test_an_edge_list_is_read_as_users_save_it(tmp_path, text):
    (tmp_path / "g.csv").write_bytes(text.encode())
    assert resolve("lattice-pd", {"graph": str(tmp_path / "g.csv")}).game.graph == ((0, 1), (1, 2))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1 2\n2 x", "line 2"),
        ("1 2\n2 3 4", "line 2 has 3 columns"),
        ("5 5\n1 2\n2 3\n3 4\n4 5\n5 1", "line 1 seems to count"),
        ("0 1 0 0 1\n1 0 1 0 0", "many columns"),
        ("mouse,partner\na,b\nb,c", "may be a header"),
        ("from,to\na,b\nb,", "line 3"),
        ("-1 2\n2 3", "line 1"),
        ("a b", "named nodes"),
        ("u,v\n#REF!,2\n2,3", "line 2"),
        ("about 1,2\n2,3", "line 1"),
        ("Ann Lee Bo\nAnn Lee Cy\nDi Lee Bo", "line 1 has more than two names"),
        ("source target\nAnn Lee Bo\nCy Bo", "line 2 has 3 columns, but the header has 2"),
        ('"from" "to"\n"1" 7 8\n"2" 8 9', "line 2 has 3 columns, but the header has 2"),
        ('"V1" "V2"\n"1" 7 8\n"2" 8 9', "line 2 has 3 columns, but the header has 2"),
        ("0;1;3\n1;0;2\n2;1;3\n3;0;2", "all of a node's neighbours"),
        ("0 1 1\n1 0 0\n1 0 0", "row of a matrix"),
    ],
)
def test_a_line_that_is_no_edge_is_named(tmp_path, text, cause):
    (tmp_path / "g.txt").write_text(text)
    with pytest.raises(InputError, match=cause):
        simulate(graph=tmp_path / "g.txt")


def test_graphml_is_read_and_drawn(tmp_path):
    nx.write_graphml(nx.florentine_families_graph(), tmp_path / "g.graphml")
    env = parallel_env("lattice-pd", graph=tmp_path / "g.graphml", render_mode="rgb_array")
    env.reset(seed=0)
    assert len(env.agents) == 15
    assert (env.render() == (0, 114, 178)).all(axis=2).any()


@pytest.mark.parametrize(
    ("text", "weighted"),
    [
        ("from,to\na,b\nb,c\nc,d\nd,e\ne,a\n", False),
        ("a b\nb c\nc d\nd e\ne a\n", False),
        ('a "Bo, Jr"\n"Bo, Jr" c\nc d\nd e\ne a\n', False),
        ('Ann Lee;"Bo, Jr";1\n"Bo, Jr";Cy;2\nCy;Di;1\nDi;Ed;1\nEd;Ann Lee;3', True),
        ("% weighted\n% 5 5 5\n1 2 2\n2 3 2\n3 4 2\n4 5 2\n5 1 2\n", True),
        (",source,target\n0,1,2\n1,2,3\n2,3,4\n3,4,5\n4,5,1\n", False),
        (",mouse,partner\n0,1,2\n1,2,3\n2,3,4\n3,4,5\n4,5,1\n", False),
    ],
)
def test_names_weights_and_row_numbers_give_the_same_ring(tmp_path, caplog, text, weighted):
    (tmp_path / "ring.csv").write_text(text)
    assert edges(tmp_path / "ring.csv") == RING
    assert ("weights" in caplog.text) == weighted


@pytest.mark.parametrize("delimiter", [" ", ",", "\t"])
def test_the_lattice_that_networkx_writes_is_read(tmp_path, delimiter):
    lattice = nx.grid_2d_graph(3, 4, periodic=True)
    nx.write_edgelist(lattice, tmp_path / "a.txt", delimiter=delimiter)
    assert nx.is_isomorphic(nx.Graph(list(edges(tmp_path / "a.txt"))), lattice)


@pytest.mark.parametrize(
    ("name", "write"), [("a.gexf", nx.write_gexf), ("a.gml", nx.write_gml), ("a.net", nx.write_pajek)]
)
def test_gexf_gml_and_pajek_are_read(tmp_path, name, write):
    write(nx.cycle_graph(5), tmp_path / name)
    assert edges(tmp_path / name) == RING


def test_two_spellings_of_a_name_are_two_players_with_a_warning(tmp_path, caplog):
    (tmp_path / "a.csv").write_text("from,to\nAnn,Bo\nBo,ann.")
    assert edges(tmp_path / "a.csv") == ((0, 1), (1, 2))
    assert "'Ann' and 'ann.' are two players" in caplog.text


def test_loops_and_lone_nodes_are_dropped_on_request(tmp_path):
    untidy = nx.Graph({"hermit": [], "vain": ["vain"]})
    nx.add_cycle(untidy, "abcde")
    untidy.add_edge("c", "c")
    nx.write_graphml(untidy, tmp_path / "a.graphml")
    for graph in (untidy, tmp_path / "a.graphml"):
        assert edges(graph, prune_graph=True) == RING
        with pytest.raises(InputError, match="prune_graph=true"):
            edges(graph)


@pytest.mark.parametrize("name", graphs.RANDOM_GRAPHS)
def test_a_random_graph_is_drawn_anew_for_each_seed(name):
    def drawn(seed, **settings):
        return simulate(1, seed, graph=name, nodes=300, degree=6, **settings).population

    assert drawn(0).edges == drawn(0).edges != drawn(1).edges
    assert drawn(0, graph_seed=7).edges == drawn(1, graph_seed=7).edges
    assert drawn(0).board.degrees.mean() == pytest.approx(6, abs=0.5)
    assert (drawn(0).board.degrees.max() > 25) == (name == "barabasi_albert")


def test_a_sparse_random_graph_leaves_no_one_alone():
    degrees = simulate(1, graph="erdos_renyi", nodes=200, degree=1).population.board.degrees
    assert (len(degrees), degrees.min()) == (200, 1)


def test_no_rewiring_leaves_a_ring():
    assert simulate(1, graph="watts_strogatz", nodes=5, degree=2, rewiring=0).population.edges == RING


def test_a_stored_population_keeps_its_graph_though_the_generator_changes(tmp_path, monkeypatch):
    settings = {"graph": "barabasi_albert", "nodes": 40, "mixing": "adaptive", "action_noise": 0.1}
    expected = simulate(30, **settings).cooperation[10:]
    simulate(10, **settings).save(tmp_path / "a")
    monkeypatch.setattr(graphs, "draw", lambda *_: graphs.as_edges(nx.path_graph(40).edges))
    assert np.array_equal(load(tmp_path / "a").population.advance(20), expected)


def test_a_background_needs_one_graph_for_all_episodes():
    with pytest.raises(InputError, match="Give graph_seed"):
        make_scenario("lattice-pd", "structural", graph="watts_strogatz")
