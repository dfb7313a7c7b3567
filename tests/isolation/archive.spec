# An archive waits and rechecks as a DELETE does, takes a row's newest version, and is seen whole or not at all.

setup {
    CREATE TABLE sale (id int, month int, n int) USING aisle WITH (organize_on = 'n');
    CREATE TABLE old (LIKE sale) USING aisle;
    CREATE TABLE wider (id bigint, month int, n int) USING aisle;
    INSERT INTO sale SELECT i, 1, 1 FROM generate_series(1, 2000) i;
    INSERT INTO sale SELECT i, 2, 1 FROM generate_series(2001, 4000) i;
}
teardown { DROP TABLE sale, old, wider; }

session a
step a_begin { BEGIN; }
step a_repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM sale; }
step a_archive { CALL aisle.archive('sale', 'month = 1', 'old'); }
step a_cast { CALL aisle.archive('sale', 'month = 1', 'wider'); }
step a_wider { SELECT (SELECT sum(n) FROM sale) AS kept, (SELECT sum(n) FROM wider) AS archived; }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }
step a_count { SELECT (SELECT sum(n) FROM sale) AS kept, (SELECT sum(n) FROM old) AS archived; }

session b
step b_begin { BEGIN; }
step b_repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step b_change {
    UPDATE sale SET n = 101 WHERE id = 1;
    UPDATE sale SET month = 2 WHERE id = 2;
    DELETE FROM sale WHERE id = 3;
    INSERT INTO sale VALUES (0, 1, 10000);
}
step b_update { UPDATE sale SET n = 101 WHERE id = 1; }
step b_archive { CALL aisle.archive('sale', 'month < 3', 'old'); }
step b_groom { CALL aisle.groom('sale'); }
step b_commit { COMMIT; }
step b_rollback { ROLLBACK; }
step b_count { SELECT (SELECT sum(n) FROM sale) AS kept, (SELECT sum(n) FROM old) AS archived; }

permutation b_begin b_change a_archive b_commit a_count
permutation b_begin b_change a_archive b_rollback a_count
permutation a_begin a_archive b_count b_update a_commit b_count
permutation a_begin a_archive b_update a_rollback b_count
permutation a_begin a_archive b_archive a_commit a_count
permutation b_repeatable b_count a_archive b_count b_commit b_count
permutation a_repeatable b_change a_archive a_rollback a_count
permutation a_repeatable b_groom a_archive a_count a_commit b_count

# Rows that need a cast are read again, whether or not others have come to meet the condition.
permutation b_begin b_update a_cast b_commit a_wider
permutation b_begin b_change a_cast b_commit a_wider
