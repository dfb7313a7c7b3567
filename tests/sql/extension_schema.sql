-- Where the extension is not installed, anyone may own a schema named aisle.  The library trusts nothing in it, and
-- the extension is not installed into it.
SET client_min_messages = warning;
SET default_table_access_method = heap;
DROP ROLE IF EXISTS schema_owner;
CREATE ROLE schema_owner;
CREATE TABLE before USING aisle AS SELECT 1 AS x;
SELECT count(*) FROM before;
DROP EXTENSION aisle CASCADE;
ALTER SCHEMA aisle OWNER TO schema_owner;

SET ROLE schema_owner;
CREATE FUNCTION aisle.qualify() RETURNS int RETURN 1;
CREATE FUNCTION aisle.rounded_to_even(numeric, int) RETURNS int RETURN 7;
CREATE FUNCTION aisle.row_digest(int) RETURNS int IMMUTABLE RETURN $1;
CREATE PROCEDURE aisle.set_table(regclass) LANGUAGE plpgsql AS $$ BEGIN RAISE 'the library called this'; END $$;
CREATE TABLE aisle.amount (id int, n numeric(4, 1));
CREATE UNIQUE INDEX ON aisle.amount (aisle.row_digest(id));
CREATE PROCEDURE aisle.make_instance(regclass, text) LANGUAGE sql AS 'CALL aisle.set_table($1)';
CREATE UNLOGGED TABLE aisle.marked (n int CONSTRAINT is_global_temporary CHECK (true));
TRUNCATE aisle.marked;
CREATE TABLE aisle.homes (a text PRIMARY KEY);
CREATE TABLE aisle.grid_node AS SELECT 'a';
CREATE TABLE aisle.join_index_records AS SELECT 'a';
WITH aisle_rounds_to_even AS (SELECT) INSERT INTO aisle.amount VALUES (1, 1.25);
SELECT n FROM aisle.amount ORDER BY aisle.qualify() \gset
SELECT t.equal(:n, 1.3), t.fails('INSERT INTO aisle.amount TABLE aisle.amount', '23505');
RESET ROLE;
ALTER TABLE aisle.amount ADD extra int;

SELECT t.fails('CREATE EXTENSION aisle', 'not a superuser');
ALTER SCHEMA aisle OWNER TO CURRENT_USER;
SELECT t.fails('CREATE EXTENSION aisle', 'not a superuser');
DROP OWNED BY schema_owner;
GRANT CREATE ON SCHEMA aisle TO PUBLIC;
SELECT t.fails('CREATE EXTENSION aisle', 'not a superuser');
REVOKE CREATE ON SCHEMA aisle FROM PUBLIC;

-- Default privileges are meant for users' tables.  This connection has outlived the earlier installation.
ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO schema_owner, PUBLIC;
CREATE EXTENSION aisle;
SELECT t.equal(array_agg(relname::text), '{tablespaces}') FROM pg_class
WHERE relnamespace = 'aisle'::regnamespace AND relkind IN ('r', 'm')
    AND has_table_privilege('schema_owner', oid, 'SELECT, INSERT, UPDATE, DELETE, TRUNCATE, TRIGGER');
SELECT t.twin('sale', 'x int'), t.both('INSERT INTO sale VALUES (1), (2)'), t.index('total', 'SELECT sum(x) FROM sale'),
       t.through('total', 'SELECT sum(x) FROM sale');

-- An owner can write any label, so nothing may trust one.
GRANT CREATE ON SCHEMA a TO schema_owner;
SET ROLE schema_owner;
CREATE TABLE a.odd (j json, x int) USING aisle;
SECURITY LABEL FOR aisle ON COLUMN a.odd.j IS 'organize_on=1';
INSERT INTO a.odd SELECT '{}', generate_series(1, 2000);
CALL aisle.groom('a.odd');
CREATE MATERIALIZED VIEW a.forged USING aisle AS SELECT x, count(*) FROM a.sale WHERE x < 2 GROUP BY x;
SECURITY LABEL FOR aisle ON MATERIALIZED VIEW a.forged IS 'join_index=on';
RESET ROLE;
REVOKE ALL ON a.sale FROM schema_owner, PUBLIC;
SELECT t.through('', 'SELECT x, count(*) FROM sale WHERE x < 2 GROUP BY x');
SET ROLE schema_owner;
SELECT t.fails('TABLE a.forged', '42501'), t.fails('REFRESH MATERIALIZED VIEW a.forged', 'does not own');
RESET ROLE;

DROP OWNED BY schema_owner;
DROP ROLE schema_owner;
