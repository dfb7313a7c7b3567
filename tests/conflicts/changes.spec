# Two writers of one row.  Session "two" runs at the isolation level under test.

setup { CALL make_rows(); }
teardown { DROP TABLE child, r; }

session one
setup { BEGIN; }
step one_updates { UPDATE r SET v = v + 1 WHERE id + 0 = 1; }
step one_deletes { DELETE FROM r WHERE id = 1; }
step one_deletes_all { DELETE FROM r; }
step one_inserts { INSERT INTO r SELECT generate_series(9000, 11000), 1; }
step one_saves { SAVEPOINT here; }
step one_undoes { ROLLBACK TO here; }
step one_commits { COMMIT; }
step one_aborts { ROLLBACK; }

session two
step two_begins { BEGIN; SELECT v FROM r WHERE id = 1; }
step two_updates { UPDATE r SET v = v + 10 WHERE id + 0 = 1 RETURNING v; }
step two_deletes_if_unchanged { DELETE FROM r WHERE id + 0 = 1 AND v = 1 RETURNING v; }
step two_deletes_all { DELETE FROM r WHERE v = 1; }
step two_merges { MERGE INTO r USING (VALUES (1)) s (i) ON id = i WHEN MATCHED THEN UPDATE SET v = v + 10 WHEN NOT MATCHED THEN INSERT VALUES (1, 7); }
step two_updates_by_join { UPDATE r SET v = v + 10 FROM (VALUES (1), (50)) s (i) WHERE v = i; }
step two_upserts { INSERT INTO r VALUES (1, 7) ON CONFLICT (id) DO UPDATE SET v = r.v + 10 RETURNING v; }
step two_inserts { INSERT INTO r VALUES (9000, 7); }
step two_inserts_if_new { INSERT INTO r VALUES (1, 7), (9000, 7) ON CONFLICT DO NOTHING RETURNING id; }
step two_reads { SELECT count(*), sum(v) FROM r; SELECT v FROM r WHERE id = 1; }
step two_commits { COMMIT; SELECT count(*), sum(v) FROM r; }

permutation two_begins one_updates two_updates one_commits two_reads two_commits
permutation two_begins one_updates two_updates one_aborts two_reads two_commits
permutation two_begins one_updates one_updates one_commits two_updates two_reads two_commits
permutation two_begins one_updates two_deletes_if_unchanged one_commits two_commits
permutation two_begins one_updates two_deletes_all one_commits two_reads two_commits
permutation two_begins one_deletes two_updates one_commits two_reads two_commits
permutation two_begins one_deletes_all two_updates one_commits two_reads two_commits
permutation two_begins one_saves one_deletes two_updates one_undoes one_commits two_commits
permutation two_begins one_updates two_updates_by_join one_commits two_commits
permutation two_begins one_updates two_merges one_commits two_commits
permutation two_begins one_deletes two_merges one_commits two_commits
permutation two_begins one_updates two_upserts one_commits two_commits
permutation two_begins one_deletes two_upserts one_commits two_commits
permutation two_begins one_commits two_upserts two_reads two_updates two_reads two_commits
permutation two_begins one_commits two_inserts_if_new two_deletes_all two_reads two_commits
permutation two_begins one_inserts two_inserts one_commits two_commits
permutation two_begins one_inserts two_inserts_if_new one_aborts two_commits
