-- Which queries a join index answers, and that it is passed over wherever it would be wrong.
SELECT t.twin('region', 'id int PRIMARY KEY, name text');
SELECT t.twin('shop', 'id int PRIMARY KEY, region int REFERENCES region, city varchar(20), area int');
SELECT t.twin('sale', 'id int, shop int REFERENCES shop, at timestamp, qty int, amount numeric(8, 2), weight float8');
SELECT t.twin('holiday', 'day date, name text');
SELECT t.both($$INSERT INTO region SELECT i, 'r' || i FROM generate_series(1, 3) i$$);
SELECT t.both($$INSERT INTO shop SELECT i, i % 3 + 1, 'c' || i % 7, i * 10 FROM generate_series(1, 20) i$$);
SELECT t.both($$INSERT INTO sale SELECT i, i % 19 + 1, timestamp '2030-01-01' + i * interval '53 min', nullif(i % 9, 4),
                i % 997 / 4.0, i % 16 / 8.0 FROM generate_series(1, 6000) i$$);
SELECT t.both($$INSERT INTO holiday VALUES ('2030-01-06', 'one'), ('2030-01-06', 'two'), ('2030-02-14', 'three')$$);

SELECT t.index('daily', $$SELECT at::date AS day, city, r.name, sum(amount) AS amount, avg(qty), min(amount), max(at), avg(weight) AS weight
                          FROM sale s JOIN shop ON s.shop = shop.id JOIN region r ON r.id = region GROUP BY 1, 2, 3$$,
               $$, organize_on = 'day'$$);
\set from 'FROM region g, shop p, sale x WHERE p.id = x.shop AND g.id = p.region'
SELECT t.equal(t.through('daily', 'SELECT city, sum(amount), count(*), avg(qty), count(qty), avg(weight) ' || :'from' || ' GROUP BY 1'), 7);
SELECT t.through('daily', 'SELECT upper(city) || name, min(amount), max(at) ' || :'from' || $$ AND city > 'c2' GROUP BY 1 HAVING count(*) > 9$$);
SELECT t.equal(t.through('daily', $$SELECT date_trunc('month', at), sum(amount) $$ || :'from' || ' GROUP BY 1'), 8);
SELECT t.through('daily', $$SELECT extract(dow FROM at), sum(qty) $$ || :'from' || $$ AND at >= '2030-02-01' AND at < '2030-03-01' GROUP BY 1$$);
SELECT t.through('daily', 'SELECT city, name, sum(amount) ' || :'from' || ' GROUP BY ROLLUP (city, name)');
SELECT t.through('daily', 'SELECT DISTINCT city ' || :'from');
SELECT t.through('daily', $$SELECT sum(amount) FILTER (WHERE city = 'c1'), count(DISTINCT city), sum(length(city)), max(city),
                            count(nullif(city, 'c1')), avg(length(name)) $$ || :'from');
SELECT t.through('daily', $$SELECT * FROM (SELECT city, sum(amount) s $$ || :'from' || $$ GROUP BY 1) q
                            WHERE s > (SELECT sum(amount) / 7 $$ || :'from' || ')');
-- J6: a filter that no group passes.
SELECT t.equal(t.through('daily', 'SELECT count(*), sum(qty), count(qty) ' || :'from' || $$ AND city = 'none'$$), 1);

-- Further tables on top, which may repeat a group.
SELECT t.equal(t.through('daily', $$SELECT h.name, sum(amount), count(*) FROM holiday h, region g, shop p, sale x
                                    WHERE p.id = x.shop AND g.id = p.region AND h.day = at::date GROUP BY 1$$), 3);
SELECT t.through('daily', $$SELECT h.name, sum(amount) FROM sale x JOIN shop p ON p.id = x.shop JOIN region g ON g.id = p.region
                            LEFT JOIN holiday h ON h.day = at::date GROUP BY 1$$);
SELECT t.through('daily', 'SELECT sum(qty) ' || :'from' || ' AND at::date NOT IN (SELECT day FROM holiday)');

-- Tables that a foreign key makes harmless, while no row has slipped past it.
SELECT t.through('daily', 'SELECT city, sum(amount) FROM sale JOIN shop ON shop = shop.id GROUP BY 1');
SELECT t.through('daily', 'SELECT sum(amount), count(*) FROM sale');
SELECT t.passed_over('does not join table "sale"', 'SELECT city, count(*) FROM shop GROUP BY 1');
SET session_replication_role = replica;
SELECT t.both($$INSERT INTO sale VALUES (0, 99, '2030-01-01', 1, 1, 1)$$);
RESET session_replication_role;
SELECT t.through('daily', 'SELECT sum(amount), count(*) FROM sale');
CALL aisle.fold();
SELECT t.passed_over('table "shop" matches', 'SELECT sum(amount), count(*) FROM sale');
SELECT t.both('UPDATE sale SET shop = NULL WHERE id = 0');
CALL aisle.fold();
SELECT t.through('', 'SELECT sum(amount), count(*) FROM sale');
SELECT t.both('DELETE FROM sale WHERE id = 0');
CALL aisle.fold();
SELECT t.through('daily', 'SELECT sum(amount), count(*) FROM sale');

-- J6 and J8: what it does not have.
SELECT t.passed_over('lacks column "area"', 'SELECT area, sum(amount) ' || :'from' || ' GROUP BY 1');
SELECT t.passed_over('count() cannot be made', 'SELECT count(DISTINCT qty) ' || :'from');
SELECT t.passed_over('max() cannot be made', 'SELECT max(amount) ' || :'from');
SELECT t.passed_over('string_agg() cannot', 'SELECT length(string_agg(city, name)) ' || :'from');
SELECT t.passed_over('lacks column "at"', 'SELECT count(*) ' || :'from' || $$ AND at = '2030-01-02'$$);
SELECT t.passed_over('lacks column "at"', 'SELECT count(*) ' || :'from' || $$ AND at >= '2030-01-02 10:00'$$);
SELECT t.passed_over('lacks column "at"', 'SELECT extract(hour FROM at), count(*) ' || :'from' || ' GROUP BY 1');
SELECT t.passed_over('needs the rows', 'SELECT city ' || :'from');
SELECT t.passed_over('do not imply', 'SELECT count(*) FROM region g, shop p, sale x WHERE p.id = x.qty AND g.id = p.region');
SET aisle.use_join_indexes = off;
SELECT t.through('', 'SELECT count(*) ' || :'from');
RESET aisle.use_join_indexes;
DROP MATERIALIZED VIEW a.daily;

-- Months serve quarters, and not weeks.
SELECT t.index('monthly', $$SELECT date_trunc('month', at) AS month, count(*) FROM sale GROUP BY 1$$);
SELECT t.through('monthly', $$SELECT date_trunc('quarter', at), extract(year FROM at), count(*) FROM sale GROUP BY 1, 2$$);
SELECT t.through('', $$SELECT date_trunc('week', at), count(*) FROM sale GROUP BY 1$$);
SELECT t.through('', $$SELECT count(*) FROM sale WHERE at < '2030-02-02'$$);
DROP MATERIALIZED VIEW a.monthly;

-- J8: a WHERE, and parameters.
SELECT t.index('large', 'SELECT id, qty, amount FROM sale WHERE qty > 5');
SELECT t.through('large', 'SELECT id, amount * 2 FROM sale WHERE qty >= 7 AND amount < 10');
SELECT t.through('large', 'SELECT qty, sum(amount) FROM sale WHERE qty IN (6, 8) GROUP BY 1');
SELECT t.through('large', 'SELECT h.name FROM holiday h WHERE EXISTS (SELECT FROM sale WHERE qty = 8 AND id = length(h.name) + 5)');
SELECT t.passed_over('do not imply', 'SELECT count(*) FROM sale');
SELECT t.passed_over('do not imply', 'SELECT count(*) FROM sale WHERE qty > 4');
SET plan_cache_mode = force_generic_plan;
PREPARE above (int) AS SELECT count(*) FROM a.sale WHERE qty > $1;
EXECUTE above(6) \gset
SELECT t.equal((:count, join_indexes), ((SELECT count(*) FROM h.sale WHERE qty > 6)::int, '{large}'::text[])) FROM aisle.last_query;
EXECUTE above(1) \gset
SELECT t.equal((:count, join_indexes), ((SELECT count(*) FROM h.sale WHERE qty > 1)::int, '{}'::text[])) FROM aisle.last_query;

-- A prepared statement notices an index go, and another come.
DROP MATERIALIZED VIEW a.large;
EXECUTE above(6);
SELECT t.equal(join_indexes, '{}') FROM aisle.last_query;
SELECT t.index('by_qty', 'SELECT qty, count(*) FROM sale GROUP BY 1');
EXECUTE above(6);
SELECT t.equal(join_indexes, '{by_qty}') FROM aisle.last_query;
SELECT t.assert(times_used = 1 AND kind = 'aggregate' AND tables = '{a.sale}' AND rows = 9 AND bytes > 0) FROM aisle.join_indexes;
DROP MATERIALIZED VIEW a.by_qty;

-- J7: kinds of join.
SELECT t.twin('l', 'k int'), t.twin('r', 'k int, v int');
SELECT t.both('INSERT INTO l VALUES (1), (2)'), t.both('INSERT INTO r VALUES (1, NULL)');
SELECT t.index('padded', 'SELECT l.k, r.k AS rk, v FROM l LEFT JOIN r ON l.k = r.k');
SELECT t.equal(t.through('padded', 'SELECT l.k, v FROM r RIGHT JOIN l ON r.k = l.k'), 2);
SELECT t.equal(t.through('padded', 'SELECT l.k, v FROM l JOIN r USING (k)'), 1);
SELECT t.equal(t.through('padded', 'SELECT l.k FROM l LEFT JOIN r ON l.k = r.k WHERE v IS NULL'), 2);
SELECT t.equal(t.passed_over('on other conditions', 'SELECT * FROM l LEFT JOIN r ON l.k = r.k AND r.k > 5'), 2);
SELECT t.through('', 'SELECT * FROM r LEFT JOIN l ON l.k = r.k'), t.through('', 'SELECT * FROM l FULL JOIN r ON l.k = r.k');
SELECT t.through('', 'SELECT k FROM l');
CREATE UNIQUE INDEX ON a.r (k);
CALL aisle.fold();
SELECT t.through('padded', 'SELECT k FROM l');
DROP MATERIALIZED VIEW a.padded;

-- Self joins pair either way round.
SELECT t.index('next', 'SELECT p.city, q.area FROM shop p JOIN shop q ON q.id = p.region');
SELECT t.through('next', 'SELECT y.city, x.area FROM shop x, shop y WHERE y.region = x.id');
SELECT t.through('', 'SELECT x.city, y.area FROM shop x, shop y WHERE y.region = x.id');
DROP MATERIALIZED VIEW a.next;

-- A lookup by another key, with a join back for the columns that the index lacks.
SELECT t.twin('call', 'id int, caller int, note text');
SELECT t.both($$INSERT INTO call SELECT i, hashint4(i) & 16383, 'n' || i % 100 FROM generate_series(1, 200000) i$$);
SELECT t.index('by_caller', 'SELECT caller, id FROM call', $$, organize_on = 'caller'$$);
SELECT t.assert(t.through('by_caller', 'SELECT id FROM call WHERE caller = 77') > 0);
SELECT t.assert(blocks_read <= 2, 'blocks of the index') FROM aisle.last_query;
SELECT t.assert(t.through('by_caller', 'SELECT * FROM call WHERE caller = 77') > 0);
SELECT t.assert(blocks_read < 30, 'blocks after the join back') FROM aisle.last_query;
SELECT t.passed_over('cost less', 'SELECT caller FROM call WHERE id = 5');
SELECT t.both($$INSERT INTO call VALUES (NULL, 77, 'no id')$$);
SELECT t.same('SELECT * FROM call WHERE caller = 77');

-- Two indexes in one query, and a cursor that turns back.
SELECT t.index('small_shops', 'SELECT id, city FROM shop WHERE area < 100');
SELECT t.through('by_caller,small_shops', 'SELECT city, c.id FROM shop s, call c WHERE s.id = c.id % 20 AND caller = 78 AND area < 90');
BEGIN;
DECLARE back SCROLL CURSOR FOR SELECT id FROM a.call WHERE caller = 77;
FETCH back \gset first_
MOVE 2 back;
FETCH FIRST back \gset again_
SELECT t.equal(:again_id, :first_id);
COMMIT;
SELECT t.indexes_are_sound();
