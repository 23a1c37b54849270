"""A setting that has no effect is pointed out, and one that would mislead is refused."""

import pytest

from boltzgrid import InputError, Result, simulate, sweep
from support import paper


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"plant": None, "generators.DG2.ramp_per_s": 1}, "ignores ramp_per_s"),
        ({"plant": None, "controller.secondary_gain": 2}, "ignores secondary_gain"),
        (
            {"events.1": {"kind": "partition", "at_s": 0.1, "nodes": [f"DG{n + 1}" for n in range(7)]}},
            "events.1 cuts nothing",
        ),
    ],
)
def test_an_idle_setting_is_named_and_its_run_still_opens(values, words, tmp_path):
    simulate(paper(duration_s=0.2, **values), out=tmp_path)
    assert words in " ".join(Result.load(tmp_path).notes)
    assert words not in " ".join(simulate(paper(duration_s=0.2)).notes)


def test_profiles_must_start_at_the_same_time_of_day(tmp_path):
    def with_sun_from(start, **keys):
        (tmp_path / "homes.csv").write_text("time,load\n2016-05-01 00:00,1\n2016-05-01 12:00,0.8")
        (sun := tmp_path / f"{start[:2]}.csv").write_text(
            f"time,pv\n2019-06-03 {start},0\n2019-06-03 12:00,1"
        )
        profiles = {"homes": {"file": str(tmp_path / "homes.csv")}, "sun": {"file": str(sun), **keys}}
        return paper(
            profiles=profiles, generators__DG1__load_profile="homes", generators__DG3__available_profile="sun"
        )

    assert with_sun_from("00:00").profiles["sun"].times_s == [0, 12 * 3600]
    with pytest.raises(InputError, match=r"starts 6.5 h after midnight.*profiles.sun.start_h = 0"):
        with_sun_from("06:30")
    assert with_sun_from("06:30", start_h=0).profiles["sun"].times_s == [0, 5.5 * 3600]


@pytest.mark.parametrize(("at_s", "early"), [(0, False), (0.1, True), (4, False)])
def test_an_event_during_the_start_up_is_pointed_out(at_s, early):
    assert ("before the grid had settled" in simulate(paper(events__0__at_s=at_s)).notes[-1]) == early


def test_a_sweep_says_that_a_rival_is_untuned_and_none_gives_its_default():
    scenario = paper(duration_s=0.2, controller={})
    rivals = {"controller": [{"algorithm": "bbdrd"}, {"algorithm": "admm"}]}
    assert "admm runs with its defaults" in " ".join(sweep(scenario, rivals).notes)

    admm = scenario.with_values({"controller.algorithm": "admm"})
    penalties = sweep(admm, {"controller.penalty": [None, 1 / simulate(admm).stiffness, 0.01]})
    default, stated, other = (row["cost"] for row in penalties)
    assert default == stated != other
    assert "runs with its defaults" not in " ".join(penalties.notes)
