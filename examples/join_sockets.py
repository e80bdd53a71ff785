"""Join what is typed into two terminals, and print each match at once.

Start two servers with `nc -lk 9001` and `nc -lk 9002`, and then this program. Type lines of a key, a label and a time
in seconds: `1001,mara,10` into the first and `1001,door,12` into the second. Lines of one key match if their times are
at most five seconds apart.
"""

import sys
from typing import NamedTuple

from tailrace.common import Duration, WatermarkStrategy
from tailrace.datastream import ProcessJoinFunction, StreamExecutionEnvironment


class Event(NamedTuple):
    key: str
    label: str
    second: int


def parse(line):
    """A slip of the fingers should not end the job."""
    match [field.strip() for field in line.split(",")]:
        case [key, label, second] if second.isdecimal():
            yield Event(key, label, int(second))
        case _:
            print(f"Skipped {line!r}: write a key, a label and seconds, as in 1001,mara,10", file=sys.stderr)


class Describe(ProcessJoinFunction):
    def process_element(self, left, right, ctx):
        gap_ms = ctx.get_right_timestamp() - ctx.get_left_timestamp()
        yield f"{left.key}: {left.label} and {right.label}, {gap_ms // 1000:+} s"


def main(first_port=9001, second_port=9002):
    env = StreamExecutionEnvironment.get_execution_environment().set_parallelism(1)
    watermarks = WatermarkStrategy.for_bounded_out_of_orderness(Duration.of_seconds(30))
    first, second = (
        env.socket_text_stream("127.0.0.1", int(port))
        .flat_map(parse)
        .assign_timestamps_and_watermarks(watermarks.with_timestamp_assigner(lambda event: event.second * 1000))
        .key_by(lambda event: event.key)
        for port in (first_port, second_port)
    )
    first.interval_join(second).between(Duration.of_seconds(-5), Duration.of_seconds(5)).process(Describe()).print()
    env.execute("join two sockets")


if __name__ == "__main__":
    main(*sys.argv[1:])
