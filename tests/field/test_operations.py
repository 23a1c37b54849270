from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest

from boltzgrid import InputError, Scenario
from boltzgrid.field import (
    add_dg,
    link_dgs,
    remove_dg,
    replace_password,
    set_maintenance,
    write_field_deployment,
)
from boltzgrid.field.transaction import exclusive
from boltzgrid_node.standalone.loading import load_node, load_observer
from support import boltzgrid, summary_of

TIE = {"name": "T", "tie": True, "p_min": -5, "p_max": 20, "cost": {"c1": 3}}


def unit(name, **keys):
    return {"name": name, "p_max": 10, "load": 2, "cost": {"c2": 1}} | keys


def line(*more):
    """T - A - B - C, and any more."""
    return Scenario(unit="kW", generators=[TIE, *map(unit, "ABC"), *more], graph={"kind": "line"})


@pytest.fixture
def folder(tmp_path):
    write_field_deployment(line(), tmp_path / "field")
    return tmp_path / "field"


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def changed(folder, before):
    return {name for name, content in before.items() if contents(folder).get(name) != content}


def steps(change):
    return [f"{step.action} {step.folder.name}" for step in change.steps]


def node(folder, stem):
    return load_node(folder / "nodes" / stem / "node.toml")


def retype(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


OF_THE_GRAPH = {"broker/mosquitto.acl", "broker/mosquitto.passwords", "observer/observer.toml"}


def test_a_dg_that_fits_touches_only_its_neighbours_and_removing_it_restores_every_byte(folder):
    retype(folder / "nodes/C/node.toml", '    "B",\n', '    "B",  # in the barn\n')
    retype(folder / "nodes/C/node.toml", 'kind = "simulated"', "# Mine.\nkind   = 'simulated'\nlag_s = 0.5")
    with (folder / "broker/mosquitto.acl").open("a") as acl:
        acl.write("\n# For the logger.\nuser logger\ntopic read #\n")
    before = contents(folder)

    change = add_dg(folder, "D", line(unit("D", fallback=0)))
    assert changed(folder, before) == {*OF_THE_GRAPH, "nodes/C/node.toml"}
    assert steps(change) == [
        *(f"copy {host}" for host in ("broker", "C", "D", "observer")),
        *("reload broker", "reload C", "start D", "reload observer"),
    ]
    c, d = node(folder, "C"), node(folder, "D")
    assert (c.neighbours, d.neighbours, d.fallback) == (["B", "D"], ["C"], 0)
    assert (d.grid, d.tuning, d.secondary) == (c.grid, c.tuning, c.secondary)
    assert load_observer(folder / "observer/observer.toml").edges[-1] == ("C", "D")
    assert (
        (folder / "broker/mosquitto.passwords").read_bytes().startswith(before["broker/mosquitto.passwords"])
    )
    assert {path.stat().st_mode & 0o077 for path in (folder / "nodes").rglob("*")} == {0}

    change = remove_dg(folder, "D")
    assert [step for step in steps(change) if "copy" not in step][:3] == [
        "stop D",
        "reload C",
        "reload broker",
    ]
    assert steps(change)[0] == "stop D"
    assert changed(folder, before) == set()
    assert load_node(folder / "removed/D/node.toml").name == "D"


@pytest.mark.parametrize(
    ("new", "neighbours", "key", "value"),
    [(unit("D", cost={"c2": 2}), "C", "fitness_min", -40), (unit("D"), "TABC", "fleet_size", 5)],
)
def test_a_dg_that_does_not_fit_changes_the_tuning_everywhere(folder, new, neighbours, key, value):
    change = add_dg(folder, "D", line(new), neighbours=list(neighbours))
    first, *others = (node(folder, stem).tuning for stem in "TABCD")
    assert getattr(first, key) == value
    assert others == [first] * 4
    assert key in change.notes[0]
    assert {f"reload {stem}" for stem in "TABC"} <= set(steps(change))


def test_a_link_lets_a_dg_in_the_middle_go(folder):
    link_dgs(folder, "A", "C")
    assert link_dgs(folder, "C", "A").steps == []
    remove_dg(folder, "B")
    assert load_observer(folder / "observer/observer.toml").edges == [("T", "A"), ("A", "C")]
    assert (node(folder, "A").neighbours, node(folder, "C").neighbours) == (["T", "C"], ["A"])


@pytest.mark.parametrize(("name", "file"), [("B", "nodes/B/password"), (None, "observer/password")])
def test_a_new_password_changes_two_files_and_only_its_own_hashes(folder, name, file):
    before = contents(folder)
    replace_password(folder, name)
    assert changed(folder, before) == {file, "broker/mosquitto.passwords"}
    lines = (set(each["broker/mosquitto.passwords"].decode().split()) for each in (before, contents(folder)))
    users = {line.split(":")[0] for line in set.symmetric_difference(*lines)}
    assert users == ({"B", "B%%A", "B%%C"} if name else {"observer"})


def test_maintenance_is_one_line_of_one_file(folder):
    before = contents(folder)
    assert steps(set_maintenance(folder, "A", True)) == ["copy A", "reload A"]
    assert (node(folder, "A").maintenance, changed(folder, before)) == (True, {"nodes/A/node.toml"})
    set_maintenance(folder, "A", False)
    assert contents(folder) == before


@pytest.mark.parametrize(
    ("operation", "words"),
    [
        (lambda f: remove_dg(f, "T"), "is the tie"),
        (lambda f: remove_dg(f, "B"), "'T' could not reach 'C'.*site link"),
        (lambda f: remove_dg(f, "a"), "did you mean 'A'"),
        (lambda f: remove_dg(f / "broker", "C"), "is no field deployment"),
        (lambda f: link_dgs(f, "A", "A"), "its own neighbour"),
        (lambda f: add_dg(f, "C", line()), "already"),
        (lambda f: add_dg(f, "D", line()), "no generator 'D'"),
        (lambda f: add_dg(f, "D", line(unit("D"), unit("E"))), "would talk to 'E'"),
        (lambda f: add_dg(f, "D", line(unit("D")).with_values({"unit": "MW"})), "the site is in kW"),
        (lambda f: add_dg(f, "D", line(unit("D", fallback=0, revert_s=1.5))), "whole seconds"),
        (lambda f: add_dg(f, "observer", line(unit("observer"))), "has an account of that name"),
        (
            lambda f: add_dg(f, "U", Scenario(unit="kW", generators=[unit("A"), TIE | {"name": "U"}])),
            "is a tie",
        ),
    ],
)
def test_a_refusal_changes_nothing(folder, operation, words):
    before = contents(folder)
    with pytest.raises(InputError, match=words):
        operation(folder)
    assert contents(folder) == before


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("fleet_size = 4", "fleet_size = 5", r"\[tuning\] differs"),
        ('    "B",\n', "", "'A' does not list this DG"),
        ("load_w", "lod_w", "A.node.toml: device"),
        ("[broker]", '[broker]\nusername = "mine"', "broker of your own"),
    ],
)
def test_a_folder_at_odds_with_itself_is_refused(folder, old, new, words):
    retype(folder / "nodes/A/node.toml", old, new)
    with pytest.raises(InputError, match=words):
        remove_dg(folder, "C")


def test_two_commands_do_not_change_one_folder_at_once(folder):
    with exclusive(folder), pytest.raises(InputError, match="another command"):
        remove_dg(folder, "C")


@pytest.mark.parametrize("killed", [False, True])
@pytest.mark.parametrize(
    "operation", [lambda f: add_dg(f, "D", line(unit("D"))), lambda f: remove_dg(f, "C")]
)
def test_a_failure_at_any_rename_loses_nothing(folder, monkeypatch, operation, killed):
    before, rename = contents(folder), Path.rename
    for failing in count():
        calls = count()

        def fail(source, target, calls=calls, failing=failing):
            # After a kill nothing more is done, so the undoing is left to the next command.
            if (call := next(calls)) == failing or (killed and call > failing):
                raise OSError("no space left")
            return rename(source, target)

        with monkeypatch.context() as patch, suppress(OSError):
            patch.setattr(Path, "rename", fail)
            operation(folder)
            break
        if killed:
            set_maintenance(folder, "A", False)
        assert contents(folder) == before
    assert failing > 8


def test_the_command_keeps_an_odd_name_as_text(folder, tmp_path):
    name = '../a $(b) "#/+'
    (tmp_path / "new.toml").write_text(line(unit(name)).to_toml())
    done = boltzgrid("site", "add", ".", name, "new.toml", "--neighbour", "A", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    stem = "___a___b______"
    assert f"systemctl enable --now /etc/boltzgrid/{stem}/boltzgrid-{stem}.service\n" in done.stdout
    assert node(folder, "A").neighbours[-1] == node(folder, stem).name == name
    told = summary_of("site", "password", folder, name)["steps"][-1]
    assert told == {"action": "reload", "role": "node", "folder": str(folder / "nodes" / stem), "dg": name}
