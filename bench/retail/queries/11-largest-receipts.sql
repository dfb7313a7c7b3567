SELECT receipt_id, sum(amount) s, count(*)
FROM sale
GROUP BY 1
ORDER BY s DESC, 1
LIMIT 20;
