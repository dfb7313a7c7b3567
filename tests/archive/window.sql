-- The node that held the oldest month takes the newest, and no row moves.

CREATE TABLE visit (month int, n int);
CALL aisle.partition_by('visit', 'node1', 'month = 1', 'node2', 'month = 2', 'node3', 'month = 3');
CREATE TABLE past (LIKE visit) WITH (distribute_on = random);
INSERT INTO visit SELECT 1 + i % 3, 1 FROM generate_series(1, 3600) i;
CREATE MATERIALIZED VIEW by_month USING aisle WITH (join_index) AS SELECT month, count(*) FROM visit GROUP BY 1;
CREATE MATERIALIZED VIEW early USING aisle WITH (join_index) AS SELECT n, count(*) FROM visit WHERE month < 3 GROUP BY 1;
SELECT t.fails('INSERT INTO visit VALUES (4, 1)', 'fits no node');
SELECT array_agg(ctid ORDER BY ctid) AS places FROM visit WHERE month = 2 \gset

-- In one transaction, so that no fold comes between.
BEGIN;
CALL aisle.archive('visit', 'month = 1', 'past');
CALL aisle.partition_by('visit', 'node1', 'month = 4', 'node2', 'month = 2', 'node3', 'month = 3');
INSERT INTO visit SELECT 4, 1 FROM generate_series(1, 1500);
SELECT t.equal((SELECT count FROM early), 1200), t.equal((SELECT count(*) FROM by_month WHERE month = 1), 0);
COMMIT;
CALL aisle.fold();
SELECT t.equal((SELECT count FROM early), 1200), t.equal(array_agg(month ORDER BY month), '{2, 3, 4}') FROM by_month;
SELECT t.equal(count(*), 0) FROM unnest('{visit, past, by_month, early}'::regclass[]) AS name, aisle.check_table(name);
SELECT t.equal(array_agg(rows ORDER BY table_name::text, node), '{1200, 0, 0, 1500, 1200, 1200}')
FROM aisle.skew WHERE table_name IN ('past'::regclass, 'visit');
SELECT t.equal(array_agg(ctid ORDER BY ctid), :'places') FROM visit WHERE month = 2;
SELECT t.fails('INSERT INTO visit VALUES (1, 1)', 'fits no node');
DROP TABLE visit, past CASCADE;
