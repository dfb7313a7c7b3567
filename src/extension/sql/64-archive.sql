
CREATE PROCEDURE aisle.archive(table_name regclass, condition text, target text)
    LANGUAGE c SET aisle.engine = on AS 'MODULE_PATHNAME', 'aisle_archive';
COMMENT ON PROCEDURE aisle.archive IS 'moves the rows that meet a condition to another table, which it makes if need be';
