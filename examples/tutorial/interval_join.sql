SELECT o.id, o.ordered_at, d.delivered_at
FROM orders o LEFT JOIN deliveries d
  ON o.id = d.order_id AND d.delivered_at BETWEEN o.ordered_at AND o.ordered_at + INTERVAL '2' MINUTE
WHERE o.id <= 3;
