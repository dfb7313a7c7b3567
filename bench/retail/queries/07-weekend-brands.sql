SELECT city, brand, sum(quantity) AS units, sum(amount) AS revenue
FROM sale
JOIN day ON day_date = sale_date
JOIN store USING (store_id)
JOIN product USING (product_id)
JOIN customer USING (customer_id)
WHERE is_weekend AND year >= 2024
  AND region = 'Coast'
  AND category IN ('Coffee', 'Tea')
  AND segment = 'Family'
GROUP BY city, brand
ORDER BY revenue DESC
LIMIT 50;
