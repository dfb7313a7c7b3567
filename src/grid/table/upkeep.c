/*
 * upkeep.c
 *    Nodes vacuum and groom unasked by themselves, so only what a user asks for is passed on.
 */
#include "postgres.h"

#include "access/multixact.h"
#include "access/relation.h"
#include "commands/vacuum.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/pathnodes.h"
#include "optimizer/optimizer.h"
#include "postmaster/autovacuum.h"
#include "utils/builtins.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "grid/table/call.h"
#include "grid/table/conditions.h"
#include "grid/table/fetch.h"
#include "grid/table/node_sql.h"
#include "grid/table/upkeep.h"
#include "pg/compat.h"
#include "store/meta.h"
#include "store/statistics.h"
#include "store/vacuum.h"

void import_statistics(const Placement *placement, Relation relation)
{
    MemoryContext outer = scratch_begin();
    Call *call = call_to_read(placement, NULL, OP_STATISTICS, NULL, 0);
    Bytes *parts = palloc(placement->node_count * sizeof(Bytes));

    for (int place = 0; place < places_to_read(placement); place++)
        call_request(call, place);

    Replies *replies = call_run(call);

    for (int i = 0; i < replies_count(replies); i++) {
        const StringInfoData *values = &replies_at(replies, i)->values;

        parts[i] = (Bytes){memcpy(palloc(values->len), values->data, values->len), values->len};
    }
    statistics_import(relation, parts, (int)replies_count(replies));
    replies_free(replies);
    scratch_end(outer);
}

void placed_statistics_refresh(Relation relation)
{
    import_statistics(placement_of(RelationGetRelid(relation)), relation);
}

void placed_truncate(Relation relation)
{
    fetch_forget_table(RelationGetRelid(relation));
    run_on_nodes(placement_of(RelationGetRelid(relation)),
                 psprintf("TRUNCATE %s", table_name_on_nodes(RelationGetRelid(relation))));
}

static void run_alone(const NodeId *nodes, int count, const char *sql)
{
    /* Only an ordinary statement brings the session's settings. */
    nodes_run(nodes, count, &(NodeStatement){"SELECT", NODE_READ});
    nodes_release_history(nodes, count);
    nodes_run(nodes, count, &(NodeStatement){sql, NODE_ALONE});
}

void placed_vacuum(Relation relation, VacuumParams *params, BufferAccessStrategy strategy,
                   const TableAmRoutine *local)
{
    const Placement *placement = placement_of(RelationGetRelid(relation));
    int64 rows = (int64)table_row_estimate(relation), unsummed = meta_read(relation).tail_rows;

    local->relation_vacuum(relation, params, strategy);
    statistics_count(relation, rows, unsummed);
    if (!AmAutoVacuumWorkerProcess()) {
        run_alone(placement->node_ids, placement->node_count,
                  psprintf("VACUUM (FREEZE %s) %s", params->options & VACOPT_FREEZE ? "true" : "false",
                           table_name_on_nodes(placement->table)));
        placed_statistics_refresh(relation);
    }
    set_relation_size(relation, RelationGetNumberOfBlocks(relation), table_row_estimate(relation),
                      relation->rd_rel->relhasindex, InvalidTransactionId, InvalidMultiXactId);
}

double placed_cluster(Relation old, Relation new, Relation index)
{
    const Placement *placement = placement_of(RelationGetRelid(old));
    const char *table = table_name_on_nodes(placement->table);

    if (index && !index_on_nodes(index, NULL))
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("cannot cluster on index \"%s\", which nodes do not have",
                       RelationGetRelationName(index)));
    if (index)
        run_on_nodes(placement,
                     psprintf("CLUSTER %s USING %s", table,
                              index_name_on_nodes(RelationGetRelid(index), index_is_unique_at_once(index))));
    else
        run_alone(placement->node_ids, placement->node_count, psprintf("VACUUM FULL %s", table));
    fetch_forget_table(placement->table);
    import_statistics(placement, new);

    /* A replicated table's ids come from its own file. */
    MetaChange change = meta_begin_change(new);

    change.meta.next_row = meta_read(old).next_row;
    meta_finish_change(&change);
    return table_row_estimate(new);
}

static Expr *groom_condition(Relation relation, const GroomRequest *request)
{
    PushActiveSnapshot(GetTransactionSnapshot());

    Node *condition = estimate_expression_value(
        &(PlannerInfo){.type = T_PlannerInfo, .glob = makeNode(PlannerGlobal)},
        (Node *)condition_on_table(relation, request->alias, request->only_where, "only_where"));

    PopActiveSnapshot();
    if (!expression_on_nodes((Expr *)condition))
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("nodes cannot test the condition in only_where"),
                errdetail("For a table on nodes it may use only columns, and built-in functions, operators "
                          "and types."));
    return (Expr *)condition;
}

bool placed_groom(const GroomRequest *request)
{
    Relation relation = try_relation_open(request->table, AccessShareLock);
    const Placement *placement = relation ? placement_of(request->table) : NULL;

    if (!placement) {
        if (relation)
            relation_close(relation, AccessShareLock);
        return false;
    }

    Expr *condition = request->only_where ? groom_condition(relation, request) : NULL;
    const Bitmapset *places = places_to_scan(placement, make_ands_implicit(condition));
    NodeId nodes[MOST_TABLE_NODES];
    int count = 0;

    for (int place = 0; place < placement->node_count; place++)
        if (placement->kind == PLACED_EVERYWHERE || bms_is_member(place, places))
            nodes[count++] = placement->node_ids[place];

    const char *sql = psprintf("CALL aisle.groom('%s', %s)", table_name_on_nodes(request->table),
                               condition ? quote_literal_cstr(expression_on_nodes(condition)) : "NULL");

    /* It would keep the nodes from reusing the pages that they free. */
    InvalidateCatalogSnapshot();
    run_alone(nodes, count, sql);
    relation_close(relation, NoLock);
    request->commit();
    return true;
}
