SELECT sold_at, store_name, product_name, card_number, amount
FROM sale
JOIN store USING (store_id)
JOIN product USING (product_id)
LEFT JOIN customer USING (customer_id)
WHERE discount IS NOT NULL
ORDER BY amount DESC, sold_at, store_name, product_name
LIMIT 20;
