"""A standalone node's log: a line for each change of state, and none for a tick."""

import logging

from boltzgrid_node.standalone.connections import Connections
from boltzgrid_node.standalone.station import ALARM_S, Station
from boltzgrid_node.wire.codec import Reason
from boltzgrid_node.wire.topics import edge_topic, status_topic

log = logging.getLogger(__name__)


class StateLog:
    """The device logs its own changes."""

    def __init__(self, station: Station, connections: Connections) -> None:
        self._config, self._station, self._connections = station.config, station, connections
        self._states: dict[object, object] = {}
        self._offline_at_s = 0.0

    def update(self, uptime_s: float) -> bool:
        """Log what has changed since the last call, and say whether anything has."""
        before, login, fault = dict(self._states), self._config.broker, self._connections.fault
        self._states["node"] = state = self._station.state
        if state == "maintenance" != before.get("node"):
            log.info("in maintenance: the unit gets no commands")
        for subject, trouble in self._station.troubles.items():
            if trouble is not None or subject in before:
                self._note(subject, trouble or "up", trouble or f"the {subject} is in order again")
        broker = f"the broker {login.host}:{login.port}"
        if fault is not None:
            self._offline_at_s = uptime_s
            line = f"no connection to {broker}: {fault}; trying again"
            if "broker" not in self._states and not self._connections.refused:
                # TLS at one end only looks like a broker that is down.
                line += ". If it is running, check broker.host, broker.port and broker.tls"
            self._note("broker", ("refused" if self._connections.refused else "offline"), line)
        else:
            line = f"connected to {broker}, {'over TLS' if login.tls else 'NOT encrypted'}"
            self._note("broker", "up", line)
            # Just after a connection, silence says nothing about a neighbour or an ACL.
            settled = uptime_s - self._offline_at_s > ALARM_S
            for edge in range(len(self._config.neighbours)):
                self._note_edge(edge, settled)
            if settled and not self._connections.main.status_confirmed:
                topic = status_topic(self._config.grid, self._config.name)
                line = f"its status does not come back: the broker's ACL must let it write and read {topic}"
                self._note("status", "dropped", line)
        return self._states != before

    def note_ignored(self, edge: int, reason: Reason) -> None:
        neighbour = self._config.neighbours[edge]
        line = f"ignored a message from {neighbour!r} ({reason}); the status counts any more of these"
        self._note((edge, reason), "seen", line)

    def _note_edge(self, edge: int, settled: bool) -> None:
        grid, name, neighbour = self._config.grid, self._config.name, self._config.neighbours[edge]
        match state := self._station.edge_state(edge):
            case "up":
                self._note(edge, state, f"hears {neighbour!r}")
            case "flooded":
                line = f"{neighbour!r} sends far more than a message a tick, and is shut out"
                if not self._config.broker.connection_per_neighbour:
                    line += "; without broker.connection_per_neighbour, that also delays the other edges"
                self._note(edge, state, line)
            case "silent" if settled:
                line = (
                    f"hears nothing usable from {neighbour!r}: either it is down or cut off, or the broker's "
                    f"ACL lacks an entry to write or to read {edge_topic(grid, neighbour, name)}"
                )
                self._note(edge, state, line)
            case "one_way" if settled:
                line = (
                    f"{neighbour!r} runs, but does not hear this DG: most likely the broker's ACL "
                    f"lacks an entry to write or to read {edge_topic(grid, name, neighbour)}"
                )
                self._note(edge, state, line)

    def _note(self, subject: object, state: str, line: str) -> None:
        if self._states.get(subject) != state:
            self._states[subject] = state
            log.log(logging.INFO if state == "up" else logging.WARNING, "%s", line)
