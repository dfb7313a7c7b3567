-- Assertions for join indexes, on the twins of twin.sql.  An index is made on the Aisle side alone.

CREATE FUNCTION t.index(name text, query text, options text DEFAULT '') RETURNS void LANGUAGE plpgsql
SET search_path = a, public AS $$
BEGIN
    EXECUTE format('CREATE MATERIALIZED VIEW %I USING aisle WITH (join_index%s) AS %s', name, options, query);
END $$;

-- As t.same, and the answer must come from just these indexes, which are separated by commas.
CREATE FUNCTION t.through(indexes text, query text, engine text DEFAULT 'required') RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    count bigint := t.same(query, engine);
BEGIN
    PERFORM t.equal((SELECT coalesce(string_agg(name, ',' ORDER BY name), '')
                     FROM aisle.last_query, unnest(join_indexes) AS name), indexes, 'indexes for ' || query);
    RETURN count;
END $$;

-- The same while the changes are pending, and again after they are folded.
CREATE FUNCTION t.through_fold(indexes text, query text) RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    PERFORM t.through(indexes, query);
    CALL aisle.fold();
    PERFORM t.equal((SELECT sum(pending_changes) FROM aisle.join_indexes), 0, 'changes left by a fold');
    RETURN t.through(indexes, query);
END $$;

CREATE FUNCTION t.explain(query text) RETURNS text LANGUAGE plpgsql SET search_path = a, public AS $$
DECLARE
    line text;
    plan text := '';
BEGIN
    FOR line IN EXECUTE 'EXPLAIN (VERBOSE) ' || query LOOP
        plan := plan || line || E'\n';
    END LOOP;
    RETURN plan;
END $$;

-- The query gets the right answer from its tables, and EXPLAIN gives a reason like this one.
CREATE FUNCTION t.passed_over(reason text, query text) RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    PERFORM t.assert(t.explain(query) LIKE '%Join Index Not Used: %' || reason || '%', t.explain(query));
    RETURN t.through('', query);
END $$;

CREATE FUNCTION t.indexes_are_sound() RETURNS void LANGUAGE sql AS $$
    SELECT t.equal((SELECT string_agg(subject || ': ' || problem, E'\n') FROM aisle.check() WHERE subject <> 'settings'), NULL)
$$;
