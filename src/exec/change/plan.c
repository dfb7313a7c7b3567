/*
 * plan.c
 *    Nothing may need to see the rows one by one, and no key may depend on the order in which they change.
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
#include "plan/feed.h"
#include "plan/lookup.h"
#include "plan/optimize.h"
#include "plan/remote.h"
#include "plan/translate_change.h"
#include "store/extent_writer.h"
#include "store/index.h"
#include "store/statistics.h"

#define ROWS_WORTH_BATCHES 64

/* The engine reads about this many keys in the time that an index takes to find one. */
#define ROWS_READ_FOR_A_LOOKUP 2000

static bool is_plain_insert(const Query *query)
{
    return query->commandType == CMD_INSERT && !query->onConflict;
}

/* The one place that keeps a kind of table from batches. */
static bool table_takes_batches(const RangeTblEntry *entry)
{
    return entry->relkind == RELKIND_RELATION && table_is_aisle(entry->relid) &&
           !table_is_remote(entry->relid) && entry->securityQuals == NIL &&
           !(entry->inh && has_subclass(entry->relid));
}

bool change_may_be_batched(const Query *query, bool is_required)
{
    if (query->commandType == CMD_SELECT || query->resultRelation == 0 || query->jointree->fromlist == NIL ||
        !query->canSetTag || query->returningList || query->withCheckOptions || query->hasModifyingCTE)
        return false;
    return table_takes_batches(rt_fetch(query->resultRelation, query->rtable)) &&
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

static bool needs_single_rows(const Query *query, Relation table)
{
    TupleDesc descriptor = RelationGetDescr(table);
    int events = (may_do(query, CMD_INSERT) ? TRIGGER_TYPE_INSERT : 0) |
                 (may_do(query, CMD_UPDATE) ? TRIGGER_TYPE_UPDATE : 0) |
                 (may_do(query, CMD_DELETE) ? TRIGGER_TYPE_DELETE : 0);
    bool has_column = false;

    for (int i = 0; table->trigdesc && i < table->trigdesc->numtriggers; i++)
        if (table->trigdesc->triggers[i].tgtype & events)
            return true;
    for (int i = 0; i < descriptor->natts; i++) {
        if (TupleDescAttr(descriptor, i)->attgenerated && events != TRIGGER_TYPE_DELETE)
            return true;
        has_column |= !TupleDescAttr(descriptor, i)->attisdropped;
    }
    return !has_column || RELATION_IS_OTHER_TEMP(table);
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

/* An updated row's entries go in unchecked, which is right while its old entries stand for the same keys. */
static bool keys_stay(Relation table, const Bitmapset *updated)
{
    bool stay = true;
    ListCell *cell;

    foreach (cell, RelationGetIndexList(table)) {
        Relation index = index_open(lfirst_oid(cell), RowExclusiveLock);
        const FormData_pg_index *form = index->rd_index;

        stay &= !form->indisexclusion && form->indimmediate;
        if (form->indisunique)
            stay &= form->indisvalid && !bms_overlap(index_columns(table, index, true), updated);
        index_close(index, NoLock);
    }
    return stay;
}

static bool is_worth_batches(const Query *query, Relation table, const ModifyTable *plan)
{
    double rows = outerPlan(plan)->plan_rows;
    bool joins = list_length(query->rtable) > 1 || query->hasSubLinks;

    /* A join's estimate may be far too low, and the table has to be scanned either way. */
    if (joins && !table->rd_rel->relhasindex && table_row_estimate(table) >= EXTENT_ROWS)
        return true;
    if (rows < (query->commandType == CMD_INSERT ? TAIL_BATCH_ROWS : ROWS_WORTH_BATCHES))
        return false;
    return is_plain_insert(query) || !table->rd_rel->relhasindex ||
           rows * ROWS_READ_FOR_A_LOOKUP >= table_row_estimate(table);
}

static bool add_batches(PlannedStmt *statement, Query *query, Carving *carving, Relation table,
                        Relation arbiter)
{
    Translator translator = {{carving->root}, .takes_all_inputs = !carving->uses_indexes};
    ChangeQuery change = translate_change(&translator, query, table, arbiter);

    if (translator.refusal || (change.values && !keys_stay(table, change.updated)))
        return false;

    List *outputs = lappend(lappend(change.values, change.row), change.action);
    Rel *rel = optimize(&translator.algebra, change.rel, outputs);

    carving->feed_plans = list_concat(carving->feed_plans, feed_plans(rel));
    statement->rtable = list_concat(statement->rtable, locked_entries(translator.member_tables));
    statement->relationOids = list_concat(statement->relationOids, translator.member_tables);
    statement->planTree =
        change_node_create((ModifyTable *)statement->planTree, rel, outputs, translator.algebra.column_count);
    return true;
}

bool change_plan_batches(PlannedStmt *statement, Query *query, Carving *carving, bool is_required)
{
    const ModifyTable *plan = (const ModifyTable *)statement->planTree;

    if (!IsA(plan, ModifyTable))
        return false;

    Relation table = table_open(rt_fetch(query->resultRelation, query->rtable)->relid, NoLock);
    /* An outlet writes a plain insert that nothing checks. */
    bool is_wanted = (!is_plain_insert(query) || table->rd_rel->relhasindex) &&
                     !needs_single_rows(query, table) &&
                     (is_required || is_worth_batches(query, table, plan));
    Relation arbiter = is_wanted && query->onConflict ? find_arbiter(plan, table) : NULL;
    bool is_added = is_wanted && (arbiter || !query->onConflict) &&
                    add_batches(statement, query, carving, table, arbiter);

    if (arbiter)
        index_close(arbiter, NoLock);
    table_close(table, NoLock);
    return is_added;
}
