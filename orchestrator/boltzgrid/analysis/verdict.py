"""A summary in plain words, for the terminal and the report."""

from boltzgrid.analysis.observer import Summary, machine_kept_up
from boltzgrid.analysis.reference import TOLERANCE


def verdict(summary: Summary) -> list[str]:
    """Sentences, the weightiest first."""
    external = summary.get("external", [])
    sentences = [_absence(row, summary["ticks"]) for row in external if not row["kept_up"]]
    samples = summary["ticks"] * len(summary["setpoints"])
    if disturbance := summary.get("disturbance"):
        sentences.append(f"Not valid: {disturbance}")
    # An absent DG is not the machine's fault, though both can happen.
    if not summary["valid"] and not (
        sentences and machine_kept_up(summary["messages"], summary["missed_ticks"], samples)
    ):
        sentences.append(_why_not_valid(summary))
    if not summary["finished"]:
        sentences.append(f"Stopped early, after {summary['ticks'] * summary['tick_ms'] / 1000:g} s.")
    conduct = [sentence for row in external for sentence in _conduct(row, summary["ticks"])]
    if summary["diverged"]:
        return [*sentences, "Diverged: the set-points grew without bound.", *conduct]
    sentences += _outcome(summary)
    if summary["islands"] > 1:
        sentences.append(
            f"At the end the controllers are in {summary['islands']} groups that cannot talk, "
            "so the targets are what each group can still reach."
        )
    if summary["converged"] and (summary["delivery_gap"] or 0) > 0.01 * abs(summary["demand"]):
        sentences.append(
            f"This judges set-points: the plant's output ends {summary['delivery_gap']:.3g} "
            f"{summary['unit']} from them in all."
        )
    if summary["limit_violation"] > 0:
        sentences.append(
            f"A set-point left its limits by {summary['limit_violation']:.3g} {summary['unit']}."
        )
    return sentences + conduct


def _absence(row: Summary, ticks: int) -> str:
    return (
        f"Not valid: the external DG {row['name']!r} gave no set-point in {row['unanswered']:,} of {ticks:,} "
        f"ticks, for up to {row['longest_silence_s']:g} s on end{_final_silence(row)}. Its generator held "
        "its set-point meanwhile. If the DG is only slow, use a longer tick_ms."
    )


def _final_silence(row: Summary) -> str:
    return "" if row["silent_from_s"] is None else f", and was silent from {row['silent_from_s']:g} s on"


def _conduct(row: Summary, ticks: int) -> list[str]:
    name, sentences = repr(row["name"]), []
    if row["kept_up"]:
        answered = ticks - row["unanswered"]
        sentences.append(
            f"The external DG {name} answered in {answered:,} of {ticks:,} ticks{_final_silence(row)}."
        )
    if row["late"]:
        sentences.append(
            f"{row['late']:,} answers of {name} were to an earlier tick, which adds up to "
            f"{row['longest_lag_s']:g} s to the scenario's delays."
        )
    if row["unsent"]:
        sentences.append(f"{row['unsent']:,} messages to neighbours were missing from the answers of {name}.")
    if row["ignored"]:
        counts = ", ".join(f"{count:,} {reason}" for reason, count in row["ignored"].items())
        sentences.append(f"Messages of {name} were ignored: {counts}.")
    return sentences


def _outcome(summary: Summary) -> list[str]:
    unit, totals = summary["unit"], summary["totals"]
    target = "economic optimum" if summary["equilibrium"] == summary["optimum"] else "logit equilibrium"
    if summary["follows_profiles"]:
        speed = 3.6e6 * totals["hours"] / (summary["ticks"] * summary["tick_ms"])
        # Nearly always must not be rounded to always.
        share = 1 if summary["settled_fraction"] == 1 else min(summary["settled_fraction"], 0.999)
        return [
            f"Over {totals['hours']:.4g} h of profiles the grid was at the {target} for "
            f"{share:.1%} of the time.",
            f"It made {totals['generation']:.6g} {unit}h at a cost of {totals['cost']:.6g} "
            f"(step-by-step optimum {totals['optimal_cost']:.6g}), curtailed {totals['curtailed']:.3g} "
            f"{unit}h and left {totals['unserved']:.3g} {unit}h unserved.",
            f"The profiles ran {speed:,.6g} times as fast as the clock, so each transient counts that much "
            "longer. profile_speed sets this.",
        ]
    if summary["converged"]:
        since = "the last event" if summary["events"] else "the start"
        return [f"Settled at the {target}, {summary['settling_s']:g} s after {since}."]

    demand, reachable = summary["demand"], sum(summary["optimum"].values())
    if abs(demand - reachable) > TOLERANCE * abs(demand):
        short, apart = demand > reachable, " in their present groups" * (summary["islands"] > 1)
        return [
            f"Not settled: the demand of {demand:.6g} {unit} is {'above' if short else 'below'} what the "
            f"generators can make{apart}, which leaves {abs(demand - summary['generation']):.4g} "
            f"{unit} {'unserved' if short else 'of surplus'}."
        ]
    return [
        f"Not settled: the set-points end {summary['distance_to_equilibrium']:.3g} {unit} from the "
        f"{target} in all, with an imbalance of {summary['generation'] - demand:+.3g} {unit}. Settled means "
        "within 0.1% of demand for the last tenth of the run; a longer duration_s may get there."
    ]


def _why_not_valid(summary: Summary) -> str:
    messages = summary["messages"]
    return (
        f"Not valid: this machine, not the scenario, shaped the result. {messages['late']:,} of "
        f"{messages['sent']:,} messages were late and {summary['missed_ticks']:,} ticks were missed. "
        f"Close other programs, use a longer tick (--set tick_ms={2.5 * summary['tick_ms']:g}), "
        "or use `boltzgrid sim`, which no load can disturb."
    )
