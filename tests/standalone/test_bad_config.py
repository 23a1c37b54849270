"""A node's refusals name the place and the remedy, and never the refused value, which may be a password."""

import tomllib

import pytest
import tomli_w

from boltzgrid import InputError
from boltzgrid.field.deployment import write_field_deployment
from boltzgrid.scenario.overrides import with_overrides
from boltzgrid_node.standalone.loading import load_node
from support import paper

SECRET = "hunter2"


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("broker.pasword_file", SECRET, "broker.pasword_file: unknown key; did you mean 'password_file'?"),
        ("broker.password", SECRET, "broker.password: a config holds no password"),
        ("broker.port", SECRET, "broker.port: should be an integer"),
        ("broker", SECRET, "broker: should be a table of keys"),
        ("tuning.username", SECRET, "tuning.username: unknown key; it belongs in another table"),
        ("unit", SECRET, "unit: should be 'W', 'kW', 'MW' or 'GW'"),
        ("name", SECRET * 10, "name: a name needs 1 to 64 characters"),
        ("device.kind", SECRET, "device: unknown kind; "),
        ("device.kind", None, "device: has no kind; add one of simulated, sunspec"),
        ("device.lag", SECRET, "device.lag: unknown key; did you mean 'lag_s'?"),
        ("p_min", 99, "lower p_min or raise p_max"),
    ],
)
def test_a_refusal_gives_the_remedy_and_not_the_value(tmp_path, key, value, message):
    path = write_field_deployment(paper(), tmp_path, open_loop=True).nodes["DG1"]
    path.write_text(tomli_w.dumps(with_overrides(tomllib.loads(path.read_text()), {key: value})))
    with pytest.raises(ValueError) as refusal:
        load_node(path)
    assert message in str(refusal.value)
    assert SECRET not in str(refusal.value)


def test_a_deployment_is_refused_in_one_line(tmp_path):
    with pytest.raises(InputError, match=r"^the broker's host: give a bare host name[^\n]*no port$"):
        write_field_deployment(paper(), tmp_path, f"user:{SECRET}@broker")
