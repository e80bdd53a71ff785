"""The time functions against Python's `datetime`, for times in order, which repeat their days, and scattered ones."""

import datetime
import random
import time
from zoneinfo import ZoneInfo

import pytest

from tailrace.common import datatypes as t
from tailrace.common.errors import DataError, SqlError
from tests.support.columns import computed

START = datetime.datetime(2024, 10, 26, 22)
RNG = random.Random(1)
ORDERED = [None, *(START + datetime.timedelta(milliseconds=9_001 * step) for step in range(2000))]
SCATTERED = [None, *(START + datetime.timedelta(milliseconds=RNG.randrange(-(10**13), 10**14)) for _ in range(300))]

MODELS = {
    "DATE_FORMAT(ts, 'yyyy-MM-dd')": lambda ts: f"{ts:%Y-%m-%d}",
    "DATE_FORMAT(ts, 'HH:mm')": lambda ts: f"{ts:%H:%M}",
    "DATE_FORMAT(ts, 'EEEE, d MMMM ''à'' h a')": lambda ts: f"{ts:%A}, {ts.day} {ts:%B} à {int(f'{ts:%I}')} {ts:%p}",
    "DATE_FORMAT(ts, 'DDD ss.SSSSSS')": lambda ts: f"{ts:%j %S.%f}",
    "TO_TIMESTAMP(CAST(ts AS STRING))": lambda ts: ts,
    "TO_TIMESTAMP(DATE_FORMAT(ts, 'yyyyMMddHHmmssSSS'), 'yyyyMMddHHmmssSSS')": lambda ts: ts,
    "TO_TIMESTAMP(DATE_FORMAT(ts, 'E d MMM y h:m:s.SSS a'), 'E d MMM y h:m:s.SSS a')": lambda ts: ts,
    "TO_DATE(DATE_FORMAT(ts, 'd/M/yyyy'), 'dd/MM/yyyy')": datetime.datetime.date,
    "HOUR(ts)": lambda ts: ts.hour,
    "DAYOFMONTH(ts)": lambda ts: ts.day,
    "EXTRACT(ISOYEAR FROM ts) * 100 + WEEK(ts)": lambda ts: int(f"{ts:%G%V}"),
    "FLOOR(ts TO MONTH)": lambda ts: datetime.datetime(ts.year, ts.month, 1),
    "TIMESTAMPDIFF(MONTH, ts, ts + INTERVAL '13' MONTH)": lambda ts: 13,
}


@pytest.mark.parametrize("sql", MODELS)
def test_agrees_with_python(sql):
    for rows in (ORDERED, SCATTERED, [None, None], []):
        assert computed(sql, ts=(t.timestamp(3), rows)) == [row and MODELS[sql](row) for row in rows]


@pytest.mark.parametrize("zone", ["Europe/Berlin", "Asia/Kathmandu", "America/St_Johns"])
def test_instants_are_shown_in_the_session_zone(zone):
    for rows in (ORDERED, SCATTERED[:20]):
        instants = [row and row.replace(tzinfo=datetime.UTC) for row in rows]
        shown = computed("DATE_FORMAT(i, 'yyyy-MM-dd HH:mm')", zone, i=(t.timestamp_ltz(3), instants))
        assert shown == [each and f"{each.astimezone(ZoneInfo(zone)):%Y-%m-%d %H:%M}" for each in instants]


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("YEAR(TIMESTAMP '1969-12-31 23:59:59')", "1969"),
        ("TIMESTAMPDIFF(MONTH, TIMESTAMP '2024-03-31 02:00:00', DATE '2024-02-29')", "-1"),
        ("CEIL(DATE '2024-02-29' TO DAY)", "2024-02-29"),
        ("CEIL(TIMESTAMP '2024-03-01 12:00:00' TO MONTH)", "2024-04-01 00:00:00"),
        ("FLOOR(TO_TIMESTAMP_LTZ(1729992600, 0) TO DAY)", "2024-10-27 00:00:00.000"),
        ("TO_TIMESTAMP('2023-02-30 00:00:00')", None),
        ("TO_DATE('30.02.2023', 'dd.MM.yyyy')", None),
        ("UNIX_TIMESTAMP('soon')", None),
        ("TO_TIMESTAMP_LTZ(253402214400e0, 0)", "9999-12-31 01:00:00.000"),
        ("TIMESTAMPDIFF(MICROSECOND, TIMESTAMP '2024-01-01 00:00:00', TIMESTAMP '2024-01-01 00:00:00.000007')", "7"),
    ],
)
def test_is_right_where_flink_is_not(sql, expected):
    assert computed(f"CAST({sql} AS STRING)", "Europe/Berlin") == [expected]


def test_the_clock_is_read_for_each_batch_and_once_in_it():
    before = time.time()
    (now,) = computed("NOW()")
    assert before - 0.001 <= now.timestamp() <= time.time()
    assert computed("CAST(NOW() AS TIMESTAMP(3)) = LOCALTIMESTAMP AND NOW() = PROCTIME()", "Asia/Tokyo") == [True]


@pytest.mark.parametrize(
    ("sql", "error", "words"),
    [
        ("DATE_FORMAT(ts, 'yyyy-MM-ddTHH')", SqlError, "unknown letter T"),
        ("DATE_FORMAT(ts, s)", DataError, "unknown letter o"),
        ("CONVERT_TZ(s, s, 'UTC')", DataError, "'oops' is not a time zone"),
        ("EXTRACT(YAER FROM ts)", SqlError, "Did you mean `YEAR`"),
        ("YEAR(CAST(ts AS TIME))", SqlError, "has no YEAR"),
        ("TIMESTAMPADD('DAY', 1, ts)", SqlError, "time unit"),
        ("FLOOR(ts, NULL)", SqlError, "FLOOR"),
        ("TIMESTAMPADD(YEAR, 9000, ts)", DataError, "outside Python's years"),
        ("TO_TIMESTAMP_LTZ(1, 12)", SqlError, "from 0 to 9"),
        ("CURRENT_WATERMARK(ts)", SqlError, "rowtime"),
    ],
)
def test_mistakes_are_named(sql, error, words):
    with pytest.raises(error, match=words):
        computed(sql, ts=(t.timestamp(3), [START]), s=(t.STRING, ["oops"]))
