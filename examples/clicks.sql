-- Clicks for each user and minute, first on the screen and then into partitioned files.
-- Run it from the project's folder: tailrace run examples/clicks.sql

-- A click may arrive up to 5 seconds out of order. One in this file is later than that, and is counted as late.
CREATE TABLE clicks (
  `user` STRING,
  url STRING,
  ts TIMESTAMP(3),
  WATERMARK FOR ts AS ts - INTERVAL '5' SECOND
) WITH ('connector' = 'filesystem', 'path' = 'examples/clicks.csv', 'format' = 'csv');

CREATE VIEW per_minute AS
SELECT window_start, `user`, COUNT(*) AS clicks
FROM TUMBLE(TABLE clicks, DESCRIPTOR(ts), INTERVAL '1' MINUTE)
GROUP BY window_start, window_end, `user`;

SELECT * FROM per_minute;

CREATE TABLE report (`user` STRING, clicks BIGINT, hm STRING) PARTITIONED BY (hm) WITH (
  'connector' = 'filesystem',
  'path' = 'output/clicks',
  'format' = 'csv',
  'sink.partition-commit.policy.kind' = 'success-file'
);

INSERT INTO report SELECT `user`, clicks, DATE_FORMAT(window_start, 'HHmm') FROM per_minute;
