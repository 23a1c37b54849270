"""A node between its device and its neighbours' payloads. It has no clock and no socket."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from boltzgrid_node.algorithms.registry import label
from boltzgrid_node.checkpoint import CheckpointFile
from boltzgrid_node.control.constants import SECONDARY_LOOP_GAIN
from boltzgrid_node.devices import Device, Measurement
from boltzgrid_node.devices.simulated import SimulatedDevice
from boltzgrid_node.node import Node
from boltzgrid_node.standalone.config import TIME_CONSTANT_S, StandaloneConfig
from boltzgrid_node.standalone.duty import Duty
from boltzgrid_node.standalone.sensing import Sensed, TieMeter, at_generator
from boltzgrid_node.standalone.status import EdgeHealth, EdgeState, NodeState, Reading, Setup, Status
from boltzgrid_node.wire.codec import Reason
from boltzgrid_node.wire.message_filter import MessageFilter

#: An edge is reported as failing after this long, and this many ticks. The algorithm has its own patience.
ALARM_S, ALARM_TICKS = 3.0, 50
#: How long a flooding edge goes unsubscribed. Each new try costs processor time while its queue drains.
SHUT_OUT_S = 5.0
#: The keys of a config that a station takes up as it runs.
RELOADED_IN_PLACE = {"p_min", "p_max", "cost", "maintenance", "status_s", "broker"}


class DivergedError(RuntimeError):
    pass


class Station:
    """Edges are numbered as the config's neighbours. Powers are in the config's unit, not the device's."""

    def __init__(self, config: StandaloneConfig, device: Device, checkpoint_path: Path) -> None:
        self.config, self._device = config, device
        # Such a device follows at once, and no other DG's sensor sees what it does.
        self._on_a_bus = type(device) is not SimulatedDevice
        tuning = config.secondary.applied_to(config.tuning) if config.secondary else config.tuning
        response_s = SECONDARY_LOOP_GAIN * TIME_CONSTANT_S if self._on_a_bus else config.tuning.tick_s
        if tuning.response_ticks is None or not self._on_a_bus:
            tuning = tuning.model_copy(update={"response_ticks": response_s / tuning.tick_s})
        tuned = config.model_copy(update={"tuning": tuning})
        self._node, self._checkpoint = Node(tuned), CheckpointFile.of(tuned, checkpoint_path)
        self._dg, stored = self._node.dg, self._checkpoint.read()
        self._restored = stored is not None
        if stored is not None:
            self._dg.restore(stored)
        self._duty = Duty(config, self._dg)
        self._tie = TieMeter(tuning) if config.tie and self._on_a_bus else None
        self._deaf_row = self._dg.format.rows.get("deaf")
        self._alarm_ticks = max(math.ceil(ALARM_S / tuning.tick_s), ALARM_TICKS)
        # A connection on either side of the broker can stall for its keep-alive and a half, and then deliver.
        backlog = max(math.ceil(3 * config.broker.keepalive_s / tuning.tick_s), ALARM_TICKS)
        self.filters = [MessageFilter(self._node.codec, backlog) for _ in config.neighbours]
        self._unheard_ticks = [0] * len(self.filters)
        self._flooded_until = [0] * len(self.filters)
        self._measurement: Measurement | None = None
        self._sensed = Sensed((config.p_min, config.p_max), 0.0)
        self._load: float | None = None
        self._fault: str | None = None
        #: What a closed loop rests on. When that changes, the DG joins anew, so as to count nothing twice.
        self._sources: object = None
        self.setpoint = min(max(0.0, config.p_min), config.p_max)
        self.ticks = 0

    def receive(self, edge: int, payload: bytes) -> Reason | None:
        """Returns why the payload is ignored, if it is."""
        reason = self.filters[edge].admit(payload)
        if reason == "flood":
            shut_out_ticks = math.ceil(SHUT_OUT_S / self.config.tuning.tick_s)
            self._flooded_until[edge] = self.ticks + self._alarm_ticks + shut_out_ticks
        return reason

    def tick(self) -> dict[int, bytes]:
        """Read the device, step, and command it. Returns the payloads by edge."""
        self._take_messages()
        node, config, sensed = self._node, self.config, self._sense()
        generator, load, output = (*sensed.limits, config.cost), sensed.load, self._output_to_go_by(sensed)
        if self.ticks == 0 and not self._restored and output is None and sensed.output is not None:
            # An algorithm starts at its load, and holds that set-point until it has heard its neighbours.
            load = sensed.output
        setpoint = node.step(generator, load, sensed.frequency_error, output)
        self._checkpoint.write(self._dg.checkpoint())
        if not math.isfinite(setpoint):
            raise DivergedError(f"{config.algorithm} has diverged: its set-point is {setpoint}")
        # Not every algorithm keeps to the limits, and this one drives hardware.
        self.setpoint = min(max(setpoint, self._dg.limits.p_min.item()), self._dg.limits.p_max.item())
        self._sensed = sensed
        if self._duty.commands:
            self._device.write(self.setpoint * config.watts)
        self._duty.step(self.setpoint)
        self.ticks += 1
        return node.payloads(self.ticks - 1)

    def reconfigure(self, config: StandaloneConfig) -> None:
        """Take up a config that differs only in keys of `RELOADED_IN_PLACE`."""
        self.config = config
        self._node.rerate(config.p_max)
        self._duty.reconfigure(config, self.setpoint)

    def succeed(self, earlier: "Station") -> None:
        """Before the first tick: go on from a station that had other neighbours or other constants."""
        self.setpoint, self._restored = earlier.setpoint, True
        self._tie = earlier._tie
        self._duty.reconfigure(self.config, self.setpoint)
        # What it made for a neighbour that is gone is now its own load.
        gone = [name not in self.config.neighbours for name in earlier.config.neighbours]
        row = self._dg.format.flow_row
        flows = 0.0 if row is None else np.nansum(earlier._dg.outbox[row], where=gone)
        self._dg.secondary.integral = earlier._dg.secondary.integral + flows

    def leave(self) -> None:
        """Start to hand its power over, if it has any say in it and a neighbour to take it."""
        heard = any(self.edge_state(edge) == "up" for edge in range(len(self.filters)))
        self._duty.leave(self.setpoint, orderly=heard and self._fault is None and not self.config.tie)

    @property
    def has_left(self) -> bool:
        return self._duty.has_left

    @property
    def troubles(self) -> dict[str, str | None]:
        """By subject, what an operator should know of; None where all is well."""
        derated = "the unit does not follow its set-point, so the other DGs make up for it"
        return {
            "meter": self._sensed.meter_fault,
            "unit": derated if self._is_derated else None,
            "tie": "the tie is open" if self._tie and self._sensed.islanded else None,
        }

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
        return self._duty.state or ("running" if self._fault is None else "device_fault")

    def will(self) -> Status:
        """It has the setup, so that a watch that starts later still knows what was lost."""
        config = self.config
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
            droop=config.secondary.droop if config.secondary else None,
            tie=config.tie,
        )
        return Status(v=1, name=config.name, boot=self._node.codec.boot, state="lost", setup=setup)

    def status(self, uptime_s: float, missed_ticks: int) -> Status:
        """Also starts each edge's `longest_silence_s` anew."""
        config, measured = self.config, self._measurement or Measurement()
        tau = self._node.constants.tau(self._dg.age)
        reading = Reading(
            tick=self.ticks,
            uptime_s=round(uptime_s, 3),
            missed_ticks=missed_ticks,
            setpoint=self.setpoint,
            load=self._load,
            output=self._sensed.output,
            fitness=config.fleet.fitness(np.array([self.setpoint]))[0],
            p_min=self._sensed.limits[0],
            p_max=self._sensed.limits[1],
            tau=None if tau is None else tau[0],
            frequency_hz=measured.frequency_hz,
            secondary=self._dg.secondary.integral[0],
            device_fault=self._fault,
            meter_fault=self._sensed.meter_fault,
            derated=self._is_derated,
            islanded=self._sensed.islanded,
            edges={name: self._health(edge) for edge, name in enumerate(config.neighbours)},
        )
        return self.will().model_copy(update={"state": self.state, "reading": reading})

    @property
    def _is_derated(self) -> bool:
        """A unit that only lacks sun or wind is limited in the same way, but nothing is wrong with it."""
        probe = self._dg.derating.probe.item()
        return probe < 0 or (probe > 0 and not (self._measurement and self._measurement.only_capped))

    def _take_messages(self) -> None:
        for edge, heard in enumerate(self.filters):
            if heard.silence == 0 and heard.values is not None:
                self._dg.receive_on(edge, heard.values)
                deaf = self._deaf_row is not None and heard.values[self._deaf_row]
                self._unheard_ticks[edge] = self._unheard_ticks[edge] + 1 if deaf else 0
            heard.tick()

    def _sense(self) -> Sensed:
        config, watts, limits = self.config, self.config.watts, self._duty.limits(self.setpoint)
        self._measurement = measured = self._device.read()
        if measured is not None and measured.load is not None:
            self._load = measured.load / watts
        load = self._load or 0.0
        if measured is None:
            # Pinned, it still relays, and its neighbours supply what its last known load is short of.
            self._fault = self._device.fault or "no recent measurement"
            return Sensed((self.setpoint if config.tie else self._device.assumed_output() / watts,) * 2, load)
        self._fault = None
        if config.tie and not self._duty.commands:  # Its meter may read anything while it is worked on.
            return Sensed((self.setpoint,) * 2, load, measured.output and measured.output / watts)
        if self._tie is not None:
            imported = measured.output / watts if measured.connected and measured.output is not None else None
            asked = load + self._dg.secondary.integral.item() - self.setpoint
            now_s = self.ticks * config.tuning.tick_s
            return self._tie.sense(now_s, imported, limits, load, asked, self.setpoint)
        sensed = at_generator(config, measured, limits, load, self.setpoint)
        if not self._on_a_bus:
            sensed.meter_fault = None
        if not self._duty.commands:  # Whatever the unit does meanwhile, the others make the rest.
            made = self.setpoint if sensed.output is None else sensed.output
            return replace(sensed, limits=(made, made), own_output=None, frequency_error=None)
        return sensed

    def _output_to_go_by(self, sensed: Sensed) -> float | None:
        """Also lets the DG join where it has to."""
        secondary, measured = self.config.secondary, self._measurement
        if not self._on_a_bus or measured is None or sensed.own_output is None:
            self._sources = None
            return None
        closed = secondary is not None and (secondary.has_tie or sensed.frequency_error is not None)
        sources = closed, measured.load is None, self._tie is not None and self._tie.sign.reversed
        if closed and sources != self._sources:
            self._dg.handover.joining_at = np.array([sensed.output])
        self._sources = sources
        return sensed.own_output if closed or self.ticks else None

    def _health(self, edge: int) -> EdgeHealth:
        heard, tick_s = self.filters[edge], self.config.tuning.tick_s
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
