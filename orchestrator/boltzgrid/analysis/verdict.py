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
    if summary["follows_profiles"]:
        sentences += _over_profiles(summary)
    if summary["format"] == 1:
        sentences += _of_format_1(summary)
    else:
        sentences += [*([] if summary["follows_profiles"] else [_outcome(summary)]), *_faults(summary)]
    if summary["converged"] and (summary["delivery_gap"] or 0) > 0.01 * abs(summary["demand"]):
        sentences.append(
            f"This judges set-points: the plant's output ends {summary['delivery_gap']:.3g} "
            f"{summary['unit']} from them in all."
        )
    if "lines" in summary:
        sentences.append(_of_lines(summary))
    if "tie" in summary:
        sentences.append(_of_tie(summary))
    if summary["limit_violation"] > 0:
        sentences.append(
            f"A set-point left its limits by {summary['limit_violation']:.3g} {summary['unit']}."
        )
    return sentences + conduct


def _of_lines(summary: Summary) -> str:
    lines, ends_at = summary["lines"], f"ends at {summary['max_loading']:.1%} of its rating"
    if not lines:
        return f"No line holds the dispatch back. The fullest {ends_at}."
    is_listed = lines[0]["loading"] > summary["max_loading"] - 1e-6
    words = f"The fullest line{f', {_named(lines[0])},' * is_listed} {ends_at}."
    if overloaded := [line for line in lines if line["overloaded_s"]]:
        worst = max(overloaded, key=lambda line: line["peak_loading"])
        words += (
            f" {'One line was' if len(overloaded) == 1 else f'{len(overloaded):,} lines were'} overloaded at "
            f"some time. That {_named(worst)} reached {worst['peak_loading']:.1%}, and was overloaded for "
            f"{worst['overloaded_s']:g} s."
        )
    return words


def _named(line: Summary) -> str:
    return f"from bus {line['from_bus']} to {line['to_bus']}"


def _of_tie(summary: Summary) -> str:
    tie, unit = summary["tie"], summary["unit"]
    power = tie["power"] * (abs(tie["power"]) > 1e-6 * abs(summary["demand"]))
    ends = f"The tie ends {'importing' if power >= 0 else 'exporting'} {abs(power):,.6g} {unit}."
    if not tie["excess_s"]:
        return f"{ends} It kept within its limits throughout."
    beyond = f"for {tie['excess_s']:g} s, by up to {tie['peak_excess']:,.6g} {unit}"
    return f"{ends} It was beyond its limits {beyond}."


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


def _target(summary: Summary) -> str:
    return "economic optimum" if summary["equilibrium"] == summary["optimum"] else "logit equilibrium"


def _over_profiles(summary: Summary) -> list[str]:
    unit, totals = summary["unit"], summary["totals"]
    speed = 3.6e6 * totals["hours"] / (summary["ticks"] * summary["tick_ms"])
    # Nearly always must not be rounded to always.
    share = 1 if summary["settled_fraction"] == 1 else min(summary["settled_fraction"], 0.999)
    return [
        f"Over {totals['hours']:.4g} h of profiles the grid was at the {_target(summary)} for "
        f"{share:.1%} of the time.",
        f"It made {totals['generation']:.6g} {unit}h at a cost of {totals['cost']:.6g} "
        f"(step-by-step optimum {totals['optimal_cost']:.6g}), curtailed {totals['curtailed']:.3g} "
        f"{unit}h and left {totals['unserved']:.3g} {unit}h unserved.",
        f"The profiles ran {speed:,.6g} times as fast as the clock, so each transient counts that much "
        "longer. profile_speed sets this.",
    ]


def _outcome(summary: Summary) -> str:
    unit, target, demand = summary["unit"], _target(summary), summary["demand"]
    since = "the last event" if summary["events"] else "the start"
    elapsed_s = (
        summary["ticks"] * summary["tick_ms"] / 1000 - (summary["events"] or [{"at_s": 0}])[-1]["at_s"]
    )
    match summary["cause"]:
        case None:
            return f"Settled at the {target}, {summary['settling_s']:g} s after {since}."
        case "too_brief":
            return (
                f"The run ends at the {target}, but has been there for only {summary['settled_for_s']:g} s, "
                f"of {elapsed_s:g} s since {since}. A longer run would show whether it stays."
            )
        case "overload" | "underload":
            short = summary["cause"] == "overload"
            left = "beyond the tie's limit" if summary.get("tie", {}).get("excess") else None
            return (
                f"Not settled: the demand of {demand:.6g} {unit} is {'above' if short else 'below'} what the "
                f"generators can make, which leaves {abs(demand - summary['generation']):.4g} "
                f"{unit} {left or ('unserved' if short else 'of surplus')}."
            )
        case "limits":
            line = max(summary["lines"], key=lambda line: line["target_loading"])
            return (
                "Not settled: no dispatch serves the demand within the lines' limits. The one that exceeds "
                f"them least loads the line {_named(line)} to {line['target_loading']:.1%}."
            )
        case "groups":
            why = "Not all controllers can talk to each other."
            if summary["still_for_s"] > 0.1 * elapsed_s:
                why += f" No set-point has moved for {summary['still_for_s']:g} s."
        case "no_messages":
            why = "The links lose every message."
        case "stuck":
            why = f"No set-point has moved for {summary['still_for_s']:g} s."
        case "no_progress":
            why = f"They keep moving, but have come no nearer in the second half of the time since {since}."
        case _:
            why = f"They are still moving, {elapsed_s:g} s after {since}; a longer run may get there."
    return f"Not settled: {_distance(summary)} {why}"


def _distance(summary: Summary) -> str:
    unit, imbalance = summary["unit"], summary["generation"] - summary["demand"]
    return (
        f"the set-points end {summary['distance_to_equilibrium']:.3g} {unit} from the {_target(summary)} "
        "in all" + (f", with an imbalance of {imbalance:+.3g} {unit}." if _is_unbalanced(summary) else ".")
    )


def _is_unbalanced(summary: Summary) -> bool:
    return bool(abs(summary["generation"] - summary["demand"]) > 0.1 * TOLERANCE * abs(summary["demand"]))


def _faults(summary: Summary) -> list[str]:
    """The faults that last to the end, and what they do to the verdict."""
    dead, sentences = summary["dead_controllers"], []
    if (groups := summary["islands"] - dead) > 1 and "lines" in summary:
        sentences.append(f"At the end the controllers are in {groups} groups that cannot talk.")
    elif groups > 1:
        sentences.append(
            f"At the end the controllers are in {groups} groups that cannot talk. "
            + ("Each has" if summary["converged_in_groups"] else "Not each has")
            + f" settled at the best split of its own output, which costs "
            f"{summary['optimal_cost_in_groups']:.6g}; the whole grid's optimum costs "
            f"{summary['optimal_cost']:.6g}."
        )
    if dead:
        whose = "One controller is" if dead == 1 else f"{dead} controllers are"
        sentences.append(f"{whose} down at the end. The optimum takes a unit there as fixed.")
    cut_off = (dead or groups > 1 or summary["cause"] == "stuck") and summary["converged_in_groups"]
    blind = summary["delivery_gap"] is None and not summary.get("tie", {}).get("power")
    if cut_off and summary["cause"] and blind and _is_unbalanced(summary):
        sentences.append(
            "With no [plant] there is no frequency, so no DG notices an imbalance that messages do not show."
        )
    return sentences


def _of_format_1(summary: Summary) -> list[str]:
    """Its summary is kept as it was stored, so say what its `converged` and `optimum` stand for."""
    if summary["islands"] > 1:
        return [
            f"{'Settled' if summary['converged'] else 'Not settled'} within {summary['islands']} groups that "
            "cannot talk. In format 1 the optimum is what those groups could reach, not the whole grid's; "
            "run the scenario again for that."
        ]
    if summary["follows_profiles"]:
        return []
    if not summary["converged"]:
        return [f"Not settled by the rule of format 1: {_distance(summary)}"]
    if summary["distance_to_equilibrium"] > 3 * TOLERANCE * abs(summary["demand"]):
        return [
            f"Format 1 counted this run as settled, but {_distance(summary)} Run the scenario again, to tell "
            "a second optimum from a wrong dispatch."
        ]
    return [_outcome(summary | {"cause": None})]


def _why_not_valid(summary: Summary) -> str:
    messages = summary["messages"]
    return (
        f"Not valid: this machine, not the scenario, shaped the result. {messages['late']:,} of "
        f"{messages['sent']:,} messages were late and {summary['missed_ticks']:,} ticks were missed. "
        f"Close other programs, use a longer tick (--set tick_ms={2.5 * summary['tick_ms']:g}), "
        "or use `boltzgrid sim`, which no load can disturb."
    )
