/*
 * provision.h
 *    Makes a node's database, and proves to it who the controller is.
 */
#pragma once

#include "postgres.h"

#include "nodes/parsenodes.h"

#include "grid/link.h"

/* On every node; it owns the node databases, and cannot log in. */
#define SERVICE_ROLE "aisle_service"

/* Raises an error unless the server can be a node of this one. */
void check_node_server(Link *server);

/*
 * For a node that is being added with the name and address of one that a promotion moved.  The redirect ends
 * if no database uses it, and a new server is at that address.
 */
void review_redirect(NodeAddress *address);

/* Makes the node's database, unless the roster has it. */
void provide_node_database(const NodeAddress *address);

/* Drops it, if it belongs to this copy of the controller, and takes it off the roster. */
void drop_node_database(const NodeAddress *address);

/* Raises an error if the node's database on this server, which may be a standby, belongs to another copy. */
void refuse_foreign_node(Link *server);

/* Whether that error would be raised. */
bool is_foreign_node(Link *server);

/* Whether what answers at a standby's address has none of the databases that its node is known to have. */
bool is_another_server(Link *standby);

/* Makes this copy of the controller its owner, and ends the last owner's sessions there. */
void claim_node_database(const NodeAddress *address);

/* The copy of a template would have the tables, but none of their rows. */
void refuse_copying_placed_tables(const CreatedbStmt *statement);

/* Begins the controller's session in a node's database.  It fails if that belongs to another copy. */
char *attach_statement(const NodeAddress *address);
