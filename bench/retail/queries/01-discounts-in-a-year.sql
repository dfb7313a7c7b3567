SELECT count(*) AS sales, sum(discount) AS given_away
FROM sale, day
WHERE sale_date = day_date
  AND year = 2024
  AND quantity BETWEEN 2 AND 5
  AND discount > 1.00;
