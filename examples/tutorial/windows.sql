SELECT window_start, COUNT(*) AS orders, SUM(price) AS revenue
FROM TUMBLE(TABLE orders, DESCRIPTOR(ordered_at), INTERVAL '1' MINUTE)
GROUP BY window_start, window_end;
