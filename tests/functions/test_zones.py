"""`Zone` against `zoneinfo`, around every change of some odd zones, and in years that Polars knows no rules for."""

import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from tailrace.common.zones import Zone

EPOCH = datetime.datetime(1970, 1, 1)
MINUTE_MS, HOUR_MS = 60_000, 3_600_000
CHANGES = [
    ("Europe/Berlin", "2024-03-31"),
    ("Europe/Berlin", "2024-10-27"),
    ("Europe/Berlin", "2150-10-25"),
    ("America/Sao_Paulo", "2018-02-18"),
    ("Australia/Lord_Howe", "2024-04-07"),
    ("Pacific/Apia", "2011-12-30"),
]


def millis(moment):
    return (moment.replace(tzinfo=None) - EPOCH) // datetime.timedelta(milliseconds=1)


def around(day):
    return millis(datetime.datetime.fromisoformat(day)) + np.arange(-36 * HOUR_MS, 36 * HOUR_MS, 15 * MINUTE_MS)


@pytest.mark.parametrize(("name", "day"), CHANGES)
def test_converts_as_zoneinfo_does(name, day):
    zone, rules, times = Zone.named(name), ZoneInfo(name), around(day)
    assert zone.to_local(times).tolist() == [millis(datetime.datetime.fromtimestamp(at / 1000, rules)) for at in times]
    clocks = [(EPOCH + datetime.timedelta(milliseconds=int(at))).replace(tzinfo=rules) for at in times]
    readings = [[round(clock.replace(fold=fold).timestamp() * 1000) for fold in (0, 1)] for clock in clocks]
    assert zone.to_instants(times).tolist() == [first for first, _ in readings]
    assert zone.to_instants(times, later=True).tolist() == [max(pair) for pair in readings]


@pytest.mark.parametrize(("name", "day"), CHANGES)
def test_a_local_watermark_is_just_below_every_time_to_come(name, day):
    zone, times = Zone.named(name), around(day)
    earliest_to_come = np.minimum.accumulate(zone.to_local(times)[::-1])[::-1]
    assert zone.local_watermarks(times - 1).tolist() == (earliest_to_come - 1).tolist()


def test_the_ends_of_time_stay_where_they_are():
    ends = np.array([-(2**63), 2**63 - 1])
    assert Zone.named("Asia/Tokyo").local_watermarks(ends).tolist() == ends.tolist()


@pytest.mark.parametrize(("name", "minutes"), [("GMT+08:00", 480), ("-03:30", -210), ("UTC+5", 300), ("Z", 0)])
def test_fixed_offsets(name, minutes):
    assert Zone.named(name).to_local(np.array([0])).tolist() == [minutes * MINUTE_MS]


def test_an_unknown_zone_gets_a_suggestion():
    with pytest.raises(ValueError, match="Asia/Tokyo"):
        Zone.named("Asia/Tokio")
