-- Aisle leaves alone the tables that Citus's catalog lists.  Only that catalog is imitated here, so PostgreSQL itself
-- does what Citus would.

SELECT t.twin('shell', 'k int'), t.twin('own', 'k int');
SELECT t.both('INSERT INTO shell SELECT generate_series(1, 10); INSERT INTO own TABLE shell');
SELECT t.index('earlier', 'SELECT k, count(*) FROM shell GROUP BY k');
SET allow_system_table_mods = on;
CREATE TABLE pg_catalog.pg_dist_partition (logicalrelid regclass) USING heap;
CREATE UNIQUE INDEX pg_dist_partition_logical_relid_index ON pg_catalog.pg_dist_partition (logicalrelid);
INSERT INTO pg_dist_partition VALUES ('a.shell'), ('h.own');

SELECT t.assert(t.explain(query) !~ 'Aisle', query) FROM unnest(ARRAY[
    'SELECT count(*) FROM shell', 'SELECT count(*) FROM own WHERE k IN (TABLE shell)', 'TABLE earlier',
    'SELECT count(*) FROM own JOIN h.own other USING (k)', 'INSERT INTO shell SELECT k FROM own GROUP BY k',
    'DELETE FROM shell USING own', 'WITH s AS (TABLE shell) TABLE s UNION TABLE own']) query;
SELECT t.assert(t.explain('SELECT count(*) FROM own') ~ 'Aisle');

COPY a.own FROM PROGRAM 'seq 3';
COPY a.shell FROM PROGRAM 'seq 3';
SELECT t.equal(table_name::regclass, 'a.own') FROM aisle.last_copy;

SELECT t.fails($$SELECT t.index('later', 'TABLE shell')$$, 'Citus'), t.fails($$CALL aisle.groom('a.shell')$$, 'Citus');
