SELECT format, payment, count(*) AS sales, sum(amount) AS revenue, count(cost) AS costed
FROM sale
JOIN store USING (store_id)
WHERE customer_id IS NULL AND discount IS NULL
GROUP BY format, payment
ORDER BY format, payment;
