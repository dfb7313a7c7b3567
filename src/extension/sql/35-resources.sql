CREATE FUNCTION aisle.resource_totals(OUT memory_held bigint, OUT memory_kept bigint, OUT threads bigint,
                                      OUT large_queries bigint, OUT queued_queries bigint)
RETURNS SETOF record LANGUAGE c ROWS 1 AS 'MODULE_PATHNAME', 'aisle_resources';

CREATE VIEW aisle.resources AS SELECT * FROM aisle.resource_totals();

COMMENT ON VIEW aisle.resources IS 'The memory and threads that the engine uses now, over all connections';
GRANT SELECT ON aisle.resources TO PUBLIC;

