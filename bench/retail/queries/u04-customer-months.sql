SELECT customer_id, year, month, sum(amount) AS spent
FROM sale
JOIN day ON day_date = sale_date
GROUP BY customer_id, year, month
HAVING sum(amount) > 300
ORDER BY spent DESC, customer_id, year, month
LIMIT 50;
