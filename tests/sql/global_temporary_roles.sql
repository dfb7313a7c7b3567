-- A session's instance of a global temporary table belongs to the table's owner, so the session's role gains nothing by it.
SET client_min_messages = warning;
DROP ROLE IF EXISTS temporary_owner, temporary_user;
CREATE ROLE temporary_owner;
CREATE ROLE temporary_user;
GRANT CREATE ON SCHEMA a TO temporary_owner;

SET ROLE temporary_owner;
CREATE UNLOGGED TABLE a.work (n int) USING aisle;
CALL aisle.make_global_temporary('a.work', false);
GRANT INSERT, TRUNCATE ON a.work TO temporary_user;
CREATE FUNCTION a.add_up(n int) RETURNS bigint LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    INSERT INTO a.work VALUES (n);
    RETURN (SELECT sum(work.n) FROM a.work);
END $$;
SELECT 'pg_temp.global_temporary_' || 'a.work'::regclass::oid AS instance \gset

SET ROLE temporary_user;
INSERT INTO a.work VALUES (1);
COPY a.work FROM STDIN;
2
\.
SELECT t.equal(a.add_up(4), 7), t.fails('TABLE a.work', '42501'), t.fails('TABLE ' || :'instance', '42501'),
       t.fails(format('ALTER TABLE %s ADD CHECK (n > 0)', :'instance'), '42501');
TRUNCATE a.work;
SELECT t.equal(a.add_up(5), 5);

-- Its triggers would run as the function's owner.
DISCARD TEMP;
CREATE TABLE :instance (n int);
SELECT t.fails('SELECT a.add_up(1)', 'another owner');
RESET ROLE;

DROP OWNED BY temporary_owner, temporary_user;
DROP ROLE temporary_owner, temporary_user;
