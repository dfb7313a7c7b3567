-- Archives between tables that are placed in every way.

RESET test.options;
CALL aisle.create_group('pair', '{node1, node2}');

CREATE PROCEDURE place(name text, how text) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM t.twin(name, 'id int, month int, amount numeric(10, 2), note text');
    EXECUTE format(CASE how WHEN 'controller' THEN 'SELECT'
                            WHEN 'months' THEN $call$CALL aisle.partition_by('a.%I', 'node3', 'month = 1', 'node1', 'month > 1')$call$
                            WHEN 'other months' THEN $call$CALL aisle.partition_by('a.%I', 'node1', 'month = 1', 'node3', 'month > 1')$call$
                            ELSE 'ALTER TABLE a.%I SET (%s)' END, name, how);
END $$;

CREATE FUNCTION nodes_of(name regclass) RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY EXECUTE format('SELECT id || aisle.node_of(tableoid, ctid) FROM %s WHERE id %% 2 = 0', name);
END $$;

-- A target of null is made by the archive.
CREATE PROCEDURE try(source text, target text, rows_stay boolean) LANGUAGE plpgsql AS $$
DECLARE
    before text[];
BEGIN
    CALL place('source', source);
    IF target IS NOT NULL THEN
        CALL place('target', target);
    END IF;
    PERFORM t.both('INSERT INTO source SELECT i, i % 3 + 1, i, i FROM generate_series(1, 60) i');
    before := ARRAY(SELECT nodes_of('a.source') ORDER BY 1);
    CALL archive('source', 'id % 2 = 0', 'target', 30);
    IF target IS NULL THEN
        PERFORM t.equal(aisle.table_placement('a.target'), aisle.table_placement('a.source'));
    END IF;
    IF rows_stay THEN
        PERFORM t.equal(ARRAY(SELECT nodes_of('a.target') ORDER BY 1), before, source);
    END IF;
    PERFORM t.both('DROP TABLE source, target');
END $$;

CALL try('distribute_on = ''note, id'', node_group = pair', NULL, true);
CALL try('distribute_on = random', NULL, true);
CALL try('months', NULL, true);
CALL try('months', 'distribute_on = random', true);
CALL try('distribute_on = replicated', NULL, false);
CALL try('months', 'other months', false);
CALL try('distribute_on = id', 'distribute_on = note', false);
CALL try('distribute_on = id', 'distribute_on = id, node_group = pair', false);
CALL try('distribute_on = id', 'controller', false);
CALL try('controller', 'distribute_on = id', false);

-- A replica follows its table.
CALL place('source', 'distribute_on = id');
CALL load_months('source', 1, 2);
CREATE MATERIALIZED VIEW a.copy USING aisle WITH (join_index, distribute_on = replicated) AS TABLE a.source;
SELECT t.equal(move_twins('source', 'month = 1', 'target'), 'done');
SELECT t.equal(count(*), 1200) FROM a.copy;
CALL aisle.fold();
SELECT t.equal(count(*), 0) FROM aisle.check_table('a.copy');
SELECT t.both('DROP TABLE source, target CASCADE');

-- A follower with a null in its key is on any node, so the parent's criteria say nothing of it.
CREATE TABLE parent (client int, id int, PRIMARY KEY (client, id));
CALL aisle.partition_by('parent', 'node1', 'client = 1', 'node2', 'client = 2');
CREATE TABLE child (client int, id int, FOREIGN KEY (client, id) REFERENCES parent) WITH (follows = parent);
INSERT INTO child SELECT 1, NULL FROM generate_series(1, 10);
SELECT t.equal(count(*), 10) FROM child WHERE client = 1;

-- Nor do criteria that tell equal values apart.
CREATE TABLE price (amount numeric PRIMARY KEY);
CALL aisle.partition_by('price', 'node1', 'scale(amount) = 1', 'node2', 'scale(amount) = 2');
CREATE TABLE offer (amount numeric NOT NULL REFERENCES price) WITH (follows = price);
INSERT INTO price VALUES (1.0);
INSERT INTO offer VALUES (1.00);
SELECT t.equal(count(*), 1) FROM offer WHERE scale(amount) = 2;
DROP TABLE child, parent, offer, price;

-- Where the key tells the node, a follower's own keys are looked for only there, also before its parent has come.
CREATE TABLE parent (client int, id int, PRIMARY KEY (client, id));
CALL aisle.partition_by('parent', 'node1', 'client = 1', 'node2', 'client = 2');
CREATE TABLE child (id int, client int, parent int NOT NULL, PRIMARY KEY (client, id),
                    FOREIGN KEY (client, parent) REFERENCES parent ON UPDATE CASCADE) WITH (follows = parent);
WITH later AS (INSERT INTO parent VALUES (1, 1), (2, 2)) INSERT INTO child SELECT i, 1 + i % 2, 1 + i % 2 FROM generate_series(1, 9) i;
SELECT t.fails(format('WITH later AS (INSERT INTO parent VALUES (2, 3)) INSERT INTO child VALUES (%s, 2, 3)', i), '23505')
FROM generate_series(1, 9, 2) i;
SELECT t.fails('INSERT INTO child VALUES (1, 7, 1)', '23503');
UPDATE parent SET client = 3 - client;
SELECT t.equal(count(*), 5), t.equal((SELECT count(*) FROM aisle.check_table('child')), 0) FROM child WHERE client = 1;
DROP TABLE child, parent;
