/*
 * node_error.c
 *    Raises a node's failure on the controller, with the names that the user knows.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/lsyscache.h"

#include "grid/link.h"

static int set_field(int field, const char *value)
{
    return value ? err_generic_string(field, value) : 0;
}

/* A node names a table or an index by a letter and its Oid here.  InvalidOid for any other name. */
static Oid relation_in_field(const PGresult *result, int field)
{
    const char *name = PQresultErrorField(result, field);
    char *end;

    if (!name || strspn(name, "tik") != 1 || !IsTransactionState())
        return InvalidOid;

    Oid relation = (Oid)strtoul(name + 1, &end, 10);

    return !*end && get_rel_name(relation) ? relation : InvalidOid;
}

static const char *own_name(const PGresult *result, int field)
{
    Oid relation = relation_in_field(result, field);

    return OidIsValid(relation) ? get_rel_name(relation) : PQresultErrorField(result, field);
}

static const char *with_own_name(const char *text, const PGresult *result, int field)
{
    const char *name = PQresultErrorField(result, field), *at = text && name ? strstr(text, name) : NULL;

    return at ? psprintf("%.*s%s%s", (int)(at - text), text, own_name(result, field), at + strlen(name))
              : text;
}

static const char *in_own_names(const PGresult *result, int field)
{
    return with_own_name(with_own_name(PQresultErrorField(result, field), result, PG_DIAG_TABLE_NAME), result,
                         PG_DIAG_CONSTRAINT_NAME);
}

void raise_node_error(const char *node, const PGresult *result)
{
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    const char *message = in_own_names(result, PG_DIAG_MESSAGE_PRIMARY);
    const char *detail = in_own_names(result, PG_DIAG_MESSAGE_DETAIL);
    const char *hint = PQresultErrorField(result, PG_DIAG_MESSAGE_HINT);
    Oid table = relation_in_field(result, PG_DIAG_TABLE_NAME);
    const char *schema = OidIsValid(table) ? get_namespace_name(get_rel_namespace(table))
                                           : PQresultErrorField(result, PG_DIAG_SCHEMA_NAME);
    const char *table_name = own_name(result, PG_DIAG_TABLE_NAME),
               *constraint = own_name(result, PG_DIAG_CONSTRAINT_NAME);

    if (!state || strlen(state) != 5 || !message)
        raise_node_lost(node, true, pchomp(PQresultErrorMessage(result)));
    ereport(ERROR, errcode(MAKE_SQLSTATE(state[0], state[1], state[2], state[3], state[4])),
            errmsg_internal("%s", message), detail ? errdetail_internal("%s", detail) : 0,
            hint ? errhint("%s", hint) : 0, errcontext("on node \"%s\"", node),
            set_field(PG_DIAG_SCHEMA_NAME, schema), set_field(PG_DIAG_TABLE_NAME, table_name),
            set_field(PG_DIAG_COLUMN_NAME, PQresultErrorField(result, PG_DIAG_COLUMN_NAME)),
            set_field(PG_DIAG_DATATYPE_NAME, PQresultErrorField(result, PG_DIAG_DATATYPE_NAME)),
            set_field(PG_DIAG_CONSTRAINT_NAME, constraint));
}

void raise_node_replaced(const char *node)
{
    raise_node_lost(node, true, "Its standby was promoted during the transaction.");
}

void raise_node_lost(const char *node, bool was_up, const char *problem)
{
    ereport(
        ERROR,
        errcode(was_up ? ERRCODE_CONNECTION_FAILURE : ERRCODE_SQLCLIENT_UNABLE_TO_ESTABLISH_SQLCONNECTION),
        was_up ? errmsg("lost the connection to node \"%s\"", node)
               : errmsg("could not connect to node \"%s\"", node),
        errdetail_internal("%s", problem));
}
