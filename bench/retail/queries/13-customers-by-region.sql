SELECT region, count(DISTINCT customer_id)
FROM sale
JOIN store USING (store_id)
GROUP BY 1
ORDER BY 1;
