# Writers never wait for each other, and a reader sees just what its snapshot should, through VACUUM too.
# Each insert step adds 2,000 rows as an extent and one to the tail.

setup { CREATE TABLE r (id int) USING aisle; }
teardown { DROP TABLE r; }

session first
step first_insert { BEGIN; INSERT INTO r SELECT generate_series(1, 2000); INSERT INTO r VALUES (0); }
step first_count { SELECT count(*) FROM r; }
step first_commit { COMMIT; }
step first_rollback { ROLLBACK; }
step first_pauses { INSERT INTO r VALUES (1) RETURNING pg_advisory_xact_lock(1) IS NULL AS paused; }

session second
step second_insert { BEGIN; INSERT INTO r SELECT generate_series(1, 2000); INSERT INTO r VALUES (0); }
step second_commit { COMMIT; }
step vacuum { VACUUM FREEZE r; }
step rewrite { VACUUM FULL r; }
step upsert { INSERT INTO r VALUES (1) ON CONFLICT DO NOTHING; }

session reader
step snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS taken; }
step count { SET aisle.engine = required; SELECT count(*) AS engine FROM r; SET aisle.engine = off; SELECT count(*) AS rows FROM r; }
step done { COMMIT; }
step add_key { CREATE UNIQUE INDEX ON r ((100 / coalesce(id, 0))); }
step lock { BEGIN; SELECT pg_advisory_xact_lock(1) IS NULL AS locked; }

permutation first_insert second_insert first_count count second_commit first_count count first_commit count
permutation first_insert second_insert second_commit vacuum count first_rollback vacuum count
permutation first_insert snapshot first_commit second_insert second_commit vacuum count done count
permutation first_insert first_commit snapshot second_insert second_commit rewrite count done count

# ON CONFLICT computes the key of a row whose statement still runs, and this key fails on a null.
permutation add_key lock first_pauses upsert(first_pauses) done count
