CREATE TABLE orders (
  id INT,
  item STRING,
  price DECIMAL(6, 2),
  ordered_at TIMESTAMP(3),
  WATERMARK FOR ordered_at AS ordered_at - INTERVAL '10' SECOND
) WITH ('connector' = 'filesystem', 'path' = 'orders.csv', 'format' = 'csv');

CREATE TABLE deliveries (
  order_id INT,
  delivered_at TIMESTAMP(3),
  WATERMARK FOR delivered_at AS delivered_at - INTERVAL '10' SECOND
) WITH ('connector' = 'filesystem', 'path' = 'deliveries.csv', 'format' = 'csv');

-- One worker prints rows in the same order each time.
SET 'parallelism.default' = '1';
