SELECT payment, count(*) AS sales, count(customer_id) AS with_card, sum(amount) AS revenue, avg(cost) AS mean_cost
FROM sale
GROUP BY payment
ORDER BY payment;
