-- Rows that the same statement wrote, rows that change node under a cursor, and equal keys on two nodes.

SELECT placed('parent', 'id int PRIMARY KEY, k int', 'distribute_on = k'),
       placed('child', 'id int PRIMARY KEY, parent int REFERENCES parent, n int', $$follows = 'a.parent'$$),
       placed('other', 'parent int REFERENCES parent', 'distribute_on = random');
SELECT t.both($$WITH p AS (INSERT INTO parent SELECT i, i FROM generate_series(1, 12) i RETURNING id),
                     c AS (INSERT INTO child SELECT id, id, 0 FROM p RETURNING parent)
                INSERT INTO other TABLE c$$),
       t.both('WITH p AS (UPDATE parent SET k = k + 1 RETURNING id) INSERT INTO child SELECT -id, id, 0 FROM p'),
       agree('parent', 'child', 'other');

CREATE FUNCTION move_under_cursors() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    parents CURSOR FOR SELECT id FROM parent FOR UPDATE;
    children CURSOR FOR SELECT parent FROM child FOR UPDATE;
BEGIN
    FOR each IN parents LOOP
        FOR step IN 1..4 LOOP
            UPDATE parent SET k = k + step WHERE CURRENT OF parents;
        END LOOP;
    END LOOP;
    FOR each IN children LOOP
        UPDATE child SET n = n + 1 WHERE CURRENT OF children;
        UPDATE parent SET k = k + 1 WHERE id = each.parent;
        UPDATE child SET n = n + 1 WHERE CURRENT OF children;
    END LOOP;
END $$;
SELECT t.both('SELECT move_under_cursors()'), agree('parent', 'child'), drop_twins('parent, child, other');

-- Criteria can part values that are equal, so a key on their columns may still span nodes.
CREATE TABLE price (amount numeric PRIMARY KEY);
CALL aisle.partition_by('price', 'node1', 'scale(amount) = 0', 'node2', 'scale(amount) > 0');
INSERT INTO price VALUES (1);
SELECT t.fails('INSERT INTO price VALUES (1.0)', 'duplicate key'),
       t.fails('ALTER SERVER node1 RENAME TO first', 'is a node');
DROP TABLE price;
