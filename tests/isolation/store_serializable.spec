# Write skew fails under SERIALIZABLE, whether the read or the write comes first, for extents and for the tail.

setup { CREATE TABLE a (id int) USING aisle; CREATE TABLE b (id int) USING aisle; }
teardown { DROP TABLE a, b; }

session one
setup { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step one_reads { SELECT count(*) FROM a; }
step one_writes { INSERT INTO b VALUES (1); }
step one_commits { COMMIT; }

session two
setup { BEGIN ISOLATION LEVEL SERIALIZABLE; SET LOCAL aisle.engine = off; }
step two_reads { SELECT count(*) FROM b; }
step two_writes { INSERT INTO a SELECT generate_series(1, 2000); }
step two_commits { COMMIT; }

permutation one_reads two_reads one_writes two_writes one_commits two_commits
permutation one_writes two_writes one_reads two_reads one_commits two_commits

# One conflict alone is no cycle.
permutation one_reads one_writes two_writes one_commits two_commits
