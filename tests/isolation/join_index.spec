# Join indexes beside open transactions.  No step waits, and each answer is that of the tables in the same snapshot.

setup
{
    CREATE TABLE a.t (k int) USING aisle;
    CREATE TABLE a.u (k int) USING aisle;
    INSERT INTO a.t VALUES (1);
    INSERT INTO a.u VALUES (1);
    CREATE FUNCTION pairs(OUT count bigint, OUT through text[]) LANGUAGE plpgsql AS $$ BEGIN
        count := (SELECT count(*) FROM a.t JOIN a.u USING (k));
        through := (SELECT join_indexes FROM aisle.last_query);
    END $$;
}

teardown { DROP TABLE a.t, a.u CASCADE; DROP FUNCTION pairs; }

session a
setup { SET client_min_messages = warning; }
step a_begin { BEGIN; }
step a_repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step a_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step a_begun { SELECT 1; }
step a_insert { INSERT INTO a.t VALUES (7); }
step a_again { INSERT INTO a.t VALUES (1); }
step a_create { CREATE MATERIALIZED VIEW a.j USING aisle WITH (join_index) AS SELECT k, count(*) FROM a.t JOIN a.u USING (k) GROUP BY k; }
step a_count { SELECT count(*) FROM a.t; }
step a_fold { CALL aisle.fold(); }
step a_read { SELECT * FROM pairs(); }
step a_commit { COMMIT; }

session b
step b_begin { BEGIN; }
step b_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step b_insert { INSERT INTO a.u VALUES (7); }
step b_delete { DELETE FROM a.u; }
step b_lock { REFRESH MATERIALIZED VIEW a.j WITH NO DATA; }
step b_refresh { REFRESH MATERIALIZED VIEW a.j; }
step b_reindex { REINDEX INDEX a.u_key; }
step b_read { SELECT * FROM pairs(); }
step b_commit { COMMIT; }

session upkeep
step create { CREATE MATERIALIZED VIEW a.j USING aisle WITH (join_index) AS SELECT k, count(*) FROM a.t JOIN a.u USING (k) GROUP BY k; }
step create_left
{
    CREATE UNIQUE INDEX u_key ON a.u (k);
    CREATE MATERIALIZED VIEW a.j USING aisle WITH (join_index) AS SELECT k, count(*) FROM a.t LEFT JOIN a.u USING (k) GROUP BY k;
}
step fold { CALL aisle.fold(); }
step groom { CALL aisle.groom('a.u'); }
step vacuum { VACUUM FREEZE a.t, a.u, a.j; }
step read { SELECT * FROM pairs(); }

# J1: a write that is open while the index is made, and two that only together make a pair.
permutation a_begin a_again create read a_read a_commit read fold read
permutation create a_begin b_begin a_insert b_insert fold a_read a_commit fold b_commit read fold read

# Writers do not wait for a build that has yet to commit.
permutation a_begin a_again a_create b_insert a_insert a_commit read

# An old snapshot keeps its rows, its record and the facts between them; one older than the index does without it.
permutation create a_again a_repeatable a_read b_delete fold groom fold vacuum a_read a_commit read
permutation a_repeatable a_read create a_read a_commit

# A fold in a transaction whose snapshot is behind.
permutation create a_repeatable a_read b_delete a_fold a_read a_commit read

# A reader does not wait for the index's lock.
permutation create b_begin b_lock read b_commit

# Nor for that of a key, on a table that only the index reads.
permutation create_left b_begin b_reindex a_count b_commit

# An old snapshot outlasts emptying the index, and filling it again.
permutation create a_repeatable a_begun b_lock b_refresh a_read a_commit

# Reading the index counts as reading its tables.
permutation create a_serializable b_serializable a_read b_read a_insert b_insert a_commit b_commit
