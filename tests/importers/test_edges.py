import pytest

from boltzgrid.errors import InputError
from boltzgrid.importers.edges import read_edges


def test_however_it_is_saved_a_list_reads_the_same(write, resave):
    assert read_edges(write(resave("from,to\nA,Süd\nSüd,C\n"))) == [["A", "Süd"], ["Süd", "C"]]


@pytest.mark.parametrize(
    "text",
    [
        "A,B\nB,C\nB,A",
        "Links\nA;B\nB;C",
        "# a comment, with a comma\nA  B\nB C",
        "A B {}\nB C {}",
        "Node 1,Node 2\nA,B\nB,C",
        "id,Target,Source,note\n1,B,A,radio\n2,C,B,",
    ],
)
def test_other_layouts(write, text):
    assert read_edges(write(text)) == [["A", "B"], ["B", "C"]]


def test_names_that_look_like_a_header_stay_an_edge(write):
    assert read_edges(write("node1,node2\nnode2,node3")) == [["node1", "node2"], ["node2", "node3"]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("from,to,status\nA,B,0", "line 2: an edge is two names"),
        ("A,B,0.5", "line 1: an edge is two names"),
        ("A,\nA,B", "line 1: an edge is two names"),
        ("A,B\nB,B", "line 2: joins 'B' to itself"),
        ("from,to", "no edges"),
    ],
)
def test_refusals(write, text, message):
    with pytest.raises(InputError, match=message):
        read_edges(write(text))
