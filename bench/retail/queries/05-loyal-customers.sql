SELECT segment, home_region, count(*) AS sales, sum(amount) AS revenue
FROM sale
JOIN customer USING (customer_id)
WHERE tier IN ('Gold', 'Platinum') AND birth_year < 1980
GROUP BY segment, home_region
ORDER BY revenue DESC;
