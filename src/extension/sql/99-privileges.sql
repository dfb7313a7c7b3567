
-- ALTER DEFAULT PRIVILEGES is meant for users' tables.  The library trusts what it reads in its own.
DO $$
DECLARE
    command text;
BEGIN
    FOR command IN
        SELECT DISTINCT format('REVOKE ALL ON %s FROM %s', class.oid::regclass, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
        FROM pg_class AS class JOIN pg_depend ON classid = 'pg_class'::regclass AND objid = class.oid AND deptype = 'e', aclexplode(relacl)
        WHERE relnamespace = 'aisle'::regnamespace AND relkind IN ('r', 'm') AND relname <> 'tablespaces' AND grantee <> relowner
    LOOP
        EXECUTE command;
    END LOOP;
END $$;
