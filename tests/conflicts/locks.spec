# Row locks and foreign keys.  Session "two" runs at the isolation level under test.

setup { CALL make_rows(); }
teardown { DROP TABLE child, r; }

session one
setup { BEGIN; }
step one_shares_key { SELECT v FROM r WHERE id = 1 FOR KEY SHARE; }
step one_shares { SELECT v FROM r WHERE id = 1 FOR SHARE; }
step one_locks { SELECT v FROM r WHERE id = 1 FOR UPDATE; }
step one_updates { UPDATE r SET v = v + 1 WHERE id = 1; }
step one_deletes { DELETE FROM r WHERE id = 1; }
step one_adds_child { INSERT INTO child VALUES (1); }
step one_commits { COMMIT; }

session two
step two_begins { BEGIN; SELECT v FROM r WHERE id = 1; }
step two_shares_key { SELECT v FROM r WHERE id = 1 FOR KEY SHARE; }
step two_shares { SELECT v FROM r WHERE id + 0 = 1 FOR SHARE; }
step two_locks_but_key { SELECT v FROM r WHERE id + 0 = 1 FOR NO KEY UPDATE; }
step two_will_not_wait { SELECT v FROM r WHERE id = 1 FOR UPDATE NOWAIT; }
step two_skips { SELECT id FROM r WHERE id < 4 ORDER BY id LIMIT 2 FOR UPDATE SKIP LOCKED; }
step two_updates { UPDATE r SET v = v + 10 WHERE id = 1; }
step two_changes_key { UPDATE r SET id = -1 WHERE id = 1; }
step two_deletes { DELETE FROM r WHERE id = 1; }
step two_deletes_all { DELETE FROM r; }
step two_adds_child { INSERT INTO child VALUES (1); }
step two_commits { COMMIT; }
step two_counts { SELECT count(*), sum(v), (SELECT count(*) AS children FROM child) FROM r; }

session three
step three_deletes { DELETE FROM r WHERE id = 1 RETURNING v; }

permutation two_begins one_shares_key two_updates two_changes_key one_commits two_commits two_counts
permutation two_begins one_shares_key two_updates two_commits three_deletes one_commits two_counts
permutation two_begins one_updates two_shares_key one_commits three_deletes two_commits two_counts
permutation two_begins one_shares two_shares two_locks_but_key one_commits two_commits two_counts
permutation two_begins one_updates two_locks_but_key one_commits two_commits two_counts
permutation two_begins one_shares_key two_will_not_wait one_commits two_commits two_counts
permutation two_begins one_commits two_will_not_wait three_deletes two_commits two_counts
permutation two_begins one_locks two_skips two_shares_key one_commits two_commits two_counts
permutation two_begins one_locks two_deletes_all one_commits two_commits two_counts
permutation two_begins one_adds_child two_deletes one_commits two_commits two_counts
permutation one_adds_child one_commits two_begins two_deletes two_commits two_counts
permutation two_begins one_deletes two_adds_child one_commits two_commits two_counts
