"""Match invoices with payments on two connected streams, and report what stays unmatched."""

from tailrace.common import Types, WatermarkStrategy
from tailrace.common.watermark_strategy import TimestampAssigner
from tailrace.datastream import CoMapFunction, KeyedCoProcessFunction, OutputTag, StreamExecutionEnvironment
from tailrace.datastream.state import ValueStateDescriptor

PATIENCE_MS = 60_000
INVOICES = [("A-1", 120, 1000), ("A-2", 80, 2000), ("A-3", 45, 3000)]
PAYMENTS = [("A-2", 70, 1500), ("A-1", 120, 4000), ("B-9", 10, 5000)]


class EntryTime(TimestampAssigner):
    def extract_timestamp(self, value, record_timestamp):
        return value[2]


class Ledger(CoMapFunction):
    def map1(self, value):
        return value[0], -value[1]

    def map2(self, value):
        return value[0], value[1]


class Reconcile(KeyedCoProcessFunction):
    def __init__(self, unmatched):
        self.unmatched = unmatched

    def open(self, runtime_context):
        self.billed = runtime_context.get_state(ValueStateDescriptor("billed", Types.INT()))
        self.paid = runtime_context.get_state(ValueStateDescriptor("paid", Types.INT()))

    def process_element1(self, value, ctx):
        self.billed.update(value[1])
        yield from self.settle(ctx)

    def process_element2(self, value, ctx):
        self.paid.update(value[1])
        yield from self.settle(ctx)

    def settle(self, ctx):
        billed, paid = self.billed.value(), self.paid.value()
        if billed is None or paid is None:
            ctx.timer_service().register_event_time_timer(ctx.timestamp() + PATIENCE_MS)
            return
        self.billed.clear()
        self.paid.clear()
        yield f"{ctx.get_current_key()} " + ("settled" if billed == paid else f"short by {billed - paid}")

    def on_timer(self, timestamp, ctx):
        if self.billed.value() is not None:
            yield self.unmatched, f"{ctx.get_current_key()} unpaid at {timestamp}"
        if self.paid.value() is not None:
            yield self.unmatched, f"{ctx.get_current_key()} has no invoice at {timestamp}"


def connected(env):
    entry_type = Types.TUPLE([Types.STRING(), Types.INT(), Types.LONG()])
    watermarks = WatermarkStrategy.for_monotonous_timestamps().with_timestamp_assigner(EntryTime())
    invoices = env.from_collection(INVOICES, entry_type).assign_timestamps_and_watermarks(watermarks)
    payments = env.from_collection(PAYMENTS, entry_type).assign_timestamps_and_watermarks(watermarks)
    return invoices.connect(payments)


def show(title, stream):
    print(title)
    with stream.execute_and_collect() as results:
        for result in sorted(results):
            print(" ", result)


def main():
    env = StreamExecutionEnvironment.get_execution_environment()
    env.set_parallelism(1)
    show("ledger", connected(env).map(Ledger()))

    unmatched = OutputTag("unmatched", Types.STRING())
    matched = (
        connected(env)
        .key_by(lambda invoice: invoice[0], lambda payment: payment[0], Types.STRING())
        .process(Reconcile(unmatched), Types.STRING())
    )
    alerts = matched.get_side_output(unmatched).map(lambda text: f"ALERT {text}", Types.STRING())
    show("reconciled", matched.union(alerts))


if __name__ == "__main__":
    main()
