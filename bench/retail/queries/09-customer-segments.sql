SELECT segment, tier, sum(amount), count(*)
FROM sale
JOIN customer USING (customer_id)
GROUP BY 1, 2
ORDER BY 1, 2;
