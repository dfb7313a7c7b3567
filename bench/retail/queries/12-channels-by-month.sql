SELECT date_trunc('month', sold_at) m, coalesce(channel,'none') c, sum(amount - coalesce(discount, 0))
FROM sale
LEFT JOIN promotion USING (promotion_id)
GROUP BY 1, 2
ORDER BY 1, 2;
