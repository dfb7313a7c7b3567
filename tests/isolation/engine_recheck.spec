# A writer that has waited for a heap row rechecks it against the rows that the engine gave.

setup {
    CREATE TABLE sale (shop int, amount int) USING aisle;
    INSERT INTO sale VALUES (1, 10), (1, 20), (2, 5);
    CREATE TABLE total (shop int, amount int8) USING heap;
    INSERT INTO total VALUES (1, 0), (2, 0);
}
teardown { DROP TABLE sale, total; }

session first
setup { BEGIN; }
step add { UPDATE total SET amount = amount + 100; }
step move { UPDATE total SET shop = shop + 1, amount = 100; }
step commit { COMMIT; }

session second
step from_groups { UPDATE total t SET amount = t.amount + s.sum FROM (SELECT shop, sum(amount) FROM sale GROUP BY shop) s WHERE s.shop = t.shop; }
step from_table { UPDATE total t SET amount = t.amount + s.amount FROM sale s WHERE s.shop = t.shop AND s.amount < 20; }
step from_with { WITH s AS (SELECT * FROM sale WHERE amount < 20) UPDATE total t SET amount = t.amount + s.amount FROM s WHERE s.shop = t.shop; }
step by_subplan { UPDATE total t SET amount = amount + coalesce((SELECT sum(amount) FROM sale WHERE shop = t.shop), -1); }
step by_list { DELETE FROM total WHERE shop IN (SELECT shop FROM sale WHERE amount > 9); }
step lock { SELECT * FROM total t JOIN (SELECT shop, max(amount) FROM sale GROUP BY shop) s USING (shop) ORDER BY shop FOR UPDATE OF t; }
step show { SELECT * FROM total ORDER BY shop; }

permutation add from_groups commit show
permutation add from_table commit show
permutation add from_with commit show
permutation move by_subplan commit show
permutation add by_list commit show
permutation move by_list commit show
permutation add lock commit
