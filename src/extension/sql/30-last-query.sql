
CREATE FUNCTION aisle.last_query_counts(OUT blocks_read bigint, OUT blocks_total bigint, OUT nodes_used int,
                                        OUT bytes_moved bigint, OUT join_indexes text[], OUT fell_back text)
RETURNS SETOF record LANGUAGE c ROWS 1 PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'aisle_last_query';

CREATE VIEW aisle.last_query AS SELECT * FROM aisle.last_query_counts();

COMMENT ON VIEW aisle.last_query IS 'What this connection''s previous query on Aisle tables did';
GRANT SELECT ON aisle.last_query TO PUBLIC;
