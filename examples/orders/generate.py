"""Creates the tables and the topic that orders.sql uses, and then sends it random orders until Ctrl-C."""

import argparse
import contextlib
import datetime
import itertools
import json
import os
import random
import time

import psycopg
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, NewTopic

CUSTOMERS, GUESTS, PARTITIONS = 1000, 50, 3
TABLES = f"""
    CREATE TABLE IF NOT EXISTS customers (id int PRIMARY KEY, name text, country text);
    CREATE TABLE IF NOT EXISTS totals (country text PRIMARY KEY, orders bigint, revenue numeric(38, 2));
    INSERT INTO customers
    SELECT id, 'Customer ' || id, (ARRAY['BR', 'DE', 'IN', 'JP', 'US'])[1 + id % 5]
    FROM generate_series(1, {CUSTOMERS}) AS id ON CONFLICT DO NOTHING"""


def prepare(kafka: dict[str, str]) -> None:
    with psycopg.connect() as database:  # It reads PGHOST, PGUSER and the rest.
        database.execute(TABLES)
    admin = AdminClient(kafka)
    if "orders" not in admin.list_topics(timeout=30).topics:
        admin.create_topics([NewTopic("orders", PARTITIONS)])["orders"].result()


def order(number: int) -> dict[str, object]:
    placed = datetime.datetime.now(datetime.UTC) - datetime.timedelta(seconds=random.random())  # A little out of order.
    return {
        "order_id": number,
        "customer_id": random.randint(1, CUSTOMERS + GUESTS),
        "amount": random.randint(100, 50_000) / 100,
        "ordered_at": f"{placed:%Y-%m-%d %H:%M:%S.%f}"[:-3],
    }


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--rate", type=int, default=200, help="orders a second")
    rate, kafka = arguments.parse_args().rate, {"bootstrap.servers": os.environ["KAFKA"]}
    prepare(kafka)
    producer = Producer({**kafka, "enable.idempotence": True})
    print(f"Sending {rate} orders a second.", flush=True)
    start = time.monotonic()
    with contextlib.suppress(KeyboardInterrupt):
        for number in itertools.count():
            time.sleep(max(start + number / rate - time.monotonic(), 0))
            producer.produce("orders", json.dumps(order(number)), partition=number % PARTITIONS)
            producer.poll(0)
    if unsent := producer.flush(60):
        raise SystemExit(f"{unsent} orders have not reached Kafka.")


if __name__ == "__main__":
    main()
