-- The extension's script is the files of src/extension/sql, joined in name order.
\echo Use "CREATE EXTENSION aisle" to load this file. \quit

-- PostgreSQL uses a schema of this name if there is one.  Whoever can put objects in it could have this script, or the
-- library, take them for the extension's own.  Until that is ruled out, no name is looked up there.
SET LOCAL search_path = pg_catalog, pg_temp;
DO $$
DECLARE
    outsider name := (
        SELECT min(coalesce(rolname, 'PUBLIC')) FROM pg_namespace AS own, LATERAL (
            SELECT nspowner
            UNION SELECT grantee FROM aclexplode(nspacl) WHERE privilege_type = 'CREATE'
            UNION SELECT owned.refobjid FROM pg_depend AS inside JOIN pg_shdepend AS owned USING (classid, objid)
                  WHERE inside.refclassid = 'pg_namespace'::regclass AND inside.refobjid = own.oid AND owned.deptype = 'o'
                      AND dbid = (SELECT oid FROM pg_database WHERE datname = current_database())
        ) AS holder (id) LEFT JOIN pg_roles ON pg_roles.oid = id
        WHERE nspname = 'aisle' AND rolsuper IS NOT TRUE);
BEGIN
    IF outsider IS NOT NULL THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('schema "aisle" is open to %s, which is not a superuser', outsider),
            DETAIL = 'That role owns the schema or an object in it, or may create objects there.',
            HINT = 'Rename or drop the schema.';
    END IF;
END $$;
SET LOCAL search_path = aisle, pg_temp;

GRANT USAGE ON SCHEMA aisle TO PUBLIC;
