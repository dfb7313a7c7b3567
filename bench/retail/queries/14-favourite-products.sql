SELECT card_number, product_name, sum(quantity) q
FROM sale
JOIN customer USING (customer_id)
JOIN product USING (product_id)
WHERE sale_date >= '2025-01-01'
GROUP BY 1, 2
ORDER BY q DESC, 1, 2
LIMIT 10;
