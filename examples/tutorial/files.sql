CREATE TABLE sales (id INT, price DECIMAL(6, 2), item STRING) PARTITIONED BY (item)
WITH ('connector' = 'filesystem', 'path' = 'output/sales', 'format' = 'parquet');

INSERT OVERWRITE sales SELECT id, price, item FROM orders;

SET 'execution.runtime-mode' = 'batch';
SELECT item, SUM(price) AS revenue FROM sales GROUP BY item ORDER BY item;
