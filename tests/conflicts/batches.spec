# Changes that are large enough for batches, against another writer.  Session "two" runs at the level under test.

setup {
    CALL make_rows();
    DROP TABLE child;
    INSERT INTO r SELECT generate_series(20001, 22000), 1;
    CREATE TABLE s AS SELECT generate_series(21001, 23000) AS id;
    ANALYZE r, s;
}
teardown { DROP TABLE r, s; }

session one
setup { BEGIN ISOLATION LEVEL READ COMMITTED; }
step one_skews { SET TRANSACTION ISOLATION LEVEL SERIALIZABLE; SELECT v FROM r WHERE id = 21500; UPDATE r SET v = 5 WHERE id = 1; }
step one_updates { UPDATE r SET v = v + 1 WHERE id = 21500; }
step one_updates_all { UPDATE r SET v = v + 1; }
step one_deletes { DELETE FROM r WHERE id = 21500; }
step one_shares_key { SELECT FROM r WHERE id = 21500 FOR KEY SHARE; }
step one_inserts { INSERT INTO r VALUES (22500, 3); }
step one_commits { COMMIT; }
step one_aborts { ROLLBACK; }

session two
step two_begins { BEGIN; SELECT v FROM r WHERE id = 1; }
step two_updates_one { UPDATE r SET v = v + 10 WHERE id = 21500 RETURNING v; }
step two_updates { UPDATE r SET v = v + 10 FROM s WHERE s.id = r.id; }
step two_deletes { DELETE FROM r USING s WHERE s.id = r.id AND v = 1; }
step two_merges { MERGE INTO r USING s ON s.id = r.id WHEN MATCHED THEN UPDATE SET v = v + 10 WHEN NOT MATCHED THEN INSERT VALUES (s.id, 7); }
step two_upserts { INSERT INTO r SELECT id, 7 FROM s ON CONFLICT (id) DO UPDATE SET v = r.v + 10 WHERE r.id <> 21500; }
step two_inserts_if_new { INSERT INTO r SELECT id, 7 FROM s ON CONFLICT DO NOTHING; }
step two_commits { COMMIT; SELECT count(*), sum(v) FROM r; }

permutation two_begins one_updates two_updates one_commits two_commits
permutation two_begins one_updates two_deletes one_commits two_commits
permutation two_begins one_updates two_deletes one_aborts two_commits
permutation two_begins one_deletes two_merges one_commits two_commits
permutation two_begins one_inserts two_merges one_commits two_commits
permutation two_begins one_inserts two_upserts one_commits two_commits
permutation two_begins one_deletes two_inserts_if_new one_commits two_commits
permutation two_begins one_updates_all two_updates_one one_commits two_commits
permutation two_begins one_shares_key two_updates two_commits one_commits
permutation two_begins two_upserts one_updates two_commits one_commits
permutation two_begins one_commits two_inserts_if_new two_merges two_deletes two_commits
permutation two_begins one_skews one_commits two_updates two_commits
