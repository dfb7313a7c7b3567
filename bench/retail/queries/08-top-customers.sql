SELECT customer_id, count(*) AS sales, sum(amount) AS spent, max(sold_at) AS last_seen
FROM sale
WHERE customer_id IS NOT NULL
GROUP BY customer_id
ORDER BY spent DESC
LIMIT 100;
