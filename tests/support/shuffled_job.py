"""A keyed window and a join, whose rows cross between all workers, and their exact output."""

from collections import Counter

from tests.support.commands import eventually

KEYS, WINDOW_MS = 50, 1000


def script(folder, rows, rows_per_second=None):
    """With a rate, the job idles on after its last row, so that a test cannot be too late with its faults."""
    idling = "INSERT INTO nowhere SELECT * FROM ticks;" if rows_per_second else ""
    numbers = f"""'connector' = 'datagen', 'rows-per-second' = '{rows_per_second or 10**9}',
        'fields.n.kind' = 'sequence', 'fields.n.start' = '0', 'fields.n.end' = '{rows - 1}'"""
    files = f"'connector' = 'filesystem', 'format' = 'csv', 'path' = '{folder}"
    return f"""
        SET 'execution.checkpointing.interval' = '200 ms';
        CREATE TABLE a (n BIGINT, ts AS TO_TIMESTAMP_LTZ(n, 3), WATERMARK FOR ts AS ts) WITH ({numbers});
        CREATE TABLE b (n BIGINT) WITH ({numbers});
        CREATE TABLE windows (k BIGINT, earliest BIGINT, amount BIGINT, total BIGINT) WITH ({files}/windows');
        CREATE TABLE pairs (a BIGINT, b BIGINT) WITH ({files}/pairs');
        CREATE TABLE ticks (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '10');
        CREATE TABLE nowhere (n INT) WITH ('connector' = 'blackhole');
        EXECUTE STATEMENT SET BEGIN
          {idling}
          INSERT INTO windows SELECT MOD(n, {KEYS}), MIN(n), COUNT(*), SUM(n)
            FROM TUMBLE(TABLE a, DESCRIPTOR(ts), INTERVAL '{WINDOW_MS // 1000}' SECOND)
            GROUP BY window_start, window_end, MOD(n, {KEYS});
          INSERT INTO pairs SELECT a.n, b.n FROM a JOIN b ON a.n = b.n / 2;
        END;"""


def committed(folder):
    return Counter(line for part in folder.glob("part-*") for line in part.read_text().splitlines())


def await_output(folder, rows):
    """Until so many of its rows are committed."""
    least = {"pairs": rows, "windows": rows // WINDOW_MS * KEYS}
    eventually(lambda: all(committed(folder / sink).total() >= count for sink, count in least.items()))


def assert_exact(folder, rows):
    groups = [range(start + key, start + WINDOW_MS, KEYS) for start in range(0, rows, WINDOW_MS) for key in range(KEYS)]
    assert committed(folder / "windows") == Counter(f"{ns[0] % KEYS},{ns[0]},{len(ns)},{sum(ns)}" for ns in groups)
    assert committed(folder / "pairs") == Counter(f"{n // 2},{n}" for n in range(rows))
