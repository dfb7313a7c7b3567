
-- Nodes' standbys.  What these record holds for every database of the controller.

CREATE PROCEDURE aisle.add_standby(node text, conninfo text) LANGUAGE c AS 'MODULE_PATHNAME', 'aisle_add_standby';
COMMENT ON PROCEDURE aisle.add_standby IS 'makes commits wait for a streaming standby of the node';

CREATE PROCEDURE aisle.drop_standby(node text) LANGUAGE c AS 'MODULE_PATHNAME', 'aisle_drop_standby';
COMMENT ON PROCEDURE aisle.drop_standby IS 'forgets the node''s standby';

CREATE PROCEDURE aisle.promote_node(node text) LANGUAGE c AS 'MODULE_PATHNAME', 'aisle_promote_node';
COMMENT ON PROCEDURE aisle.promote_node IS 'replaces the node''s server with its standby';

CREATE FUNCTION aisle.list_standbys(OUT host text, OUT port text, OUT standby_host text, OUT standby_port text,
                                    OUT slot text, OUT state text)
    RETURNS SETOF record LANGUAGE c AS 'MODULE_PATHNAME', 'aisle_list_standbys';
CREATE VIEW aisle.standbys AS SELECT * FROM aisle.list_standbys();
COMMENT ON VIEW aisle.standbys IS 'the nodes'' servers that have a standby or were one, as recorded';
GRANT SELECT ON aisle.standbys TO PUBLIC;

CREATE FUNCTION aisle.node_confirm(slot text) RETURNS bool STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'aisle_node_confirm';

-- For "aisle backup".  Both refuse all but superusers.

CREATE FUNCTION aisle.node_servers(OUT id smallint, OUT node text, OUT catalog_host text, OUT conninfo text,
                                   OUT started text, OUT controller_directory text)
    RETURNS SETOF record LANGUAGE c AS 'MODULE_PATHNAME', 'aisle_node_servers';
CREATE FUNCTION aisle.pause_commits() RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'aisle_pause_commits';
