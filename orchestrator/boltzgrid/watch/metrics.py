"""The page's /metrics, for Prometheus. A value that is not known now is left out."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from typing import get_args

from prometheus_client import generate_latest
from prometheus_client.core import Metric

from boltzgrid.watch.alarms import Alarm
from boltzgrid.watch.balance import Balance
from boltzgrid.watch.node_status import Dg, NodeStatuses, Unreported
from boltzgrid_node.standalone.config import WATTS_PER, ObserverConfig
from boltzgrid_node.standalone.status import NodeState

_CONDITIONS = (*get_args(NodeState), *get_args(Unreported))
_Samples = Iterable[tuple[Mapping[str, str], float | None]]


class Metrics:
    """One moment of a watch, which the server's thread can read while the watch goes on."""

    def __init__(
        self,
        config: ObserverConfig,
        connected: bool,
        nodes: NodeStatuses,
        balance: Balance,
        alarms: Sequence[Alarm],
    ) -> None:
        self._grid, self._watts = config.grid, WATTS_PER[config.unit]
        self._connected, self._balance, self._alarms = connected, balance, alarms
        self._dgs, self._accepted = [copy(dg) for dg in nodes.dgs], nodes.accepted
        self._ignored = Counter[str]()
        for (_, reason), count in nodes.ignored.items():
            self._ignored[reason] += count

    def text(self) -> bytes:
        return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        for table in (self._of_site(), self._of_alarms(), _of_dgs(self._dgs), _of_edges(self._dgs)):
            for name, meaning, samples in table:
                kind = "counter" if name.endswith("_total") else "gauge"
                family = Metric(f"boltzgrid_{name.removesuffix('_total')}", meaning, kind)
                scale = self._watts if name.endswith("_watts") else 1.0
                for labels, value in samples:
                    if value is not None:
                        family.add_sample(f"boltzgrid_{name}", {"grid": self._grid, **labels}, scale * value)
                if family.samples:
                    yield family

    def _of_site(self) -> Iterator[tuple[str, str, _Samples]]:
        balance = self._balance
        for name, meaning, value in (
            ("broker_connected", "Whether the watch is connected to the broker.", self._connected),
            ("statuses_accepted_total", "Statuses accepted.", self._accepted),
            ("site_generation_watts", "The sum of the set-points, with the tie's.", balance.generation),
            ("site_demand_watts", "The site's load.", balance.demand),
            ("site_imbalance_watts", "Above zero, the units make too little.", balance.imbalance),
            ("site_frequency_hertz", "The median of the measured frequencies.", balance.frequency_hz),
        ):
            yield name, meaning, [({}, value)]
        ignored = [({"reason": reason}, count) for reason, count in self._ignored.items()]
        yield "statuses_ignored_total", "Statuses ignored.", ignored

    def _of_alarms(self) -> Iterator[tuple[str, str, _Samples]]:
        alarms = [({"alarm": a.kind} | ({"dg": a.node} if a.node else {}), a) for a in self._alarms]
        yield "alarm_raised", "Whether the alarm is raised.", [(key, a.raised) for key, a in alarms]
        yield "alarm_known", "Whether the statuses show how it stands.", [(key, a.known) for key, a in alarms]


def _of_dgs(dgs: Sequence[Dg]) -> Iterator[tuple[str, str, _Samples]]:
    yield "dg_live", "Whether its status is current.", [({"dg": dg.name}, bool(dg.reading)) for dg in dgs]
    conditions = [({"dg": dg.name, "condition": c}, dg.condition == c) for dg in dgs for c in _CONDITIONS]
    yield "dg_condition", "1 for the condition that it is in.", conditions
    for name, meaning, key in (
        ("dg_tie", "Whether it is the connection to a larger grid.", "is_tie"),
        ("dg_output_watts", "Its measured power; a tie's import.", "output"),
        ("dg_load_watts", "Its measured load.", "load"),
    ):
        yield name, meaning, [({"dg": dg.name}, getattr(dg, key)) for dg in dgs if dg.reading]
    for name, meaning, key in (
        ("dg_setpoint_watts", "Its set-point.", "setpoint"),
        ("dg_lower_limit_watts", "Its present lower limit.", "p_min"),
        ("dg_upper_limit_watts", "Its present upper limit.", "p_max"),
        ("dg_frequency_hertz", "The frequency that it measures.", "frequency_hz"),
        ("dg_islanded", "Whether it takes the site to be off any larger grid.", "islanded"),
        ("dg_uptime_seconds", "The time since its node started.", "uptime_s"),
        ("dg_missed_ticks_total", "Ticks skipped because its host was too busy.", "missed_ticks"),
    ):
        yield name, meaning, [({"dg": dg.name}, getattr(dg.reading, key)) for dg in dgs if dg.reading]


def _of_edges(dgs: Sequence[Dg]) -> Iterator[tuple[str, str, _Samples]]:
    edges = [
        ({"sender": sender, "receiver": dg.name}, edge)
        for dg in dgs
        if dg.reading
        for sender, edge in dg.reading.edges.items()
    ]
    yield "edge_up", "Whether its receiver takes it to be up.", [(key, e.state == "up") for key, e in edges]
    yield "edge_messages_received_total", "Messages accepted.", [(key, e.received) for key, e in edges]
    yield "edge_messages_lost_total", "Messages that never came.", [(key, e.lost) for key, e in edges]
