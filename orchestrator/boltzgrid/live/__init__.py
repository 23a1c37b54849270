"""Real time: a broker, a process per DG, and the world that they act on."""

import os

from boltzgrid.errors import RunError

# Every way to a live run leads through here, before any import of what Windows lacks.
if not hasattr(os, "fork"):
    raise RunError(
        "a live testbed forks its nodes, which Windows cannot do; run it under WSL, or use `boltzgrid sim`"
    )
