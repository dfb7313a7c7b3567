# Grooming changes nothing that a snapshot sees, waits for no reader or writer, and loses no write.

setup {
    CREATE TABLE item (i int, v int) USING aisle WITH (organize_on = 'v');
    INSERT INTO item SELECT i, -i FROM generate_series(1, 2000) i;
    INSERT INTO item SELECT i, -i FROM generate_series(2001, 2100) i;
}
teardown { DROP TABLE item; }

session a
step a_begin { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step a_count { SELECT count(*), sum(v) FROM item; }
step a_open { DECLARE later CURSOR FOR SELECT sum(i) FROM item; }
step a_fetch { FETCH later; }
step a_update { UPDATE item SET v = v + 1000 WHERE i IN (5, 2005); }
step a_commit { COMMIT; }

session b
step b_delete { DELETE FROM item WHERE i % 10 = 0; }
step b_groom { CALL aisle.groom('item'); }
step b_vacuum { VACUUM item; }
step b_load { INSERT INTO item SELECT 0, 0 FROM generate_series(1, 3000); }
step b_layout { SELECT rows, tail_rows, percent_organized FROM aisle.tables WHERE table_name = 'item'::regclass; }

permutation a_begin a_count a_open b_delete b_groom b_vacuum b_load b_groom a_count a_fetch a_commit a_count b_layout
permutation a_begin a_count b_groom a_update a_count a_commit a_count
permutation a_begin a_update b_groom a_count a_commit b_groom a_count b_layout
