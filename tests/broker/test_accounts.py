"""Topics and accounts, with no broker."""

import re
from urllib.parse import unquote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from boltzgrid_broker import mosquitto
from boltzgrid_broker.access import Account, accounts_for
from boltzgrid_broker.launch import find_mosquitto, write_broker
from boltzgrid_node.wire.topics import edge_topic, status_topic, topic_level


@settings(derandomize=True, deadline=None)
@given(st.text(st.characters() | st.sampled_from("%2F/+#$: \n\0\ud800"), min_size=1, max_size=64))
def test_a_level_is_plain_and_gives_its_name_back(name):
    level = topic_level(name)
    assert re.fullmatch(r"[A-Za-z0-9%_.~-]+", level)
    assert unquote(level, errors="surrogatepass") == name


def test_topics():
    assert edge_topic("my grid", "a/b", "é+#") == "boltzgrid/my%20grid/edge/a%2Fb/%C3%A9%2B%23"
    assert status_topic("paper", "DG1") == "boltzgrid/paper/status/DG1"


def test_a_dg_writes_its_out_edges_and_status_and_reads_its_in_edges():
    account = accounts_for("g", {"a 1": ["b"], "b": ["a 1"], "c": ["a 1"]})["a 1"]
    assert account.username == "a%201"
    assert account.writes == ("boltzgrid/g/edge/a%201/b", "boltzgrid/g/status/a%201")
    assert account.reads == ("boltzgrid/g/edge/b/a%201", "boltzgrid/g/edge/c/a%201")


def test_passwords_are_fresh_and_not_shown():
    accounts = [account for _ in range(2) for account in accounts_for("g", {"a": [], "b": []}).values()]
    assert len({account.password for account in accounts}) == 4
    assert all(account.password not in repr(account) for account in accounts)


def test_an_unknown_neighbour_is_refused():
    with pytest.raises(ValueError, match="'a' has the neighbour 'z'"):
        accounts_for("g", {"a": ["z"]})


@pytest.mark.parametrize(("username", "topic"), [("", "t"), ("a:b", "t"), ("a\n", "t"), ("a", "t\ntopic #")])
def test_text_that_would_change_an_acl_is_refused(username, topic):
    with pytest.raises(ValueError, match="topic_level"):
        Account(username, "secret", reads=(topic,), writes=())


def test_a_line_break_cannot_add_a_mosquitto_option():
    with pytest.raises(ValueError, match="line break"):
        mosquitto.files([], "127.0.0.1", 1883, "p\nallow_anonymous true")


def test_two_accounts_cannot_share_a_user_name(tmp_path):
    with pytest.raises(ValueError, match="2 accounts have the user name a"):
        write_broker("embedded", tmp_path, [Account("a", "secret", (), ())] * 2, "127.0.0.1", 1883)


def test_mosquitto_on_the_path_comes_first(tmp_path, monkeypatch):
    (tmp_path / "mosquitto").touch(mode=0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert find_mosquitto() == str(tmp_path / "mosquitto")
