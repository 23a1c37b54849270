"""What `deploy` writes, and the committed copies of it."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile

import pytest
import yaml
from cryptography import x509

from boltzgrid import InputError, Scenario
from boltzgrid.deploy.image import dockerfile
from boltzgrid.field import write_field_deployment
from boltzgrid_node.standalone.loading import load_node, load_observer
from support import ROOT, THREE_UNITS, boltzgrid, summary_of

DGS = [f"dg{number}" for number in range(1, 8)]


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    folder = tmp_path_factory.mktemp("paper")
    assert summary_of("deploy", "paper", "--out", folder)["services"] == ["mosquitto", *DGS, "orchestrator"]
    return folder


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    folder = tmp_path_factory.mktemp("odd names")
    text = THREE_UNITS.replace('"A"', '"${HOME}: #{0}"').replace('"B"', '"mosquitto\\u2028x: 1"')
    (folder / "odd.toml").write_text(text)
    summary_of("deploy", folder / "odd.toml", "--loss", 0.1, "--out", folder / "out")
    return folder / "out"


@pytest.fixture(scope="module")
def compose():
    for command in (["docker", "compose"], ["docker-compose"]):
        if (
            shutil.which(command[0])
            and not subprocess.run([*command, "version"], capture_output=True).returncode
        ):
            return command
    pytest.skip("neither `docker compose` nor `docker-compose` is on PATH")


def test_the_committed_files_are_what_deploy_writes_for_the_paper(paper):
    for name in ("docker-compose.yml", ".dockerignore"):
        assert (ROOT / name).read_text() == (paper / name).read_text()
    assert (ROOT / "Dockerfile").read_text() == dockerfile(11)
    assert (paper / "Dockerfile").read_text() == dockerfile(sys.version_info.minor)


def test_compose_accepts_the_files(compose, odd):
    for folder, dgs in ((ROOT, DGS), (odd, DGS[:3])):
        done = subprocess.run(
            [*compose, "config", "--format=json"], cwd=folder, capture_output=True, text=True
        )
        assert (done.returncode, done.stderr) == (0, "")
        services = json.loads(done.stdout)["services"]
        assert set(services) == {"provision", "mosquitto", "orchestrator", *dgs}
        assert {service["build"]["context"] for service in services.values()} == {str(folder.resolve())}


@pytest.mark.parametrize("place", ["checkout", "deployment"])
def test_all_that_the_image_copies_is_there_and_not_ignored(place, odd):
    folder = ROOT if place == "checkout" else odd
    copies = re.findall(r"^COPY (.+) \S+$", (folder / "Dockerfile").read_text(), re.MULTILINE)
    sources = " ".join(copies).split()
    assert "constraints.txt" in sources
    assert [source for source in sources if not (folder / source).exists()] == []
    assert set(sources) == set(re.findall(r"^!(.+)", (folder / ".dockerignore").read_text(), re.MULTILINE))


def test_a_deployment_builds_boltzgrid_without_the_checkout(odd, tmp_path):
    pip = [sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", "--no-index"]
    pytest.importorskip("hatchling", reason="hatchling, which builds the package, is not installed")
    subprocess.run([*pip, "--quiet", "--wheel-dir", tmp_path, odd], check=True)
    (wheel,) = tmp_path.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    code = "import boltzgrid as b; print(b.__file__, b.simulate('paper', out='run').converged)"
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=environment, text=True)
    assert printed == f"{tmp_path}/site/boltzgrid/__init__.py True\n"
    assert re.search(r"^pydantic.core==\d", (odd / "constraints.txt").read_text(), re.MULTILINE)
    assert Scenario.load(odd / "scenario.toml").network.loss == 0.1


def test_each_container_has_only_what_it_needs():
    text = (ROOT / "docker-compose.yml").read_text()
    services = yaml.safe_load(text)["services"]
    assert services.pop("provision")["network_mode"] == "none"
    for name, service in services.items():
        assert service["user"] == "10001:10001"
        assert service["volumes"] == [f"{name}:/config:ro", *["./runs:/runs"] * (name == "orchestrator")]
        assert "healthcheck" in service
        assert service.get("ports", []) == ["127.0.0.1:${BOLTZGRID_PORT:-8050}:8050"] * (
            name == "orchestrator"
        )
    assert "docker.sock" not in text


def test_a_secret_is_in_its_own_services_folder_only_and_is_fresh(paper, odd):
    files = {path: path.read_text() for path in paper.glob("services/*/*")}
    assert all(path.stat().st_mode & 0o077 == 0 for path in files)
    for dg in DGS:
        node = tomllib.loads(files[paper / "services" / dg / "node.toml"])
        for secret, knowers in (
            (node["broker"]["password"], {dg}),
            (node["testbed"]["token"], {dg, "orchestrator"}),
        ):
            assert {path.parent.name for path, text in files.items() if secret in text} == knowers
            assert not any(secret in path.read_text() for path in odd.glob("services/*/*"))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["paper"], "is not empty"),
        (["synthetic:501"], "over the live limit"),
        (["--broker", "nowhere"], "write HOST:PORT"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_overwritten(tmp_path, arguments, words):
    (tmp_path / "mine").touch()
    done = boltzgrid("deploy", *arguments, "--out", tmp_path)
    assert done.returncode == 2
    assert words in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["mine"]


def test_a_field_deployment_comes_only_on_request_and_is_for_its_brokers_name(paper, tmp_path):
    assert [*paper.glob("field"), *paper.rglob("*.pem"), *paper.rglob("*.key")] == []
    summary_of("deploy", "--field", "broker.example", "--open-loop", "--out", tmp_path)
    assert (tmp_path / "docker-compose.yml").read_text() == (paper / "docker-compose.yml").read_text()
    assert "/field/" in (tmp_path / ".gitignore").read_text().split()
    field = tmp_path / "field"
    certificate = x509.load_pem_x509_certificate((field / "broker/broker.pem").read_bytes())
    names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    assert list(names) == [x509.DNSName("broker.example")]
    for config in load_node(field / "nodes/DG4/node.toml"), load_observer(field / "observer/observer.toml"):
        assert (config.broker.host, config.broker.port) == ("broker.example", 8883)
    assert len(list(field.rglob("*.service"))) == 8
    assert {path.stat().st_mode & 0o777 for path in field.rglob("*") if path.is_file()} == {0o600}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--field", "broker.example:8883"], "no port"),
        (["--broker", "mqtt://broker.example:1883"], "--broker: HOST: give a bare host"),
        (["--orchestrator", "localhost:0"], "from 1 to 65535"),
        (["--field-port", 8884], "add --field HOST"),
        (["--field", "localhost", "--set", "unit=pu"], "devices work in watts"),
    ],
)
def test_a_refused_deployment_leaves_the_folder_empty(tmp_path, arguments, words):
    done = boltzgrid("deploy", *arguments, "--out", tmp_path)
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [])
    assert words in done.stderr


def test_a_scenario_that_is_unfit_for_the_field_still_deploys_to_compose(tmp_path):
    assert summary_of("deploy", "--set", "unit=pu", "--out", tmp_path)["field"] is None


@pytest.mark.parametrize(
    ("host", "port", "words"), [("x" * 64, 1, "no host name"), ("0.0.0.0", 1, "no address"), ("a", 0, "port")]
)
def test_a_field_broker_needs_an_address_that_nodes_can_call(tmp_path, host, port, words):
    with pytest.raises(InputError, match=words):
        write_field_deployment(Scenario.load("paper"), tmp_path, host, port)
