SELECT birth_year, tier, count(*) AS sales, sum(quantity * unit_price) AS gross, avg(discount) AS mean_discount
FROM sale
LEFT JOIN customer USING (customer_id)
GROUP BY birth_year, tier
ORDER BY birth_year NULLS FIRST, tier NULLS FIRST;
