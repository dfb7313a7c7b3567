
-- The controller's nodes and groups.  Neither is dumped, so a restored copy has no nodes.

CREATE FOREIGN DATA WRAPPER aisle_node;
CREATE TABLE aisle.grid_node (id smallint NOT NULL, name name NOT NULL) USING heap;
CREATE TABLE aisle.grid_group (
    id int NOT NULL, name name NOT NULL, nodes smallint[] NOT NULL, slots smallint[] NOT NULL, members smallint[] NOT NULL
) USING heap;
CREATE TABLE aisle.old_map (LIKE aisle.grid_group) USING heap;

CREATE PROCEDURE aisle.add_node(name text, conninfo text) LANGUAGE c AS 'MODULE_PATHNAME', 'aisle_add_node';
COMMENT ON PROCEDURE aisle.add_node IS 'makes a server a node of this database';

CREATE PROCEDURE aisle.create_group(name text, nodes text[]) LANGUAGE c AS 'MODULE_PATHNAME', 'aisle_create_group';
COMMENT ON PROCEDURE aisle.create_group IS 'names a set of nodes, with a distribution map of its own';

CREATE PROCEDURE aisle.alter_group(name text, add_nodes text[] DEFAULT '{}', drop_nodes text[] DEFAULT '{}')
    LANGUAGE c AS 'MODULE_PATHNAME', 'aisle_alter_group';
COMMENT ON PROCEDURE aisle.alter_group IS 'changes the nodes over which aisle.redistribute is to spread a group';

CREATE PROCEDURE aisle.drop_group(name text) LANGUAGE c AS 'MODULE_PATHNAME', 'aisle_drop_group';
COMMENT ON PROCEDURE aisle.drop_group IS 'drops a group that has no tables';

CREATE PROCEDURE aisle.claim_nodes() LANGUAGE c AS 'MODULE_PATHNAME', 'aisle_claim_nodes';
COMMENT ON PROCEDURE aisle.claim_nodes IS 'takes the nodes over from the controller of which this one is a copy';

CREATE FUNCTION aisle.list_nodes(OUT node text, OUT groups text[], OUT state text, OUT host text, OUT problem text)
    RETURNS SETOF record LANGUAGE c AS 'MODULE_PATHNAME', 'aisle_list_nodes';
CREATE FUNCTION aisle.standby_state(node text) RETURNS text STABLE STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'aisle_standby_state';
CREATE VIEW aisle.nodes AS SELECT node, groups, state, aisle.standby_state(node) AS standby, host, problem FROM aisle.list_nodes();
COMMENT ON VIEW aisle.nodes IS 'the nodes, and whether each answers now';
GRANT SELECT ON aisle.nodes TO PUBLIC;

-- A node's side.  Each routine refuses all but the controller.

CREATE TABLE aisle.node_owner (controller text NOT NULL, latest_xid bigint NOT NULL) USING heap;
CREATE TABLE aisle.node_commit (controller_xid bigint NOT NULL, next_xid bigint NOT NULL, record bytea NOT NULL)
    USING heap;
CREATE INDEX node_commit_index ON aisle.node_commit (controller_xid, next_xid);

CREATE FUNCTION aisle.node_attach(text) RETURNS void STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'aisle_node_attach';
CREATE FUNCTION aisle.node_check_owner(text) RETURNS void STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'aisle_node_check_owner';
CREATE FUNCTION aisle.node_claim(text, bigint) RETURNS void STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'aisle_node_claim';
CREATE FUNCTION aisle.node_forget(bigint) RETURNS bigint STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'aisle_node_forget';
CREATE PROCEDURE aisle.node_tick(bytea) LANGUAGE c AS 'MODULE_PATHNAME', 'aisle_node_tick';
