SELECT coupon, count(*) n, avg(amount)
FROM sale
GROUP BY 1
ORDER BY n DESC, 1
LIMIT 10;
