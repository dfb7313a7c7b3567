SELECT home_region, region, sum(amount) AS revenue
FROM sale
JOIN customer USING (customer_id)
JOIN store USING (store_id)
WHERE home_region <> region
GROUP BY home_region, region
ORDER BY revenue DESC, home_region, region;
