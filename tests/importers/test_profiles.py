import csv
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from boltzgrid import InputError, Scenario
from boltzgrid.importers import profiles
from boltzgrid.importers.profiles import read_profile

SERIES = "time,load,pv\n2024-05-01 23:45,1.125,1.5e-3\n2024-05-02 00:00,-0.5,0\n2024-05-02 00:15,1200,2\n"


def series(header, stamps):
    return f"{header},load\n" + "".join(f"{stamp},{value}\n" for value, stamp in enumerate(stamps))


def test_published_profiles_load_as_they_are(shared):
    paths = sorted((shared / "profiles").glob("*.csv"))
    assert paths
    for path in paths:
        separator, step, first = (";", 900, 1) if path.name.startswith("simbench") else (",", 3600, 4)
        header, *rows = csv.reader(path.read_text().splitlines(), delimiter=separator)
        for column in range(first, len(header)):
            profile = read_profile(path, header[column])
            assert profile["values"] == [float(row[column]) for row in rows]
            assert profile["times_s"] == tuple(step * index for index in range(len(rows)))


def test_however_it_is_saved_a_series_reads_the_same(write, resave):
    path = write(resave(SERIES))
    assert read_profile(path, "load")["times_s"] == (0, 900, 1800)
    assert read_profile(path, "load")["values"] == [1.125, -0.5, 1200]
    assert read_profile(path, "pv")["values"] == [0.0015, 0, 2]


@pytest.mark.parametrize(
    ("header", "stamps"),
    [
        ("time_s", ["60", "1860"]),
        ("Time (min)", ["0", "30"]),
        ("hour", ["1", "1.5"]),
        ("timestamp", ["1714600000", "1714601800"]),
        ("timestamp", ["1714600000000", "1714601800000"]),
        ("date", ["45413.98958333", "45414.01041667"]),
        ("time", ["23:45", "00:15"]),
        ("", ["2024-05-01T23:45:00Z", "2024-05-02T02:15:00+02:00"]),
        ("Zeitstempel", ["1.5.2024 23:30", "1.5.2024 24:00"]),
        ("time", ["5/13/2024 11:45 PM", "5/14/2024 12:15 AM"]),
        ("time", ["01/05/2024 23:45", "02/05/2024 00:15"]),
        ("time", ["05/01/2024 23:45", "05/02/2024 00:15"]),
        ("time", ["31 May 2024 23:45", "1 June 2024 00:15"]),
        ("MTU", ["01.05.2024 10:00 - 01.05.2024 10:30", "01.05.2024 10:30 - 01.05.2024 11:00"]),
        ("Date,Time", ["2024-05-01,23:45", "2024-05-02,00:15"]),
        ("Year,Month,Day,Hour,Minute", ["2024,2,29,23,45", "2024,3,1,0,15"]),
        ("Year,Month,Day,Period", ["2024,2,29,48", "2024,3,1,1"]),
        ("Day,Hour", ["1,23.5", "2,0"]),
    ],
)
def test_ways_to_write_half_an_hour(write, header, stamps):
    profile = read_profile(write(series(header, stamps)), None)
    assert (profile["times_s"], profile["values"]) == ((0, 1800), [0, 1])


@pytest.mark.parametrize("zone", ["Europe/Madrid", "Europe/Dublin", "America/Denver", "Australia/Adelaide"])
@pytest.mark.parametrize(("minutes", "order"), [(60, 1), (30, -1)])
def test_local_times_give_true_elapsed_time_over_both_clock_changes(write, zone, minutes, order):
    start, count = datetime(2023, 3, 1, tzinfo=UTC), 255 * 1440 // minutes
    local = [(start + timedelta(minutes=minutes * n)).astimezone(ZoneInfo(zone)) for n in range(count)]
    profile = read_profile(write(series("time", [f"{at:%d.%m.%Y %H:%M}" for at in local[::order]])), None)
    assert np.array_equal(profile["times_s"], np.arange(count) * 60 * minutes)
    assert np.array_equal(profile["values"], np.arange(count)[::order])
    assert len(profile["notes"]) == 2


@pytest.mark.parametrize(("day", "periods"), [("2024-03-31", 46), ("2024-10-27", 50)])
def test_numbered_periods_run_on_through_a_clock_change(write, day, periods):
    after = datetime.fromisoformat(day).date() + timedelta(days=1)
    stamps = [f"{day},{n + 1}" for n in range(periods)] + [f"{after},1"]
    assert set(np.diff(read_profile(write(series("date,period", stamps)), None)["times_s"])) == {1800}


def test_a_missing_hour_on_an_ordinary_night_stays_a_gap(write):
    profile = read_profile(write(series("time", [f"2024-05-05 0{hour}:00" for hour in (0, 1, 3, 4)])), None)
    assert profile["times_s"] == (0, 3600, 10800, 14400)
    assert "1 of the steps are longer" in profile["notes"][0]


@pytest.mark.parametrize(
    ("text", "column", "message"),
    [
        (SERIES, None, "Name one of 'load', 'pv'"),
        (SERIES, "wind", "no columns are called 'wind'"),
        (SERIES.replace("-0.5", ""), "load", "line 3, column 'load': the cell is empty"),
        (SERIES.replace("00:15", "00:00"), "load", "line 4.*not later than in line 3"),
        (SERIES.replace("00:15", "00:15Z"), "load", "line 4.*UTC offset"),
        (SERIES.replace("05-02 00:15", "05-32 00:15"), "load", "line 4.*no date"),
        (SERIES.partition("\n")[2], "load", "no header"),
        (series("time", [f"2024-10-27 02:{m}" for m in ("00", "00", "15", "15")]), None, "not later"),
        (series("date", ["01/02/2024", "01/03/2024"]), None, "day or the month may come first"),
        (series("time", [0, 1, 2]), None, "unit of these numbers is ambiguous"),
        (series("date,period", ["2024-05-01,1", "2024-05-01,2"]), None, "length of a period"),
        (series("time_h", [0, 1e308]), None, "line 3.*out of range"),
        ("load\n1\n2", None, "time,load"),
    ],
)
def test_refusals_name_the_cause(write, text, column, message):
    with pytest.raises(InputError, match=message):
        read_profile(write(text), column)


def test_a_unit_in_the_heading_or_below_it_is_reported(write):
    path = write("time,load (kW),pv,scale\ns,,MW,-\n0,1,2,3\n")
    assert [read_profile(path, name)["unit"] for name in ("load (kW)", "pv", "scale")] == ["kW", "MW", None]


@pytest.mark.parametrize(
    ("heading", "unit"), [("Load [MW] - DE", "MW"), ("load_kwh", "kWh"), ("load (%)", "%")]
)
def test_a_profile_in_another_unit_than_the_scenarios_needs_a_scale(write, heading, unit):
    profile = {"file": str(write(f"time_s,{heading}\n0,50\n60,80\n"))}
    values = {"generators.DG1.load": None, "generators.DG1.load_profile": "town", "profiles.town": profile}
    with pytest.raises(InputError, match=f"its file is in {unit} and the scenario in kW"):
        Scenario.load("paper", values)
    scaled = Scenario.load("paper", values | {"profiles.town.scale": 0.01})
    assert scaled.profiles["town"].factors.tolist() == [0.5, 0.8]


def test_a_file_is_parsed_once_until_it_changes(write, monkeypatch):
    calls, read_table = [], profiles.read_table
    monkeypatch.setattr(profiles, "read_table", lambda *given: calls.append(given) or read_table(*given))
    path = write(SERIES)
    assert [read_profile(path, name)["values"][-1] for name in ("load", "pv")] == [1200, 2]
    assert len(calls) == 1
    write(SERIES.replace("1200", "7"))
    assert read_profile(path, "load")["values"][-1] == 7
