"""Run the embedded broker in the foreground: `python -m boltzgrid_broker.embedded CONFIG`."""

import asyncio
import json
import signal
import sys
from functools import partial
from pathlib import Path

import uvloop

from boltzgrid_broker.embedded.connection import serve_connection
from boltzgrid_broker.embedded.router import Router, User

_BACKLOG = 1024  # After an outage every DG connects at once.


async def _serve(router: Router, host: str, port: int) -> None:
    server = await asyncio.start_server(partial(serve_connection, router), host, port, backlog=_BACKLOG)
    await server.serve_forever()


def main(config_file: Path) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # There is nothing to save, so Ctrl-C needs no traceback.
    try:
        config = json.loads(config_file.read_bytes())
    except (OSError, ValueError) as error:
        sys.exit(f"The embedded broker cannot read {config_file}: {error}")
    users = {name: User(*user) for name, user in config["users"].items()}
    router = Router(users, config["max_packet_bytes"])
    host, port = config["host"], config["port"]
    try:
        uvloop.run(_serve(router, host, port))
    except OSError as error:
        sys.exit(f"The embedded broker cannot listen on {host}:{port}: {error}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
