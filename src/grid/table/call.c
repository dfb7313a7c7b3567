/*
 * call.c
 *    Every request is the one prepared statement, so none is planned on the node.
 */
#include "postgres.h"

#include <malloc.h>

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "utils/memutils.h"

#include "grid/table/call.h"
#include "grid/table/home.h"
#include "joinindex/remote.h"

#define KEPT_BYTES (24 * 1024 * 1024)

Call *call_to_read(const Placement *placement, Snapshot snapshot, Operation operation, const void *request,
                   int length)
{
    Call *call = palloc(sizeof *call);

    *call = (Call){placement, NODE_READ, snapshot,
                   .requests = palloc0(placement->node_count * sizeof(StringInfo))};
    initStringInfo(&call->start);
    WIRE_PUT(&call->start, operation);
    WIRE_PUT(&call->start, placement->table);
    if (length > 0)
        appendBinaryStringInfo(&call->start, request, length);
    return call;
}

Call *call_to_write(const Placement *placement, Snapshot snapshot, CommandId command, Operation operation,
                    const void *request, int length)
{
    Call *call = call_to_read(placement, snapshot, operation, request, length);

    if (operation == OP_INSERT || operation == OP_EXTENTS ||
        (operation == OP_CHANGE && ((const ChangeRequest *)request)->kind != CHANGE_LOCK))
        notice_leave(placement->table, command);
    call->access = NODE_WRITE;
    call->command = command;
    return call;
}

StringInfo call_request(Call *call, int place)
{
    if (!call->requests[place]) {
        call->requests[place] = makeStringInfo();
        appendBinaryStringInfo(call->requests[place], call->start.data, call->start.len);
    }
    return call->requests[place];
}

static NodeRequest *send_request(const Call *call, int place)
{
    return node_send(call->placement->node_ids[place],
                     &(NodeStatement){.sql = "SELECT aisle.serve_table($1)",
                                      .access = call->access,
                                      .snapshot = call->snapshot,
                                      .command = call->command,
                                      .parameter_count = 1,
                                      .types = (Oid[]){BYTEAOID},
                                      .values = (const char *[]){call->requests[place]->data},
                                      .lengths = &call->requests[place]->len,
                                      .formats = (int[]){1},
                                      .binary = true,
                                      .prepare = true,
                                      .stream = true});
}

Replies *call_run(const Call *call)
{
    int count = call->placement->node_count, used = 0;
    NodeRequest *sent[MOST_TABLE_NODES];
    NodeId ids[MOST_TABLE_NODES];
    Replies *replies = replies_create();

    for (int place = 0; place < count; place++)
        if (call->requests[place])
            ids[used++] = call->placement->node_ids[place];
    if (used > 1)
        nodes_connect(ids, used);
    for (int place = 0; place < count; place++)
        sent[place] = call->requests[place] ? send_request(call, place) : NULL;
    for (int place; (place = node_wait_any(sent, count)) >= 0;) {
        const PGresult *result = node_next(sent[place]);

        if (result) {
            for (int row = 0; row < PQntuples(result); row++)
                replies_add(replies, place, PQgetvalue(result, row, 0), PQgetlength(result, row, 0));
        } else {
            node_finish(sent[place]);
            sent[place] = NULL;
        }
    }
    replies_sort(replies);
    return replies;
}

static void run_ddl(const List *nodes, const char *sql)
{
    NodeId ids[MAX_NODES];

    for (int i = 0; i < list_length(nodes); i++)
        ids[i] = (NodeId)list_nth_int(nodes, i);
    nodes_run(ids, list_length(nodes),
              &(NodeStatement){.sql = sql, .access = NODE_WRITE, .command = GetCurrentCommandId(true)});
}

/* A redistribution may have brought the table to more nodes than this transaction's placement has. */
void run_on_nodes(const Placement *placement, const char *sql)
{
    const Home *home = home_read(placement->table);
    bool is_its_home = home && home->version == placement->version;
    List *nodes = is_its_home ? home_all_nodes(home) : NIL;

    for (int place = 0; !is_its_home && place < placement->node_count; place++)
        nodes = lappend_int(nodes, placement->node_ids[place]);
    run_ddl(nodes, sql);
}

void drop_from_nodes(Oid table, const List *nodes)
{
    run_ddl(nodes, psprintf("DROP TABLE %s", table_name_on_nodes(table)));
}

void keep_freed_memory(void)
{
    mallopt(M_MMAP_THRESHOLD, KEPT_BYTES);
    mallopt(M_TRIM_THRESHOLD, KEPT_BYTES);
}

MemoryContext scratch_begin(void)
{
    return MemoryContextSwitchTo(
        AllocSetContextCreate(CurrentMemoryContext, "aisle placed row", ALLOCSET_DEFAULT_SIZES));
}

void scratch_end(MemoryContext outer)
{
    MemoryContextDelete(MemoryContextSwitchTo(outer));
}
