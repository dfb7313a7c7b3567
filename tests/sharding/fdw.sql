-- Schema a has partitioned tables whose partitions are Aisle tables in other databases, behind postgres_fdw.

CREATE EXTENSION postgres_fdw;
CREATE DATABASE shard0;
CREATE DATABASE shard1;
\set sale 'id int NOT NULL, customer int, day int, amount numeric(10, 2), note text'
\set customer 'id int NOT NULL, region text'

\connect shard0
CREATE TABLE sale (:sale) USING aisle WITH (organize_on = day);
CREATE TABLE customer (:customer, PRIMARY KEY (id)) USING aisle;
\connect shard1
CREATE TABLE sale (:sale) USING aisle WITH (organize_on = day);
CREATE TABLE customer (:customer, PRIMARY KEY (id)) USING aisle;
\connect postgres

CREATE TABLE h.sale (:sale) USING heap;
CREATE TABLE h.customer (:customer, PRIMARY KEY (id)) USING heap;
CREATE TABLE a.sale (:sale) PARTITION BY HASH (customer);
CREATE TABLE a.customer (:customer) PARTITION BY HASH (id);
SELECT format($$CREATE SERVER shard%1$s FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host %2$L, port %3$L, dbname 'shard%1$s',
                    async_capable 'true', fetch_size '1000', batch_size '500', use_remote_estimate 'true');
                CREATE USER MAPPING FOR CURRENT_USER SERVER shard%1$s;
                CREATE FOREIGN TABLE a.sale%1$s PARTITION OF a.sale FOR VALUES WITH (MODULUS 2, REMAINDER %1$s)
                    SERVER shard%1$s OPTIONS (schema_name 'public', table_name 'sale');
                CREATE FOREIGN TABLE a.customer%1$s PARTITION OF a.customer FOR VALUES WITH (MODULUS 2, REMAINDER %1$s)
                    SERVER shard%1$s OPTIONS (schema_name 'public', table_name 'customer')$$,
              shard, current_setting('unix_socket_directories'), current_setting('port'))
FROM generate_series(0, 1) shard \gexec

-- Batches of INSERT, and COPY, which postgres_fdw sends as single rows or as batches.
SELECT t.both($$INSERT INTO sale SELECT i, i % 300, i % 100, nullif(i % 997, 5) / 4.0, 'note ' || i % 13 FROM generate_series(1, 20000) i$$);
COPY a.customer FROM PROGRAM 'seq 0 249 | sed "s/.$/&,region &/"' (FORMAT csv);
COPY h.customer FROM PROGRAM 'seq 0 249 | sed "s/.$/&,region &/"' (FORMAT csv);
\connect shard0
CALL aisle.groom('sale');
\connect postgres
SET enable_partitionwise_join = on;
SET enable_partitionwise_aggregate = on;

ANALYZE a.sale, a.customer;
SELECT t.equal(sum(reltuples), 20000) FROM pg_class WHERE oid IN ('a.sale0'::regclass, 'a.sale1'::regclass);
SELECT t.equal(n_distinct, 100) FROM pg_stats WHERE schemaname = 'a' AND tablename = 'sale' AND attname = 'day';

CREATE FUNCTION t.sent(query text, rows bigint, pattern text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM t.equal(t.same(query), rows, query);
    PERFORM t.assert(t.explain(query) ~ pattern, format(E'want %s in\n%s', pattern, t.explain(query)));
END $$;

SELECT t.sent('SELECT * FROM sale WHERE day = 77', 200, 'Async Foreign Scan.*Remote SQL: [^\n]*WHERE'),
       t.sent('SELECT customer, sum(amount), count(DISTINCT note) FROM sale GROUP BY customer', 300, 'Remote SQL: [^\n]*GROUP BY'),
       t.sent('SELECT customer, max(region), avg(amount) FROM sale JOIN customer c ON c.id = customer GROUP BY customer', 250,
              'Remote SQL: [^\n]*INNER JOIN[^\n]*GROUP BY'),
       t.sent('SELECT s.id, region FROM sale s LEFT JOIN customer c ON c.id = customer WHERE day < 3', 600, 'Remote SQL: [^\n]*LEFT JOIN'),
       t.equal(t.same('SELECT day, sum(amount) FROM sale GROUP BY day'), 100),
       t.equal(t.same_order('SELECT id, amount FROM sale ORDER BY amount DESC, id LIMIT 7'), 7);
SELECT t.assert(t.explain('SELECT id FROM sale0 ORDER BY amount, id LIMIT 3') ~ 'Remote SQL: [^\n]*LIMIT'),
       t.equal(ARRAY(SELECT id FROM a.sale0 ORDER BY amount, id LIMIT 3),
               ARRAY(SELECT id FROM h.sale WHERE satisfies_hash_partition('a.sale'::regclass, 2, 0, customer) ORDER BY amount, id LIMIT 3));

-- Cursors with parameters, that are opened again for each row, and several at once on one connection.
SELECT t.equal(t.same('SELECT n, (SELECT sum(amount) FROM sale WHERE day = n) FROM generate_series(1, 5) n'), 5),
       t.equal(t.same('SELECT count(*) FROM sale a JOIN sale b ON a.id = b.id + 1 AND a.note < b.note'), 1);

-- The coordinator's own Aisle tables, beside foreign partitions and among them.
SELECT t.twin('holiday', 'day int'), t.both('INSERT INTO holiday VALUES (3), (4)');
CREATE VIEW h.mixed AS SELECT * FROM h.customer UNION ALL VALUES (1000, 'here');
CREATE TABLE a.mixed (:customer) USING aisle;
INSERT INTO a.mixed VALUES (1000, 'here');
SELECT format($$CREATE FOREIGN TABLE a.mixed%1$s () INHERITS (a.mixed) SERVER shard%1$s OPTIONS (schema_name 'public', table_name 'customer')$$, shard)
FROM generate_series(0, 1) shard \gexec
SELECT t.equal(t.same('SELECT day, count(*) FROM sale JOIN holiday USING (day) GROUP BY day', engine), 2),
       t.equal(t.same('SELECT region, count(*) FROM mixed GROUP BY region', engine), 11)
FROM unnest('{on, required}'::text[]) engine;

-- Changes that are sent whole.
SELECT t.assert(t.explain('UPDATE sale SET amount = 0 WHERE day = 9') ~ 'Remote SQL: UPDATE[^\n]*day = 9'),
       t.equal(t.both('UPDATE sale SET amount = amount * 2 WHERE day = 9'), 200),
       t.equal(t.both('DELETE FROM sale WHERE day = 11'), 200),
       t.equal(t.both($$INSERT INTO customer VALUES (7, 'again'), (400, 'new') ON CONFLICT DO NOTHING$$), 1),
       t.equal(t.same('SELECT id FROM sale WHERE day = 12 FOR UPDATE'), 200),
       t.fails($$INSERT INTO a.customer VALUES (7, 'again')$$, '23505');

-- A function that shards lack keeps a change from being sent whole.  This one waits for a lock part of the way through.
CREATE FUNCTION t.gate(id int) RETURNS int LANGUAGE plpgsql AS $$
BEGIN
    IF id > 5000 AND current_schema = 'a' THEN
        PERFORM pg_advisory_lock_shared(1), pg_advisory_unlock_shared(1);
    END IF;
    RETURN 1;
END $$;
SELECT t.assert(t.explain('UPDATE sale SET amount = t.gate(id)') ~ 'WHERE ctid = \$1'),
       t.equal(t.both('UPDATE sale SET amount = amount + t.gate(id), note = ''changed'' WHERE day = 13'), 200),
       t.equal(t.both('DELETE FROM sale USING holiday WHERE sale.day = holiday.day'), 400),
       t.equal(t.same('TABLE sale'), 19400);
