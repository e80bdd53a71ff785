"""Close shopping carts after ten quiet seconds, with value, list and map state and event-time timers."""

from tailrace.common import Duration, Types, WatermarkStrategy
from tailrace.common.watermark_strategy import TimestampAssigner
from tailrace.datastream import KeyedProcessFunction, StreamExecutionEnvironment
from tailrace.datastream.state import ListStateDescriptor, MapStateDescriptor, ValueStateDescriptor

QUIET_MS = 10_000
EVENTS = [
    ("mara", "tea", 2, 1000),
    ("ivo", "jam", 1, 2000),
    ("mara", "mug", 1, 6000),
    ("mara", "tea", 1, 4000),
    ("mara", "mug", -1, 9000),
    ("zoe", "bread", 3, 9000),
    ("ivo", "tea", 5, 30000),
    ("ivo", "jam", 2, 30000),
]


class EventTime(TimestampAssigner):
    def extract_timestamp(self, value, record_timestamp):
        return value[3]


class Carts(KeyedProcessFunction):
    """Applies each event when its time has come, so the result does not depend on when watermarks arrive."""

    def open(self, runtime_context):
        event_type = Types.TUPLE([Types.LONG(), Types.STRING(), Types.INT()])
        self.waiting = runtime_context.get_list_state(ListStateDescriptor("waiting", event_type))
        self.cart = runtime_context.get_map_state(MapStateDescriptor("cart", Types.STRING(), Types.INT()))
        self.deadline = runtime_context.get_state(ValueStateDescriptor("deadline", Types.LONG()))

    def process_element(self, value, ctx):
        self.waiting.add((ctx.timestamp(), value[1], value[2]))
        ctx.timer_service().register_event_time_timer(ctx.timestamp())

    def on_timer(self, timestamp, ctx):
        who = ctx.get_current_key()
        if timestamp == self.deadline.value():
            yield timestamp, who, f"closed with {sorted(self.cart.items())}"
            self.cart.clear()
            self.deadline.clear()
            return

        waiting = list(self.waiting.get())
        due = [event for event in waiting if event[0] == timestamp]
        self.waiting.update([event for event in waiting if event[0] != timestamp])
        for _, product, change in due:
            count = change + (self.cart.get(product) if self.cart.contains(product) else 0)
            if count:
                self.cart.put(product, count)
            else:
                self.cart.remove(product)
        yield timestamp, who, f"applied {len(due)}, holding {sorted(self.cart.keys())}"

        if self.deadline.value() is not None:
            ctx.timer_service().delete_event_time_timer(self.deadline.value())
        self.deadline.update(timestamp + QUIET_MS)
        ctx.timer_service().register_event_time_timer(timestamp + QUIET_MS)


def main():
    env = StreamExecutionEnvironment.get_execution_environment()
    env.set_parallelism(1)
    watermarks = WatermarkStrategy.for_bounded_out_of_orderness(Duration.of_seconds(3)).with_timestamp_assigner(
        EventTime()
    )
    carts = (
        env.from_collection(EVENTS).assign_timestamps_and_watermarks(watermarks).key_by(lambda e: e[0]).process(Carts())
    )
    with carts.execute_and_collect() as results:
        for result in sorted(results):
            print(*result)


if __name__ == "__main__":
    main()
