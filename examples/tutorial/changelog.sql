SELECT item, SUM(price) AS revenue FROM orders WHERE id <= 4 GROUP BY item;
