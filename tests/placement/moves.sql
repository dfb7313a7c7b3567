-- Rows that the same statement wrote, and rows that change node under a cursor.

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
