-- Orders from Kafka, with their customers from PostgreSQL: windows go to Parquet on S3, and totals to PostgreSQL.
-- README.md says how to run it. The names in ${...} come from the environment.

CREATE TABLE orders (
  order_id BIGINT,
  customer_id INT,
  amount DECIMAL(10, 2),
  ordered_at TIMESTAMP(3),
  arrival AS PROCTIME(),
  WATERMARK FOR ordered_at AS ordered_at - INTERVAL '2' SECOND
) WITH (
  'connector' = 'kafka',
  'properties.bootstrap.servers' = '${KAFKA}',
  'topic' = 'orders',
  'scan.startup.mode' = 'earliest-offset',
  'format' = 'json'
);

CREATE TABLE customers (id INT, name STRING, country STRING, PRIMARY KEY (id) NOT ENFORCED) WITH (
  'connector' = 'jdbc',
  'url' = 'jdbc:postgresql://${PGHOST}:${PGPORT}/${PGDATABASE}',
  'username' = '${PGUSER}',
  'password' = '${PGPASSWORD}',
  'table-name' = 'customers',
  'lookup.cache' = 'PARTIAL',
  'lookup.partial-cache.max-rows' = '10000',
  'lookup.partial-cache.expire-after-write' = '5 s'
);

CREATE TABLE totals (country STRING, orders BIGINT, revenue DECIMAL(38, 2), PRIMARY KEY (country) NOT ENFORCED) WITH (
  'connector' = 'jdbc',
  'url' = 'jdbc:postgresql://${PGHOST}:${PGPORT}/${PGDATABASE}',
  'username' = '${PGUSER}',
  'password' = '${PGPASSWORD}',
  'table-name' = 'totals'
);

CREATE TABLE windows (window_start TIMESTAMP(3), orders BIGINT, revenue DECIMAL(38, 2), country STRING)
PARTITIONED BY (country) WITH ('connector' = 'filesystem', 'path' = '${WINDOWS}', 'format' = 'parquet');

-- A LEFT JOIN, so that the orders of guests count too.
CREATE VIEW sales AS
SELECT o.ordered_at, o.amount, COALESCE(c.country, 'unknown') AS country
FROM orders AS o LEFT JOIN customers FOR SYSTEM_TIME AS OF o.arrival AS c ON c.id = o.customer_id;

EXECUTE STATEMENT SET
BEGIN
  INSERT INTO windows
  SELECT window_start, COUNT(*), SUM(amount), country
  FROM TUMBLE(TABLE sales, DESCRIPTOR(ordered_at), INTERVAL '10' SECOND)
  GROUP BY window_start, window_end, country;

  INSERT INTO totals SELECT country, COUNT(*), SUM(amount) FROM sales GROUP BY country;
END;
