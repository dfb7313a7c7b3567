#!/usr/bin/env bash
# aisle demo: the generated data is repeatable and has the promised shape, and the tour can be run again.

# shellcheck source=tests/lib/shell.sh
source "$(dirname "$0")/../lib/shell.sh"
cd "$scratch"

aisle demo --scale 0.02 --write first
aisle demo --scale 0.02 --write again
aisle demo --scale 0.02 --seed 2 --write other
diff -r first again
fails differ cmp first/sale.csv other/sale.csv
fails 'takes a number' aisle demo --scale 0 --write none
tail -n +2 first/sale.csv | cut -d , -f 3 | LC_ALL=C sort --check

aisle start
sql 'SET default_table_access_method = heap' -f first/schema.sql
for file in first/*.csv; do
    aisle load "$(basename "$file" .csv)" "$file"
done
sql 'ALTER TABLE day ADD PRIMARY KEY (day_date);
     ALTER TABLE store ADD PRIMARY KEY (store_id);
     ALTER TABLE product ADD PRIMARY KEY (product_id), ADD UNIQUE (sku);
     ALTER TABLE customer ADD PRIMARY KEY (customer_id), ADD UNIQUE (card_number);
     ALTER TABLE promotion ADD PRIMARY KEY (promotion_id);
     ALTER TABLE sale ADD FOREIGN KEY (sale_date) REFERENCES day, ADD FOREIGN KEY (store_id) REFERENCES store,
         ADD FOREIGN KEY (product_id) REFERENCES product, ADD FOREIGN KEY (customer_id) REFERENCES customer,
         ADD FOREIGN KEY (promotion_id) REFERENCES promotion,
         ADD CHECK (sold_at::date = sale_date AND amount = quantity * unit_price - coalesce(discount, 0))'
equal "$(sql 'SELECT count(*), count(DISTINCT sale_date), count(DISTINCT payment), max(quantity),
                     count(customer_id) < count(*), count(cost) < count(*), max(customer_id) > 2^62 FROM sale')" \
    '100000|1461|4|12|t|t|t'
equal "$(sql 'SELECT count(DISTINCT tier), count(DISTINCT segment) FROM customer')" '4|6'
equal "$(sql 'SELECT bool_and(sale_date BETWEEN starts_on AND ends_on) FROM sale JOIN promotion USING (promotion_id)')" t
equal "$(sql 'SELECT max(n) > 20 * avg(n) FROM (SELECT count(*) AS n FROM sale GROUP BY product_id) counts')" t

aisle demo --scale 0.001 >/dev/null
sql 'CREATE TABLE aisle_demo.mine AS SELECT 7'
tour=$(aisle demo --scale 0.02)
matches "$tour" 'read [0-9]+ of [0-9]+ blocks.*same answer'
equal "$(sql 'TABLE aisle_demo.mine')" 7
equal "$(sql 'SELECT count(*) FROM aisle_demo.sale')" 100000
equal "$(sql 'SELECT count(*) FROM (TABLE public.sale EXCEPT ALL TABLE aisle_demo.sale) missing')" 0
