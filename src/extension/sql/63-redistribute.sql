
CREATE PROCEDURE aisle.redistribute(name text DEFAULT 'all', table_name regclass DEFAULT NULL)
    LANGUAGE c AS 'MODULE_PATHNAME', 'aisle_redistribute';
COMMENT ON PROCEDURE aisle.redistribute IS 'moves the rows of a group, or of a table, to where they now belong';

CREATE PROCEDURE aisle.remove_node(name text) LANGUAGE c AS 'MODULE_PATHNAME', 'aisle_remove_node';
COMMENT ON PROCEDURE aisle.remove_node IS 'moves a node''s rows to the others, and drops it';
