"""The text of docker-compose.yml."""

import json

from boltzgrid.deploy.image import USER_ID
from boltzgrid.deploy.services import MOSQUITTO, ORCHESTRATOR, SUPERVISOR, all_services
from boltzgrid.scenario.schema import Scenario


def compose_text(scenario: Scenario, source: list[str], until_stopped: bool) -> str:
    """`source` is the arguments that name the scenario, as the service `provision` sees it."""
    services = all_services(scenario)
    # As ASCII JSON, no name can end its comment.
    comments = ["", *(f"  # {json.dumps(name)}" for name in scenario.names)]
    supervised = "".join(
        f'  {service}:{comment}\n    <<: *supervised\n    volumes: ["{service}:/config:ro"]\n\n'
        for service, comment in zip(services[:-1], comments, strict=True)
    )
    arguments = "".join(f"      - {argument}\n" for argument in source)
    mounts = "".join(f"      - {service}:/volumes/{service}\n" for service in services)
    volumes = "".join(f"  {service}:\n" for service in services)
    no_end = "      - --until-stopped\n" * until_stopped
    return f"""\
# Written by `boltzgrid deploy`. Start it with `docker compose up`, and open http://127.0.0.1:8050.
# The results appear in ./runs.

x-service: &service
  build: .
  user: "{USER_ID}:{USER_ID}"
  working_dir: /config
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

# A supervisor is the first process, so that a fault can kill its child and start it again.
x-supervised: &supervised
  <<: *service
  command: [python, -m, boltzgrid_node.testbed.supervisor, {SUPERVISOR}]
  depends_on:
    provision: {{condition: service_completed_successfully}}
  healthcheck:
    test: [CMD, test, -e, /tmp/running]
    interval: 5s
    start_period: 2m

services:
  # Writes fresh secrets into each service's volume, makes the run's folder, and exits.
  # It is root only to hand these over to their owners.
  provision:
    <<: *service
    user: "0:0"
    working_dir: /
    cap_add: [CHOWN, DAC_OVERRIDE, FOWNER]
    network_mode: none
    command:
      - boltzgrid
      - service
      - provision
{arguments}\
      - --project=/project
      - --volumes=/volumes
      - --runs=/runs
      - --broker={MOSQUITTO}:1883
      - --orchestrator={ORCHESTRATOR}:7883
      - --listen=0.0.0.0
      - --health-file=/tmp/running
    volumes:
      - .:/project:ro
      - ./runs:/runs
{mounts}
{supervised}\
  # Starts last and so stops first, which lets it complete the record.
  {ORCHESTRATOR}:
    <<: *service
    command:
      - boltzgrid
      - service
      - orchestrator
      - --runs=/runs
      - --channel=0.0.0.0:7883
      - --dashboard=0.0.0.0:8050
{no_end}\
    ports: ["127.0.0.1:${{BOLTZGRID_PORT:-8050}}:8050"]
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - |
          from http.client import HTTPConnection
          (page := HTTPConnection("127.0.0.1:8050")).request("HEAD", "/")
          assert page.getresponse().status == 200
      interval: 10s
      start_period: 1m
    depends_on: [{", ".join(services[:-1])}]
    stop_grace_period: 5m
    volumes:
      - {ORCHESTRATOR}:/config:ro
      - ./runs:/runs

volumes:
{volumes}"""
