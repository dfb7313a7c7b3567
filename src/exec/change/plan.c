/*
 * plan.c
 *    Goes from the cheapest test to the dearest, since most statements are too small for batches.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "catalog/pg_am.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_trigger.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"
#include "utils/rel.h"

#include "exec/change/node.h"
#include "exec/change/plan.h"
#include "exec/copy/target.h"
#include "exec/engine_scan.h"
#include "plan/feed.h"
#include "plan/lookup.h"
#include "plan/optimize.h"
#include "plan/remote.h"
#include "plan/translate_change.h"
#include "store/extent_writer.h"
#include "store/statistics.h"

#define ROWS_WORTH_BATCHES 64

/* The engine reads about this many keys in the time that an index takes to find one. */
#define ROWS_READ_FOR_A_LOOKUP 2000
#define LOOKUPS_FOR_A_ROUND_TRIP 20

static bool is_remote(Relation table)
{
    return table_is_remote(RelationGetRelid(table));
}

static bool is_plain_insert(const Query *query)
{
    return query->commandType == CMD_INSERT && !query->onConflict;
}

static bool is_partitioned(Relation table)
{
    return table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE;
}

/* PostgreSQL's own insert holds rows for many partitions at once, and so makes larger extents. */
static bool table_takes_batches(const Query *query, const RangeTblEntry *entry)
{
    if (entry->relkind == RELKIND_PARTITIONED_TABLE)
        return !is_plain_insert(query) && (entry->inh || query->onConflict);
    return entry->relkind == RELKIND_RELATION && table_is_aisle(entry->relid) &&
           !(entry->inh && has_subclass(entry->relid));
}

bool change_may_be_batched(const Query *query, bool is_required)
{
    if (query->commandType == CMD_SELECT || query->resultRelation == 0 || query->jointree->fromlist == NIL ||
        !query->canSetTag || query->returningList || query->withCheckOptions || query->hasModifyingCTE)
        return false;

    const RangeTblEntry *entry = rt_fetch(query->resultRelation, query->rtable);

    return entry->securityQuals == NIL && table_takes_batches(query, entry) &&
           (is_required || query->commandType == CMD_INSERT || query->commandType == CMD_MERGE ||
            !query_is_lookup(query));
}

static bool may_do(const Query *query, CmdType command)
{
    ListCell *cell;

    foreach (cell, query->mergeActionList)
        if (lfirst_node(MergeAction, cell)->commandType == command)
            return true;
    return query->commandType == command ||
           (command == CMD_UPDATE && query->onConflict && query->onConflict->action == ONCONFLICT_UPDATE);
}

static int events_of(const Query *query)
{
    return (may_do(query, CMD_INSERT) ? TRIGGER_TYPE_INSERT : 0) |
           (may_do(query, CMD_UPDATE) ? TRIGGER_TYPE_UPDATE : 0) |
           (may_do(query, CMD_DELETE) ? TRIGGER_TYPE_DELETE : 0);
}

static bool can_arbitrate(Relation index)
{
    return index->rd_index->indisunique && index->rd_index->indisvalid &&
           index->rd_rel->relam == BTREE_AM_OID && RelationGetIndexExpressions(index) == NIL &&
           RelationGetIndexPredicate(index) == NIL;
}

/* One of those that PostgreSQL chose will do, since a conflict in any other ends the attempt.  It is left
 * open. */
static Relation find_arbiter(const ModifyTable *plan, Relation table)
{
    ListCell *cell;

    foreach (cell, plan->arbiterIndexes ? plan->arbiterIndexes : RelationGetIndexList(table)) {
        Relation index = index_open(lfirst_oid(cell), RowExclusiveLock);

        if (can_arbitrate(index))
            return index;
        index_close(index, NoLock);
    }
    return NULL;
}

static bool has_join(const Query *query)
{
    return list_length(query->rtable) > 1 || query->hasSubLinks;
}

/* An outlet writes a plain insert that nothing checks, and nodes are sent a simple change as a statement. */
static bool has_better_way(const Query *query, Relation table)
{
    if (is_plain_insert(query))
        return !table->rd_rel->relhasindex && !(is_remote(table) && target_has_checks(table));
    return is_remote(table) && !has_join(query) && !table->trigdesc;
}

static bool has_many_rows(const Query *query, Relation table, const ModifyTable *plan)
{
    if (query->commandType == CMD_INSERT && !(query->onConflict && is_remote(table)))
        return outerPlan(plan)->plan_rows >= TAIL_BATCH_ROWS;
    /* A join's estimate may be far too low, and the table has to be scanned either way. */
    return outerPlan(plan)->plan_rows >= ROWS_WORTH_BATCHES ||
           (has_join(query) && !table->rd_rel->relhasindex &&
            (is_partitioned(table) || table_row_estimate(table) >= EXTENT_ROWS));
}

/* NULL for a plain insert. */
static const Rel *scan_of_table(const Rel *rel)
{
    if (!rel || (rel->kind == REL_GET && list_member_int(rel->attributes, ROW_NUMBER_ATTRIBUTE)))
        return rel;

    const Rel *left = scan_of_table(rel->left);

    return left ? left : scan_of_table(rel->right);
}

static bool add_batches(PlannedStmt *statement, Query *query, Carving *carving, Relation table,
                        Relation arbiter)
{
    ModifyTable *plan = (ModifyTable *)statement->planTree;
    Translator translator = {{carving->root}, .takes_all_inputs = !carving->uses_indexes};
    ChangeQuery change = translate_change(&translator, query, table, arbiter);
    ChangeRules rules = {events_of(query), change.updated, change.locks_key};

    if (translator.refusal || !table_suits_batches(table, &rules) ||
        (!is_remote(table) && tree_reads_remote(scan_of_table(change.rel))))
        return false;

    List *outputs = lappend(lappend(change.values, change.row), change.action);
    Rel *rel = is_remote(table)
                   ? optimize_remote_change(&translator.algebra, outputs, RelationGetRelid(table), &change)
                   : optimize(&translator.algebra, change.rel, outputs);
    double lookups =
        outerPlan(plan)->plan_rows * (is_remote(table) && query->onConflict ? LOOKUPS_FOR_A_ROUND_TRIP : 1);
    const Rel *scan = scan_of_table(rel);

    if (scan && carving->uses_indexes && table->rd_rel->relhasindex &&
        lookups * ROWS_READ_FOR_A_LOOKUP < scan->rows)
        return false;
    if (!rel || (!scan && !is_plain_insert(query)))
        return false;
    rules.members = scan ? scan->members : NIL;
    carving->feed_plans = list_concat(carving->feed_plans, feed_plans(rel));
    statement->rtable = list_concat(statement->rtable, locked_entries(translator.member_tables));
    statement->relationOids = list_concat(statement->relationOids, translator.member_tables);
    statement->planTree = change_node_create(
        plan, engine_scan_create(rel, outputs, translator.algebra.column_count, false), &rules);
    return true;
}

bool change_plan_batches(PlannedStmt *statement, Query *query, Carving *carving, bool is_required)
{
    const ModifyTable *plan = (const ModifyTable *)statement->planTree;

    if (!IsA(plan, ModifyTable))
        return false;

    Relation table = table_open(rt_fetch(query->resultRelation, query->rtable)->relid, NoLock);
    bool is_wanted = !has_better_way(query, table) && (is_required || has_many_rows(query, table, plan));
    Relation arbiter = is_wanted && query->onConflict ? find_arbiter(plan, table) : NULL;
    bool is_added = is_wanted && (arbiter || !query->onConflict) &&
                    add_batches(statement, query, carving, table, arbiter);

    if (arbiter)
        index_close(arbiter, NoLock);
    table_close(table, NoLock);
    return is_added;
}
