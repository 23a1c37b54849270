"""A node between its device and its neighbours' payloads. It has no clock and no socket."""

import math
from pathlib import Path

import numpy as np

from boltzgrid_node.algorithms.registry import label
from boltzgrid_node.checkpoint import CheckpointFile
from boltzgrid_node.control.fleet import Fleet
from boltzgrid_node.devices import Device, Measurement
from boltzgrid_node.node import Node
from boltzgrid_node.standalone.config import WATTS_PER, StandaloneConfig
from boltzgrid_node.standalone.status import EdgeHealth, EdgeState, NodeState, Reading, Setup, Status
from boltzgrid_node.wire.codec import Reason
from boltzgrid_node.wire.message_filter import MessageFilter

#: An edge is reported as failing after this long, and this many ticks. The algorithm has its own patience.
ALARM_S, ALARM_TICKS = 3.0, 50
#: How long a flooding edge goes unsubscribed. Each new try costs processor time while its queue drains.
SHUT_OUT_S = 5.0


class DivergedError(RuntimeError):
    pass


class Station:
    """Edges are numbered as the config's neighbours. Powers are in the config's unit, not the device's."""

    def __init__(self, config: StandaloneConfig, device: Device, checkpoint_path: Path) -> None:
        self._config, self._device = config, device
        self._watts = WATTS_PER[config.unit]
        tuning = config.secondary.applied_to(config.tuning) if config.secondary else config.tuning
        tuned = config.model_copy(update={"tuning": tuning})
        self._node, self._checkpoint = Node(tuned), CheckpointFile.of(tuned, checkpoint_path)
        self._dg, stored = self._node.dg, self._checkpoint.read()
        self._restored = stored is not None
        if stored is not None:
            self._dg.restore(stored)
        self._rated = Fleet.of([config.p_min], [config.p_max], [config.cost.pieces(config.p_max)])
        self._deaf_row = self._dg.format.rows.get("deaf")
        self._alarm_ticks = max(math.ceil(ALARM_S / tuning.tick_s), ALARM_TICKS)
        # A connection on either side of the broker can stall for its keep-alive and a half, and then deliver.
        backlog = max(math.ceil(3 * config.broker.keepalive_s / tuning.tick_s), ALARM_TICKS)
        self.filters = [MessageFilter(self._node.codec, backlog) for _ in config.neighbours]
        self._unheard_ticks = [0] * len(self.filters)
        self._flooded_until = [0] * len(self.filters)
        self._measurement: Measurement | None = None
        self._load: float | None = None
        self._fault: str | None = None
        self.limits = config.p_min, config.p_max
        self.setpoint = 0.0
        self.ticks = 0

    def receive(self, edge: int, payload: bytes) -> Reason | None:
        """Returns why the payload is ignored, if it is."""
        reason = self.filters[edge].admit(payload)
        if reason == "flood":
            shut_out_ticks = math.ceil(SHUT_OUT_S / self._config.tuning.tick_s)
            self._flooded_until[edge] = self.ticks + self._alarm_ticks + shut_out_ticks
        return reason

    def tick(self) -> dict[int, bytes]:
        """Read the device, step, and command it. Returns the payloads by edge."""
        self._take_messages()
        node, config = self._node, self._config
        load, frequency_error = self._measure()
        setpoint = node.step((*self.limits, config.cost), load, frequency_error)
        self._checkpoint.write(self._dg.checkpoint())
        if not math.isfinite(setpoint):
            raise DivergedError(f"{config.algorithm} has diverged: its set-point is {setpoint}")
        # Not every algorithm keeps to the limits, and this one drives hardware.
        self.setpoint = min(max(setpoint, self.limits[0]), self.limits[1])
        self._device.write(self.setpoint * self._watts)
        self.ticks += 1
        return node.payloads(self.ticks - 1)

    def edge_state(self, edge: int) -> EdgeState:
        heard = self.filters[edge]
        if self.ticks < self._flooded_until[edge]:
            return "flooded"
        if heard.silence > self._alarm_ticks:
            return "silent"
        if heard.values is None:
            return "waiting"
        return "one_way" if self._unheard_ticks[edge] > self._alarm_ticks else "up"

    @property
    def state(self) -> NodeState:
        return "running" if self._fault is None else "device_fault"

    def will(self) -> Status:
        return Status(v=1, name=self._config.name, boot=self._node.codec.boot, state="lost")

    def status(self, uptime_s: float, missed_ticks: int) -> Status:
        """Also starts each edge's `longest_silence_s` anew."""
        config, measured = self._config, self._measurement or Measurement(load=0.0)
        setup = Setup(
            algorithm=label(config.algorithm),
            unit=config.unit,
            tick_s=config.tuning.tick_s,
            status_s=config.status_s,
            rated_p_min=config.p_min,
            rated_p_max=config.p_max,
            cost=config.cost,
            base_power=config.tuning.base_power,
            nominal_frequency_hz=config.secondary.frequency_hz if config.secondary else None,
        )
        tau = self._node.constants.tau(self._dg.age)
        reading = Reading(
            tick=self.ticks,
            uptime_s=round(uptime_s, 3),
            missed_ticks=missed_ticks,
            setpoint=self.setpoint,
            load=self._load,
            output=None if measured.output is None else measured.output / self._watts,
            fitness=self._rated.fitness(np.array([self.setpoint]))[0],
            p_min=self.limits[0],
            p_max=self.limits[1],
            tau=None if tau is None else tau[0],
            frequency_hz=measured.frequency_hz,
            secondary=self._dg.secondary.integral[0],
            device_fault=self._fault,
            edges={name: self._health(edge) for edge, name in enumerate(config.neighbours)},
        )
        return self.will().model_copy(update={"state": self.state, "setup": setup, "reading": reading})

    def _take_messages(self) -> None:
        for edge, heard in enumerate(self.filters):
            if heard.silence == 0 and heard.values is not None:
                self._dg.receive_on(edge, heard.values)
                deaf = self._deaf_row is not None and heard.values[self._deaf_row]
                self._unheard_ticks[edge] = self._unheard_ticks[edge] + 1 if deaf else 0
            heard.tick()

    def _measure(self) -> tuple[float, float | None]:
        """Set the limits, and return the load and the frequency error."""
        config, watts = self._config, self._watts
        self._measurement = measured = self._device.read()
        if measured is None:
            # Pinned, it still relays, and its neighbours supply what its last known load is short of.
            self._fault = self._device.fault or "no recent measurement"
            self.limits = (self._device.assumed_output() / watts,) * 2
            return self._load or 0.0, None
        self._fault, self._load = None, None if measured.load is None else measured.load / watts
        p_max = config.p_max if measured.available is None else min(config.p_max, measured.available / watts)
        self.limits = (min(config.p_min, p_max), p_max) if measured.connected else (0.0, 0.0)
        if self.ticks == 0 and not self._restored and measured.output is not None:
            # An algorithm starts at its load, and holds that set-point until it has heard its neighbours.
            return measured.output / watts, None
        if config.secondary is None or measured.frequency_hz is None:
            return self._load or 0.0, None
        return self._load or 0.0, measured.frequency_hz - (config.secondary.frequency_hz or 0.0)

    def _health(self, edge: int) -> EdgeHealth:
        heard, tick_s = self.filters[edge], self._config.tuning.tick_s
        longest, heard.longest_silence = heard.longest_silence, 0
        return EdgeHealth(
            state=self.edge_state(edge),
            silence_s=round(max(heard.silence - 1, 0) * tick_s, 6),
            longest_silence_s=round(longest * tick_s, 6),
            received=heard.received,
            used=heard.used,
            lost=heard.lost,
            ignored=heard.ignored,
        )
