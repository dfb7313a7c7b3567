SELECT year, category, sum(amount) AS revenue
FROM sale
JOIN day ON day_date = sale_date
JOIN product USING (product_id)
WHERE department = 'Dairy'
GROUP BY year, category
ORDER BY year, category;
