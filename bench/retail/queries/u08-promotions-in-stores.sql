SELECT promotion_name, store_name, count(*) AS sales, sum(discount) AS given_away
FROM sale
JOIN promotion USING (promotion_id)
JOIN store USING (store_id)
WHERE sale_date BETWEEN starts_on AND ends_on AND (floor_area > 1000 OR floor_area IS NULL)
GROUP BY promotion_name, store_name
ORDER BY sales DESC, promotion_name, store_name
LIMIT 20;
