"""Transformations, declared types, and what bad user code is told."""

import dataclasses
import datetime
import decimal
import sys
import threading
from collections.abc import Iterator
from typing import NamedTuple

import pytest

from tailrace.common import Instant, Row, Types
from tailrace.common.errors import DataError, SqlError
from tailrace.common.streaming.columns import fields_for, sql_type_of, type_info_of
from tailrace.common.streaming.records import BATCH_RECORDS
from tailrace.common.streaming.text import printed_text
from tailrace.datastream import CoFlatMapFunction, KeyedProcessFunction, MapFunction, OutputTag
from tailrace.datastream.tables import node_of, stream_of
from tests.support.stream_simulation import StreamSimulation, new_env, results, source, timed_source

PAIR = Types.TUPLE([Types.STRING(), Types.INT()])
PERSON = Types.ROW_NAMED(["name", "age"], [Types.STRING(), Types.INT()])


class Reading(NamedTuple):
    sensor: str
    degrees: float | None


@dataclasses.dataclass(frozen=True)
class Sale:
    item: str
    price: int


def collection(*values, type_info=None):
    return new_env().from_collection(values, type_info)


def test_a_record_is_emitted_as_it_was_then():
    def add(total, row):
        total[1] += row[1]
        return total

    def countdown(start):
        box = [start]
        while box[0]:
            yield "at", box
            box[0] -= 1

    rows = collection(Row("a", 1), Row("a", 2), Row("a", 4))
    assert results(rows.key_by(lambda row: row[0]).reduce(add)) == [Row("a", 1), Row("a", 3), Row("a", 7)]
    assert results(collection(2).flat_map(countdown)) == [("at", [2]), ("at", [1])]


def test_two_readers_of_a_stream_do_not_see_each_others_changes():
    stream = collection({"n": 1})
    assert results(stream.map(lambda it: it.pop("n")).union(stream.map(lambda it: it.pop("n")))) == [1, 1]


@pytest.mark.parametrize(
    ("make", "field"), [(lambda *it: it, 1), (Reading, "degrees"), (Reading, 1), (Sale, "price"), (Row, 1)]
)
def test_sum_min_and_max_by_field(make, field):
    def last(method):
        keyed = collection(make("a", 2), make("b", 5), make("c", 5), make("d", 1)).key_by(lambda _: 0)
        return results(getattr(keyed, method)(field))[-1]

    expected = {"sum": ("a", 13), "min": ("a", 1), "max": ("a", 5), "min_by": ("d", 1), "max_by": ("b", 5)}
    assert {method: last(method) for method in expected} == {method: make(*it) for method, it in expected.items()}


def test_connected_streams_share_one_function():
    class Both(CoFlatMapFunction):
        calls = 0

        def flat_map1(self, value):
            self.calls += 1
            yield self.calls

        flat_map2 = flat_map1

    env = new_env()
    assert sorted(results(source(env, "ab").connect(source(env, "c")).flat_map(Both()))) == [1, 2, 3]


def test_a_function_that_multiplies_records_emits_bounded_batches():
    simulation, sizes = StreamSimulation(collection(*range(2000)).flat_map(lambda n: range(20))), []
    simulation.send = lambda element: sizes.append(getattr(element, "size", 0))
    simulation.run()
    assert sum(sizes) == 40_000
    assert max(sizes) < 2 * BATCH_RECORDS


@pytest.mark.parametrize(
    ("value", "type_info", "conformed"),
    [
        (["a", 1], PAIR, ("a", 1)),
        (("Ada", None), PERSON, Row(name="Ada", age=None)),
        (Row(age=36, name="Ada"), PERSON, Row(name="Ada", age=36)),
        ({"name": "Ada", "age": 36}, PERSON, Row(name="Ada", age=36)),
        ({"a": (1, None)}, Types.MAP(Types.STRING(), Types.LIST(Types.DOUBLE())), {"a": [1.0, None]}),
    ],
)
def test_results_take_their_declared_type(value, type_info, conformed):
    assert repr(results(collection(0).map(lambda _: value, type_info))) == repr([conformed])


@pytest.mark.parametrize(
    ("value", "type_info", "cause"),
    [
        (("a", "1"), PAIR, "'1' is of type str, where Integer is declared"),
        (("a", 2**31), PAIR, "2147483648 is outside the range of Integer"),
        (("a", 1, 2), PAIR, "There are 3 fields"),
        (1.5, Types.LONG(), "1.5 is of type float"),
        ("Ada", PERSON, "'Ada' is of type str"),
        (Row("Ada"), PERSON, "There are 1 fields"),
    ],
)
def test_a_result_that_does_not_fit_is_an_error(value, type_info, cause):
    with pytest.raises(DataError, match=rf"(?s)Map `<lambda>`.* failed to fit .*{cause}"):
        results(collection(None, value).map(lambda it: it, type_info))


def test_floats_are_cut_to_32_bits_where_pyflink_does_it():
    def tenths():
        return collection(0).map(lambda _: ("a", [0.1]), Types.TUPLE([Types.STRING(), Types.LIST(Types.FLOAT())]))

    assert results(tenths().map(str)) == ["('a', [0.1])"]
    assert results(tenths().key_by(first_field).map(str)) == ["('a', [0.10000000149011612])"]
    assert results(collection(0.1, None, type_info=Types.FLOAT())) == [0.10000000149011612, None]


def test_two_steps_cannot_share_a_uid():
    with pytest.raises(SqlError, match="both have the uid 'same'"):
        results(collection(1).map(str).uid("same").map(int).uid("same"))


def test_a_side_output_has_a_type_of_its_own():
    tag = OutputTag("odd", Types.STRING())
    with pytest.raises(DataError, match="The side output 'odd'"):
        results(collection(1).flat_map(lambda n: [(tag, n)], Types.INT()).get_side_output(tag))


def test_an_error_shows_the_operator_the_record_and_only_the_users_frames():
    def invert(number):
        return 1 / number

    with pytest.raises(DataError) as raised:
        results(collection(2, 0, 1).map(invert).name("Inverter"))
    lines = str(raised.value).splitlines()
    assert lines[0] == "Inverter failed on the record 0:"
    assert [line.split(", in ")[1] for line in lines if line.startswith("  File")] == ["invert"]
    assert __file__ in lines[2]
    assert lines[3].strip() == "return 1 / number"
    assert lines[-1] == "ZeroDivisionError: division by zero"


@pytest.mark.parametrize("fail", [lambda _: next(iter(())), sys.exit])
def test_neither_stop_iteration_nor_exit_passes_for_the_end_of_the_records(fail):
    with pytest.raises(DataError, match="on the record 5"):
        results(collection(5).map(fail))


def test_an_error_in_a_timer_names_the_key():
    class Broken(KeyedProcessFunction):
        def process_element(self, value, ctx):
            ctx.timer_service().register_event_time_timer(3)

        def on_timer(self, timestamp, ctx):
            raise ValueError

    with pytest.raises(DataError, match="Process `Broken` failed on the timer at 3 for the key 'a'"):
        results(timed_source(new_env(), [("a", 1), ("b", 5), ("c", 6)], seed=0).key_by(first_field).process(Broken()))


def first_field(event):
    return event[0]


def test_a_function_that_cannot_be_pickled_is_named_at_once():
    class Locked(MapFunction):
        def __init__(self):
            self.guard = threading.Lock()

        def map(self, value):
            return value

    with pytest.raises(SqlError, match="Map `Locked` cannot be sent to the workers, because of `guard`"):
        collection(1).map(Locked())
    with pytest.raises(SqlError, match="Pass an instance"):
        collection(1).map(Locked)


def test_types_are_inferred_from_hints_and_values():
    def readings(line) -> Iterator[Reading]:
        yield Reading(line, None)

    def sql_type(stream):
        return str(sql_type_of(stream.get_type()))

    assert sql_type(collection("a").flat_map(readings)) == "ROW<`sensor` STRING, `degrees` DOUBLE>"
    assert sql_type(collection(("a", None, [1]), ("b", 1, []))) == "ROW<`f0` STRING, `f1` BIGINT, `f2` ARRAY<BIGINT>>"
    with pytest.raises(SqlError, match="output_type"):
        sql_type(collection("a").map(lambda it: it))


def test_records_become_columns_and_records_again():
    moment = datetime.datetime(2020, 1, 2, 3, 4, 5, 6)
    fields = {
        Types.STRING(): "a",
        Types.BIG_DEC(): decimal.Decimal("1.5"),
        Types.INSTANT(): Instant(5, 6000),
        Types.SQL_TIMESTAMP(): moment,
        Types.OBJECT_ARRAY(PERSON): [Row(name="Ada", age=None), None],
        Types.MAP(Types.INT(), Types.INSTANT()): {1: Instant(-5, 0)},
    }
    rows = [Row(**{f"f{at}": it for at, it in enumerate(values)}) for values in (fields.values(), [None] * len(fields))]
    row_type, env = Types.ROW(list(fields)), new_env()
    node = node_of(env.from_collection(rows, row_type), fields_for(row_type), "Columns")
    assert type_info_of(sql_type_of(row_type)) == row_type
    assert results(stream_of(env, node, row_type, "Records")) == rows


@pytest.mark.parametrize(
    ("value", "type_info", "text"),
    [
        (("a", 1), Types.PICKLED_BYTE_ARRAY(), "('a', 1)"),
        (("a", None), PAIR, "(a,null)"),
        (Row(name="Ada", age=None), PERSON, "+I[Ada,None]"),
        ([1.5e10, 1e-4, 3.0], Types.LIST(Types.DOUBLE()), "[1.5E10, 1.0E-4, 3.0]"),
        ((True, Row("Ada", 1)), Types.TUPLE([Types.BOOLEAN(), PERSON]), "(true,+I[Ada, 1])"),
    ],
)
def test_records_print_as_in_pyflink(value, type_info, text):
    assert printed_text(type_info)(value) == text
