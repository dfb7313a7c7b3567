-- Helpers for the tests of queries on the grid.

-- Twins, of which the Aisle one has these options.
CREATE FUNCTION t.placed(name text, columns text, options text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE TABLE h.%I (%s) USING heap', name, columns);
    EXECUTE format('CREATE TABLE a.%I (%s) USING aisle WITH (%s)', name, columns, options);
END $$;

CREATE FUNCTION t.plan(query text, options text DEFAULT 'COSTS OFF') RETURNS text LANGUAGE plpgsql
SET search_path = a, public AS $$
DECLARE
    line text;
    plan text := '';
BEGIN
    FOR line IN EXECUTE format('EXPLAIN (%s) %s', options, query) LOOP
        plan := plan || line || E'\n';
    END LOOP;
    RETURN plan;
END $$;

-- The twins must agree on so many rows, and the plan must match the pattern.
CREATE FUNCTION t.planned(query text, rows bigint, pattern text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM t.equal(t.same(query), rows, query);
    PERFORM t.assert(t.plan(query) ~ pattern, format(E'want %s in\n%s', pattern, t.plan(query)));
END $$;

-- The twins must agree on so many rows, from so many nodes.
CREATE FUNCTION t.pruned(query text, rows bigint, nodes int) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM t.equal(t.same(query), rows, query);
    PERFORM t.equal(nodes_used, nodes, 'nodes used by ' || query) FROM aisle.last_query;
END $$;

CREATE FUNCTION t.moved() RETURNS bigint LANGUAGE sql RETURN (SELECT bytes_moved FROM aisle.last_query);
