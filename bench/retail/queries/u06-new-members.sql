SELECT home_city, department, count(*) AS sales, sum(amount) AS revenue
FROM sale
JOIN customer USING (customer_id)
JOIN product USING (product_id)
WHERE joined_on >= DATE '2021-01-01' AND birth_year IS NULL
GROUP BY home_city, department
ORDER BY revenue DESC, home_city, department
LIMIT 30;
