-- Gives each new table in schema a some placement, so that a test written for one server runs on the grid.
-- It needs a group "some".  The choice depends only on SEED and on how many tables came before.

\set seed `echo "${SEED:-1}"`
CREATE SEQUENCE t.choice START :seed INCREMENT 1000;
GRANT USAGE ON SEQUENCE t.choice TO PUBLIC;
CREATE FUNCTION t.choose(VARIADIC choices text[]) RETURNS text LANGUAGE sql
RETURN choices[1 + abs(hashint8(nextval('t.choice'))) % cardinality(choices)];

CREATE PROCEDURE t.place(relation regclass) LANGUAGE plpgsql AS $$
DECLARE
    columns text[] := ARRAY(
        SELECT quote_ident(attname) FROM pg_attribute WHERE attrelid = relation AND attnum > 0 AND attgenerated = ''
           AND atttypid = ANY ('{int2, int4, int8, numeric, text, varchar, bpchar, date, float8}'::regtype[]) ORDER BY attnum);
    first_is_integer boolean := (SELECT atttypid = 'int'::regtype FROM pg_attribute WHERE attrelid = relation AND attnum = 1);
    way text := t.choose('first', 'first', 'any', 'any', 'two', 'random', 'replicated', 'criteria', 'controller');
    nodes text[] := ARRAY(SELECT node FROM aisle.nodes ORDER BY node);
BEGIN
    IF way = 'criteria' AND first_is_integer AND cardinality(nodes) > 2 THEN
        CALL aisle.partition_by(relation, nodes[1], format('%s < 1 OR %1$s IS NULL', columns[1]),
                                nodes[2], format('%s IN (1, 2)', columns[1]), nodes[3], format('%s > 2', columns[1]));
    ELSIF way <> 'controller' THEN
        EXECUTE format('ALTER TABLE %s SET (distribute_on = %L, node_group = %L)', relation,
            CASE WHEN way = 'replicated' THEN way
                 WHEN way = 'random' OR columns = '{}' THEN 'random'
                 WHEN way = 'any' THEN t.choose(VARIADIC columns)
                 WHEN way = 'two' THEN array_to_string(columns[1:2], ', ')
                 ELSE columns[1] END,
            t.choose('all', 'all', 'all', 'some'));
    END IF;
END $$;

CREATE FUNCTION t.place_new_tables() RETURNS event_trigger LANGUAGE plpgsql AS $$
DECLARE
    relation regclass;
BEGIN
    FOR relation IN SELECT c.oid FROM pg_event_trigger_ddl_commands() JOIN pg_class c ON c.oid = objid
                    WHERE command_tag = 'CREATE TABLE' AND schema_name = 'a' AND relkind = 'r' AND relpersistence = 'p'
                      AND relam = (SELECT oid FROM pg_am WHERE amname = 'aisle') LOOP
        CALL t.place(relation);
    END LOOP;
END $$;
CREATE EVENT TRIGGER place_new_tables ON ddl_command_end WHEN TAG IN ('CREATE TABLE') EXECUTE FUNCTION t.place_new_tables();
