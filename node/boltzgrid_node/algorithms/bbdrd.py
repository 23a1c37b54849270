"""Boltzmann distributed replicator dynamics, in a form that survives delay and loss.

Theory of operation. The dynamics move power along each edge at the rate κ·p_i·p_j·(g_i − g_j) per tick,
where g is the effective fitness. Integrating p directly loses power for good whenever the two ends of an
edge use different values. So each end integrates the *flow* φ that its DG generates for the neighbour, and
p = load + Σφ: power is conserved as soon as the two ends agree. They are coupled through a wave variable
with impedance ρ, which tolerates delay and loss, and the step is implicit, so limits always hold.
docs/controller.md has the equations and the reasons for each rule.
"""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np

from boltzgrid_node.algorithms import row_flows
from boltzgrid_node.algorithms.impedance import Impedance, wave_of
from boltzgrid_node.algorithms.row_flows import RowFlows
from boltzgrid_node.control.algorithm import Algorithm, Inputs
from boltzgrid_node.control.arrays import FOUR, HALF, ONE, ONE_TICK, ZERO, Flags, Floats, Ints
from boltzgrid_node.control.constants import (
    PATIENCE_TICKS,
    ROW_PRICE_SPANS,
    SWING_PER_BASE_POWER,
    TICKS_PER_HOP,
    Constants,
    Tuning,
)
from boltzgrid_node.control.edges import Edges
from boltzgrid_node.control.link_age import CLOCK, ECHO, DelayLine, LinkAge
from boltzgrid_node.control.message import Bounds, Field

MAX_PATIENCE_TICKS = 32 * PATIENCE_TICKS
_REJOINING_EXPONENT = 2.0
#: The balance comes before any limit, so its price may go this many times as far as a row's.
_BALANCE_PRIORITY = 10
_LEAST_SHARE = np.array(1e-9)


def _flow_bounds(tuning: Tuning) -> Bounds:
    swing = tuning.largest_flow or SWING_PER_BASE_POWER * tuning.base_power
    return -swing, swing


def _fitness_bounds(tuning: Tuning) -> Bounds:
    """Beyond where the algorithm clamps its fitness, by what the largest flow adds across an edge."""
    exploration = max((25 / tau for _, tau in tuning.tau), default=0.0)
    reach = tuning.fitness_max - tuning.fitness_min + exploration + tuning.stiffness * _flow_bounds(tuning)[1]
    if tuning.limit_count:
        reach += _BALANCE_PRIORITY * ROW_PRICE_SPANS * (tuning.fitness_max - tuning.fitness_min)
    return tuning.fitness_min - reach, tuning.fitness_max + reach


class Bbdrd(Algorithm):
    name = "bbdrd"
    fields = (
        Field("x", bounds=(0, SWING_PER_BASE_POWER)),
        Field("f", bounds=_fitness_bounds),
        Field("flow", role="flow", bounds=_flow_bounds, nullable=True),
        Field("deaf", role="flag"),
        CLOCK,
        ECHO,
    )
    parameters: ClassVar[Mapping[str, str]] = {"rho": "a fixed impedance ρ, in fitness per unit of power"}
    explores = True
    checkpointed = (
        "flow",
        "agreed",
        "effective_fitness",
        "edge_fitness",
        "rho_nominal",
        "rho_exponent",
        "setpoint",
    )
    row_fields, row_states = row_flows.FIELDS, row_flows.STATES

    def __init__(self, edges: Edges, constants: Constants) -> None:
        super().__init__(edges, constants)
        self._sent_flows = DelayLine(len(edges))

    def start(self, now: Inputs) -> None:
        constants, edges, ends = self.constants, self.edges, len(self.edges)
        stiffness, span = constants.stiffness, constants.mean_range
        # A user who gives α gets the replicator's own pace, and nothing adapts.
        self._paced = ~np.isnan(constants.alpha)
        self._fast_rate = 100 / (stiffness * span**2)
        self._floor = np.where(self._paced, 0.01 * constants.mean_load, span)
        self._memory = edges.own(np.maximum(constants.diameter / 2, 2.0))
        self._hops_per_end = constants.diameter / np.maximum(edges.sum(np.ones(ends)), 1.0)
        # Behind slow meters and inverters, the network's delay counts for less.
        self._hops_per_end *= np.fmin(TICKS_PER_HOP / constants.response_ticks, 1.0)
        self._set_temperature(now.tau)
        self._adapts = adapts = (~self._paced & np.isnan(constants.parameter("rho", np.nan)))[edges.owner]
        self._any_adapts = bool(adapts.any())
        self._follows_outliers = adapts & constants.has_outliers[edges.owner]
        self._any_outliers = bool(self._follows_outliers.any())
        self._usual_rho = self.rho_nominal = edges.own(constants.parameter("rho", stiffness))
        self.impedance = Impedance(self.rho_nominal, edges.own(1e-9 * stiffness * span), adapts)
        self.link = LinkAge(ends)

        self.setpoint = self.power = self.last_power = now.fleet.clip(now.load)
        self.mass = np.maximum(self.setpoint - now.fleet.p_min, self._floor)
        exploration = 0.0 if now.tau is None else np.log(self.mass / constants.base_power) / now.tau
        self.effective_fitness = self._clamp(constants.usual(now.fleet.fitness(self.setpoint)) - exploration)
        self.edge_fitness = edges.own(self.effective_fitness)
        self.flow, self.agreed, self.anchor, self.rho_exponent = np.zeros((4, ends))
        #: Per end: not heard since the start; silent for too long; and keeping its flow, for any reason.
        self.new, self.deaf, self.held = np.ones((3, ends), bool)
        #: Per DG: it has just started, and holds its set-point until it has heard its neighbours.
        self.waiting = np.ones(edges.count, bool)
        #: Per DG: what it can neither make nor, with no live edge, pass on. Only if outputs are measured.
        self.stranded = np.zeros(edges.count)
        #: Per DG: the power that its last change of fitness moved on its edges. Only if there is a tie.
        self._passed_on = np.zeros(edges.count)
        self.patience = np.full(ends, float(PATIENCE_TICKS))
        self.live_ticks = np.zeros(ends, np.int64)

    def step(self, now: Inputs) -> tuple[Floats, Sequence[Floats | Flags]]:
        their_share, their_fitness, their_flow, they_are_deaf, their_clock, echo = now.heard
        if now.tau is not self.constants.final_tau:
            self._set_temperature(now.tau)

        was_deaf, was_held, was_new = self.deaf, self.held, self.new
        self.deaf = now.silence > self.patience
        self.held = self.deaf | (they_are_deaf != ZERO) | np.isnan(their_flow)
        # The rules for silence and restarts cost as much as the step itself, and rarely apply.
        calm = not np.count_nonzero(self.held | was_held) and len(was_held) > 0
        if calm:
            self.agreed = now.where_fresh(HALF * (self.flow - their_flow), self.agreed)
        else:
            their_fitness, their_flow = self._mind_silence(now, was_deaf, was_held)

        clock = now.age[self.edges.owner]
        sent_clock = clock.astype(np.float64)
        self.link.update(now, sent_clock, echo, None if calm else self.deaf)
        in_rows = None
        if now.rows is not None:
            in_rows = RowFlows(self.row_state, now.rows, self.edges)
            adopting = now.fresh & (was_new | (they_are_deaf != ZERO))
            in_rows.mind_silence(now.fresh, adopting, self.deaf, self.held)
        wave = self._take_in(now, (their_fitness, their_flow), calm, in_rows)
        offer, conductance = self._offers(now, wave, their_share, calm)
        self._respond(now, now.load + self.edges.sum(offer), self.edges.sum(conductance), calm, in_rows)
        self._command(now, clock, their_flow, calm)

        own_fitness = self.edges.own(self.effective_fitness)
        self.flow = offer + conductance * own_fitness
        self.edge_fitness = wave + self.impedance.rho * self.flow
        flow, deaf = self.flow, self.deaf
        if not calm:
            self.edge_fitness[self.held] = own_fitness[self.held]
            waits = self.waiting[self.edges.owner]
            flow, deaf = np.where(self.new & waits, np.nan, flow), deaf | waits
        share = self.edges.own(self.mass / self.constants.base_power)
        return self.setpoint, (share, self.edge_fitness, flow, deaf, sent_clock, their_clock + now.silence)

    def row_message(self) -> Sequence[Floats]:
        return list(self.row_state[:2])

    def saturation(self, now: Inputs, setpoint: Floats) -> tuple[Floats, Floats]:
        # What a DG at a limit or a kink integrates acts only across the network. At full gain that rings.
        age = self.link.delay + self.link.wait
        if self.constants.measures_output:  # A tie corrects alone, and a dead neighbour must not slow it.
            age[self.deaf] = 1.0
        crossing_ticks = self.edges.sum(age) * self._hops_per_end
        remote = self.cannot_move(now, setpoint).astype(np.float64)
        if now.ties is not None:
            # A tie integrates for the whole site, and near a limit it passes nearly all of that on.
            moved = np.abs(self.power - self.last_power)
            remote = np.maximum(remote, now.ties * self._passed_on / (self._passed_on + moved + 1e-300))
        withheld = 1 - 1 / np.maximum(remote * crossing_ticks, 1.0)
        # At a clamp nothing can ring, so the way back is open.
        short, over = self.out_of_reach()
        withheld[short | over] = 0.0
        return withheld + short, withheld + over

    def out_of_reach(self) -> tuple[Flags, Flags]:
        short, over = self.effective_fitness <= self._all_full, self.effective_fitness >= self._all_idle
        if not self.constants.measures_output:
            return short, over
        least = 1e-9 * self.constants.base_power
        return short | (self.stranded > least), over | (self.stranded < -least)

    def cannot_move(self, now: Inputs, setpoint: Floats) -> Flags:
        return np.abs(self.power - self.last_power) <= 1e-12 * self.constants.base_power

    def _mind_silence(self, now: Inputs, was_deaf: Flags, was_held: Flags) -> tuple[Floats, Floats]:
        """Settle the edges that are silent or just starting. Returns their fitness and flow, with no gaps."""
        _, their_fitness, their_flow, they_are_deaf, _, _ = now.heard
        their_flow = np.where(np.isnan(their_flow), -self.flow, their_flow)
        # Otherwise a link that delivers one message in 50 would be deaf for good.
        doubled = np.minimum(2 * self.patience, MAX_PATIENCE_TICKS)
        self.patience = np.where(now.fresh & was_deaf & ~self.new, doubled, self.patience)
        self.flow = np.where(now.fresh & (self.new | (they_are_deaf != 0)), -their_flow, self.flow)
        self.agreed = np.where(now.fresh, 0.5 * (self.flow - their_flow), self.agreed)
        self.flow = np.where(self.deaf, self.agreed, self.flow)
        if self.constants.measures_output:
            self._adopt_price(now.fresh & self.new & now.fleet.fixed[self.edges.owner], their_fitness)
        self.new = self.new & ~now.fresh
        self.waiting = (self.edges.sum(self.new) > 0) & (now.age <= PATIENCE_TICKS)
        self.held |= self.waiting[self.edges.owner]

        their_fitness = np.where(self.new, self.edge_fitness, their_fitness)
        self.impedance.forget(self.held | was_held, their_fitness, their_flow)
        if self.constants.measures_output:
            # Prices part while an edge is held. Across a low ρ, the gap would drive a surge.
            stiff = np.maximum(self.rho_exponent, _REJOINING_EXPONENT)
            self.rho_exponent = np.where(self.held & ~self.new & self._adapts, stiff, self.rho_exponent)
        self.impedance.nominal = self.rho_nominal  # A restart may have restored these two.
        self.impedance.set_exponent(self.rho_exponent)
        return their_fitness, their_flow

    def _adopt_price(self, ends: Flags, their_fitness: Floats) -> None:
        """A DG that joins at a fixed power has no price of its own, and another would jolt its neighbours."""
        self.edge_fitness = np.where(ends, their_fitness, self.edge_fitness)
        count = self.edges.sum(ends)
        mean = self.edges.sum(np.where(ends, their_fitness, 0.0)) / np.maximum(count, 1.0)
        self.effective_fitness = np.where(count > 0, mean, self.effective_fitness)

    def _take_in(
        self, now: Inputs, theirs: tuple[Floats, Floats], calm: bool, in_rows: RowFlows | None
    ) -> Floats:
        """Let the fitness and flow of fresh messages tune ρ and move the wave variable w. Returns w."""
        fresh, in_flight = now.fresh.astype(np.float64), self.link.in_flight
        weight = (fresh if calm else fresh * ~self.held) / (FOUR + in_flight * self._memory)
        share = fresh * FOUR / (FOUR + in_flight)
        if self._any_adapts:
            if self._any_outliers:
                self._follow_price(theirs[0], weight)
            self.rho_exponent = self.impedance.adapt(self.rho_exponent, weight, *theirs)
        if in_rows is not None:
            in_rows.take_in(self.rho_nominal, weight, share, self.impedance.quiet, self.link.delay)
        return wave_of((self.edge_fitness, self.flow), theirs, self.impedance.rho, share)

    def _follow_price(self, their_fitness: Floats, weight: Floats) -> None:
        """Once the price leaves the usual range, ρ grows as if the fleet's spread reached that far."""
        own, fitness = self.edges.own, HALF * (self.edge_fitness + their_fitness)
        beyond = np.maximum(own(self._usual_lowest) - fitness, fitness - own(self._usual_highest))
        extra = self._follows_outliers * np.maximum(beyond, ZERO) / own(self.constants.mean_range)
        # If ρ fell at once, the waves that are still under way would drive huge flows.
        self.rho_nominal = self.rho_nominal + weight * (self._usual_rho + extra - self.rho_nominal)
        self.impedance.nominal = self.rho_nominal

    def _offers(self, now: Inputs, wave: Floats, their_share: Floats, calm: bool) -> tuple[Floats, Floats]:
        """Each edge as the DG sees it: flow = offer + conductance · own effective fitness."""
        self.anchor = now.where_fresh(self.flow.copy(), self.anchor)
        resistance = ONE / (self.edges.own(self._rate * self.mass) * np.fmax(their_share, _LEAST_SHARE))
        conductance = ONE / (self.impedance.rho + resistance)
        offer = (resistance * self.anchor - wave) * conductance
        if not calm:
            self.anchor[self.held] = offer[self.held] = self.flow[self.held]
            conductance[self.held] = 0.0
        return offer, conductance

    def _respond(
        self, now: Inputs, demand: Floats, conductance: Floats, calm: bool, in_rows: RowFlows | None
    ) -> None:
        """Solve power = demand + conductance · g(power), for the effective fitness g and the mass."""
        fleet, constants = now.fleet, self.constants
        if constants.measures_output:
            self.stranded = (conductance == 0) * (demand - fleet.clip(demand))
        if not calm:
            # With no live edge a DG leans on its own last fitness, which at a limit is all that recalls
            # the grid's price. It then rejoins without a bump.
            lean = (conductance == 0) / constants.stiffness
            demand, conductance = demand - lean * self.effective_fitness, conductance + lean
        weight = ONE / conductance
        if in_rows is None:
            power = fleet.respond(demand * weight, weight, now.tau, constants.base_power)
        else:
            power, row_price = in_rows.rows.respond(
                fleet, demand * weight, weight, now.tau, *in_rows.offers()
            )
            in_rows.take_price(row_price)
        self.last_power, self.power = self.power, power
        unclamped = (power - demand) * weight
        if constants.measures_output and not calm:
            # Wound up while nobody listens, it would throw every unit to a limit once the edges are back.
            unclamped = np.where(self.stranded == 0, unclamped, self.effective_fitness)
        if now.ties is not None:
            self._passed_on = conductance * np.abs(unclamped - self.effective_fitness)
        self.effective_fitness = self._clamp(unclamped)
        if constants.has_limits:
            g = self.effective_fitness
            self.local_price = -g if in_rows is None else in_rows.rows.local_price(g, row_price)
        # A DG that cannot move, or cannot shed enough, must still pass power on.
        relays = (unclamped > self._highest) | fleet.fixed
        self.mass = np.maximum(power - fleet.p_min, np.where(relays, constants.mean_range, self._floor))

    def _command(self, now: Inputs, clock: Ints, their_flow: Floats, calm: bool) -> None:
        """Set the set-point. Both ends command the mean of two flows of equal age, so they move together."""
        earlier_flow = self._sent_flows.push(clock, self.flow, self.link.lag(at_most=self.live_ticks))
        shared_flow = HALF * (earlier_flow - their_flow)
        self.live_ticks += ONE_TICK
        if not calm:
            shared_flow[self.held], self.live_ticks[self.held] = self.flow[self.held], 0
        wanted = now.load + self.edges.sum(shared_flow)
        self.setpoint = now.fleet.clip(wanted if calm else np.where(self.waiting, self.setpoint, wanted))

    def _set_temperature(self, tau: Floats | None) -> None:
        constants = self.constants
        tau = np.full(self.edges.count, np.inf) if tau is None else tau
        pace = constants.alpha * np.where(tau < np.inf, tau, 1.0) * constants.tick_s / constants.base_power
        # 2κm, so that the edge's resistance is 1/(rate · own mass · neighbour's share).
        self._rate = 2 * np.where(self._paced, pace, self._fast_rate) * constants.base_power
        low, high = constants.usual_min, constants.usual_max
        self._usual_lowest, self._usual_highest = low - 5 / tau, high + 25 / tau
        self._lowest = constants.fitness_min - (high - constants.fitness_min) - 5 / tau
        self._highest = constants.fitness_max + (constants.fitness_max - low) + 25 / tau
        self._lowest = self._lowest - _BALANCE_PRIORITY * constants.most_row_price
        self._highest = self._highest + _BALANCE_PRIORITY * constants.most_row_price
        self._all_full, self._all_idle = self._lowest, self._highest
        if constants.measures_output:  # On the way to the clamp, a lone integrator would wind far up.
            self._all_full = constants.fitness_min - 0.1 * (high - constants.fitness_min) - 5 / tau
            self._all_idle = constants.fitness_max + 0.1 * (high - low) + 10 / tau

    def _clamp(self, fitness: Floats) -> Floats:
        """Keeps g from winding up while demand is outside the fleet's range."""
        clamped: Floats = np.minimum(np.maximum(fitness, self._lowest), self._highest)
        return clamped
