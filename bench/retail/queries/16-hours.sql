SELECT extract(hour from sold_at) h, sum(CASE WHEN payment = 'Cash' THEN amount ELSE 0 END), max(amount), min(cost)
FROM sale
GROUP BY 1
ORDER BY 1;
