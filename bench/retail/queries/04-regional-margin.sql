SELECT region, department, sum(amount - cost) AS margin
FROM sale
JOIN store USING (store_id)
JOIN product USING (product_id)
WHERE format IN ('Express', 'Outlet')
GROUP BY region, department
ORDER BY region, department;
