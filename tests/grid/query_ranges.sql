-- Distinct counts add up in just those snapshots in which the nodes' ranges of the column are disjoint.

SELECT t.twin('visit', 'region int, guest int, day date, kind int'), t.placed('kinds', 'kind int, name text', 'distribute_on = kind');
CALL aisle.partition_by('a.visit', 'node1', 'region = 2', 'node2', 'region = 0', 'node3', 'region = 1', 'node4', 'region > 2');
SELECT t.both($$INSERT INTO visit SELECT i % 3, nullif(i % 3 * 1000000 + hashint4(i % 9000) % 400000, 0), date '2030-01-01' + i % 50, i % 7
                FROM generate_series(1, 30000) i;
                INSERT INTO visit VALUES (3, NULL, NULL, 1);
                INSERT INTO kinds SELECT i, 'kind ' || i % 2 FROM generate_series(0, 6) i$$);

CREATE FUNCTION t.ranged(query text, rows bigint, ranges text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM t.equal(t.same(query), rows, query);
    PERFORM t.equal(substring(t.plan(query, 'ANALYZE') FROM 'Ranges: (\w+)'), ranges, query);
END $$;
CREATE FUNCTION t.guests(ranges text) RETURNS void LANGUAGE sql BEGIN ATOMIC
    SELECT t.ranged('SELECT kind, count(DISTINCT guest), count(*), avg(guest), max(day) FROM visit GROUP BY kind', 7, ranges),
           t.ranged('SELECT name, count(DISTINCT guest) FROM visit JOIN kinds USING (kind) GROUP BY name', 2, ranges),
           t.ranged('SELECT count(DISTINCT guest) FROM visit WHERE kind > 9', 1, ranges),
           t.ranged('SELECT count(DISTINCT guest) FROM visit', 1, ranges);
END;

SELECT t.guests('disjoint');
SELECT t.moved() AS counts \gset
SELECT t.ranged('SELECT count(DISTINCT day) FROM visit', 1, 'overlapping'),
       t.ranged('SELECT count(DISTINCT guest), count(DISTINCT day) FROM visit', 1, NULL);
PREPARE guests (bigint) AS SELECT t.equal(count(DISTINCT guest), $1) FROM a.visit;
SET plan_cache_mode = force_generic_plan;
SELECT count(DISTINCT guest) AS guests FROM h.visit \gset
EXECUTE guests(:guests);

-- Two ranges touch, in the transaction's own rows.  A cursor that came before does not see those.
BEGIN;
DECLARE earlier CURSOR FOR SELECT t.equal(count(DISTINCT guest), :guests) FROM a.visit;
SELECT t.both('INSERT INTO visit SELECT 3, max(guest), NULL, 0 FROM visit');
SELECT t.guests('overlapping');
SELECT t.assert(t.moved() > :counts + 15000);
EXECUTE guests(:guests);
SELECT t.ranged('SELECT count(DISTINCT guest) FROM visit WHERE region <= 2', 1, 'disjoint'),
       t.pruned('SELECT count(DISTINCT guest) FROM visit WHERE region < 2', 1, 2);
SELECT t.both('DELETE FROM visit WHERE region = 3');
SELECT t.guests('disjoint');
FETCH earlier;
COMMIT;

-- A snapshot still sees an overlap that has since been deleted.
SELECT t.both('INSERT INTO visit SELECT 3, guest, NULL, 0 FROM visit WHERE region = 0');
BEGIN;
DECLARE earlier CURSOR FOR SELECT t.equal(count(DISTINCT guest), :guests) FROM a.visit;
SELECT t.both('DELETE FROM visit WHERE region = 3');
FETCH earlier;
COMMIT;
