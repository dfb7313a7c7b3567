-- Tables that follow their parents.

CREATE FUNCTION is_together() RETURNS void LANGUAGE sql AS $$
    SELECT agree('customer', 'sale', 'line'),
           t.same('SELECT region, count(*), sum(n) FROM customer JOIN sale ON sale.customer = customer.id JOIN line ON line.sale = sale.id GROUP BY 1', 'on')
$$;

SELECT t.twin('customer', 'id int PRIMARY KEY, region text');
CALL aisle.partition_by('a.customer', 'node1', $$region = 'EU'$$, 'node2', $$region = 'US'$$, 'node3', $$region = 'JP'$$);
SELECT placed('sale', 'id int PRIMARY KEY, customer int8 REFERENCES customer ON UPDATE CASCADE, code int UNIQUE DEFERRABLE', $$follows = 'customer'$$),
       placed('line', 'sale int REFERENCES sale ON DELETE CASCADE, n int', $$follows = 'sale'$$);
SELECT t.equal(placement('a.line'), 'follows a.sale'),
       t.both($$INSERT INTO customer SELECT i, ('{EU,US,JP}'::text[])[1 + i % 3] FROM generate_series(1, 9) i$$),
       t.both('INSERT INTO sale SELECT i, nullif(i % 10, 0), i FROM generate_series(1, 40) i'),
       t.both('INSERT INTO line SELECT 1 + i % 40, i FROM generate_series(1, 120) i'), is_together();
SELECT same_error('INSERT INTO sale VALUES (99, 99)', '23503'), same_error('DELETE FROM customer WHERE id = 1', '23503');

SELECT t.both(statement), is_together() FROM unnest(ARRAY[
    $$UPDATE customer SET region = 'EU' WHERE id < 5$$,
    $$UPDATE customer SET region = 'US', id = id + 100 WHERE id IN (2, 8)$$,
    $$UPDATE sale SET customer = 5 WHERE id % 4 = 0$$,
    $$UPDATE sale SET customer = NULL WHERE id = 1$$,
    $$WITH late AS (INSERT INTO customer VALUES (20, 'JP'), (21, 'US')) INSERT INTO sale SELECT i, 20 + i % 2 FROM generate_series(50, 55) i$$,
    $$WITH gone AS (DELETE FROM customer WHERE id = 5 RETURNING id) INSERT INTO customer SELECT id, 'US' FROM gone$$,
    $$WITH moved AS (UPDATE customer SET region = 'JP' WHERE id = 3) UPDATE sale SET code = -code WHERE customer = 3$$,
    $$DELETE FROM sale WHERE id % 7 = 0$$, $$ALTER TABLE customer ADD x float8 DEFAULT sign(random() + 1)$$,
    $$ALTER TABLE sale ALTER code TYPE int8$$]) AS statement;

-- A check that is still to come follows its row.
SELECT same_error($$SET CONSTRAINTS ALL DEFERRED; INSERT INTO sale VALUES (70, 6, 2); UPDATE customer SET region = 'US' WHERE id = 6;
                    SET CONSTRAINTS ALL IMMEDIATE$$, '23505');

-- A trigger sees the family together.
SELECT t.twin('seen', 'sales bigint');
CREATE FUNCTION count_sales() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE 'INSERT INTO seen SELECT count(*) FROM customer JOIN sale ON sale.customer = customer.id';
    RETURN NEW;
END $$;
SELECT t.both('CREATE TRIGGER early BEFORE UPDATE ON customer FOR EACH ROW EXECUTE FUNCTION count_sales()'),
       t.both('CREATE TRIGGER late AFTER UPDATE ON customer EXECUTE FUNCTION count_sales()'),
       t.both($$UPDATE customer SET region = 'JP'$$), t.same('TABLE seen', 'on'), is_together();

-- The options survive renames, and the placement claims no more than the foreign key guarantees.
ALTER TABLE a.sale RENAME TO deal;
SELECT t.equal(aisle.table_option('a.line', 'follows'), 'a.deal'), t.fails('ALTER TABLE a.line ALTER sale TYPE int8', 'cannot change the type');
ALTER TABLE a.deal RENAME TO sale;
SELECT t.both('ALTER TABLE sale DROP CONSTRAINT sale_customer_fkey'), t.both('UPDATE sale SET customer = 1');
SELECT t.equal(placement('a.sale'), 'random'), t.equal(placement('a.line'), 'follows a.sale'), is_together(), drop_twins('customer, sale, line, seen');

-- A foreign key that holds the parent's hash columns needs no lookup.  An empty family changes placement together.
CREATE TABLE parent (a int, b text, PRIMARY KEY (a, b));
CREATE TABLE child (b text, a int8, FOREIGN KEY (b, a) REFERENCES parent (b, a) DEFERRABLE) WITH (follows = 'parent');
SELECT t.equal(placement('child'), 'controller'), t.fails($$ALTER TABLE parent SET (distribute_on = 'random')$$, 'deferrable');
ALTER TABLE parent SET (distribute_on = 'a');
BEGIN;
SET CONSTRAINTS ALL DEFERRED;
INSERT INTO child SELECT 'x', i FROM generate_series(1, 30) i;
INSERT INTO parent SELECT i, 'x' FROM generate_series(1, 30) i;
COMMIT;
SELECT t.equal(placement('child'), 'follows parent in all'), t.equal(spread('child'), spread('parent'));
DROP TABLE parent CASCADE;
SELECT t.equal(placement('child'), 'hash (a) in all');
DROP TABLE child;
