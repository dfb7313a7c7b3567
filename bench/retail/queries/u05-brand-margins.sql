SELECT brand, quarter, sum(amount - cost) AS margin, min(unit_price) AS lowest, max(list_price) AS highest
FROM sale
JOIN product USING (product_id)
JOIN day ON day_date = sale_date
WHERE unit_price < list_price OR promotion_id IS NOT NULL
GROUP BY brand, quarter
ORDER BY margin DESC NULLS LAST, brand, quarter
LIMIT 40;
