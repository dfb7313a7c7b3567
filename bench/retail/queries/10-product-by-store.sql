SELECT product_id, store_id, sum(amount) s
FROM sale
GROUP BY 1, 2
ORDER BY s DESC, 1, 2
LIMIT 20;
