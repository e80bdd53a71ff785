"""Makes dashboard.png from a running job. From the project's root: python -m docs.make_dashboard_picture"""

import subprocess
import tempfile
from pathlib import Path

from tests.support.browser import chromium
from tests.support.commands import TAILRACE, ended, eventually, start_sql

JOB = """
SET 'pipeline.name' = 'Revenue by shop';
SET 'execution.checkpointing.interval' = '5 s';

CREATE TABLE orders (
  id BIGINT, shop INT, cents INT, placed_at TIMESTAMP_LTZ(3),
  WATERMARK FOR placed_at AS placed_at - INTERVAL '2' SECOND
) WITH (
  'connector' = 'datagen', 'rows-per-second' = '24000', 'fields.placed_at.max-past' = '4 s',
  'fields.id.min' = '1', 'fields.id.max' = '500000', 'fields.shop.min' = '1', 'fields.shop.max' = '3000',
  'fields.cents.min' = '100', 'fields.cents.max' = '20000'
);
CREATE TABLE refunds (
  order_id BIGINT, asked_at TIMESTAMP_LTZ(3),
  WATERMARK FOR asked_at AS asked_at - INTERVAL '1' SECOND
) WITH (
  'connector' = 'datagen', 'rows-per-second' = '900', 'fields.order_id.min' = '1', 'fields.order_id.max' = '500000'
);
CREATE TABLE revenue (shop INT, until TIMESTAMP(3), cents INT) WITH ('connector' = 'blackhole');
CREATE TABLE quick_refunds (id BIGINT, shop INT, cents INT) WITH ('connector' = 'blackhole');

EXECUTE STATEMENT SET BEGIN
  INSERT INTO revenue SELECT shop, window_end, SUM(cents)
  FROM TUMBLE(TABLE orders, DESCRIPTOR(placed_at), INTERVAL '2' SECOND) GROUP BY shop, window_start, window_end;

  INSERT INTO quick_refunds SELECT id, shop, cents
  FROM orders JOIN refunds ON id = order_id AND asked_at BETWEEN placed_at AND placed_at + INTERVAL '10' SECOND;
END;
"""

with (
    tempfile.TemporaryDirectory() as folder,
    ended(start_sql(JOB, Path(folder), "-p", "2")),
    chromium() as browser,
):
    page = browser.new_page(viewport={"width": 1200, "height": 800}, device_scale_factor=1.25)
    link = eventually(lambda: subprocess.run([*TAILRACE, "dashboard", "Revenue by shop"], capture_output=True).stdout)
    page.wait_for_timeout(15_000)
    page.goto(link.decode())
    page.wait_for_timeout(20_000)  # For the curves.
    page.set_viewport_size({"width": 1200, "height": int(page.locator("#history").bounding_box()["y"])})
    page.screenshot(path=Path(__file__).with_name("dashboard.png"))
