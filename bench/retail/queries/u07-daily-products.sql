SELECT sale_date, product_id, sum(quantity) AS units
FROM sale
WHERE payment IN ('Card', 'Cash') AND amount > 2
GROUP BY sale_date, product_id
ORDER BY units DESC, sale_date, product_id
LIMIT 25;
