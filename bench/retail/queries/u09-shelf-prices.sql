SELECT sku, count(DISTINCT store_id) AS stores, avg(unit_price) AS mean_price
FROM sale
JOIN product USING (product_id)
WHERE product_name LIKE '%e%' AND category <> 'Tea'
GROUP BY sku
ORDER BY stores DESC, sku
LIMIT 20;
