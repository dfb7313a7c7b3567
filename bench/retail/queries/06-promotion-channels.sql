SELECT channel, year, sum(discount) AS given_away, count(coupon) AS coupons
FROM sale
JOIN promotion USING (promotion_id)
JOIN day ON day_date = sale_date
WHERE percent_off >= 15
GROUP BY channel, year
ORDER BY channel, year;
