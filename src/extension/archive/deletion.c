/*
 * deletion.c
 *    The plan tells which partitions matter, so a trigger on another is no obstacle.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_trigger.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"
#include "tcop/tcopprot.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"

#include "extension/archive/deletion.h"
#include "pg/executor.h"

static const char *refuse_triggers(Relation relation, int event)
{
    for (int i = 0; relation->trigdesc && i < relation->trigdesc->numtriggers; i++)
        if (relation->trigdesc->triggers[i].tgtype & event)
            return psprintf("\"%s\" has a trigger or a foreign key", RelationGetRelationName(relation));
    return NULL;
}

/* With privileges on single columns, PostgreSQL decides. */
const char *refuse_table(Relation relation, int trigger_event, AclMode privilege)
{
    const char *name = RelationGetRelationName(relation);

    if (relation->rd_rules)
        return psprintf("\"%s\" has rules", name);
    if (check_enable_rls(RelationGetRelid(relation), InvalidOid, true) == RLS_ENABLED)
        return psprintf("\"%s\" has row security", name);
    if (pg_class_aclcheck(RelationGetRelid(relation), GetUserId(), privilege) != ACLCHECK_OK)
        return psprintf("the role has no privilege on the whole of \"%s\"", name);
    return refuse_triggers(relation, trigger_event);
}

static Query *analyze_text(const char *text)
{
    return linitial(pg_analyze_and_rewrite_fixedparams(linitial(pg_parse_query(text)), text, NULL, 0, NULL));
}

PlannedStmt *plan_text(const char *text)
{
    return pg_plan_query(analyze_text(text), text, 0, NULL);
}

/* A user's stable function may read tables. */
static bool function_may_differ(Oid function, void *unused)
{
    char volatility = func_volatile(function);

    return volatility == PROVOLATILE_VOLATILE ||
           (volatility == PROVOLATILE_STABLE && function >= FirstNormalObjectId);
}

static bool may_differ(Node *node, void *unused)
{
    if (!node)
        return false;
    return IsA(node, SubLink) || (IsA(node, Var) && ((Var *)node)->varattno < 0) ||
           check_functions_in_node(node, function_may_differ, NULL) ||
           expression_tree_walker(node, may_differ, NULL);
}

static char *text_of(const Deletion *deletion)
{
    return psprintf("DELETE %s", deletion->rows_text);
}

static const char *add_part(Deletion *deletion, Oid table)
{
    Relation part = table_open(table, NoLock);
    const char *reason = part->rd_rel->relkind == RELKIND_FOREIGN_TABLE
                             ? psprintf("\"%s\" is a foreign table", RelationGetRelationName(part))
                             : refuse_triggers(part, TRIGGER_TYPE_DELETE);

    if (part->rd_rel->relkind == RELKIND_RELATION)
        deletion->parts = lappend_oid(deletion->parts, table);
    table_close(part, NoLock);
    return reason;
}

const char *deletion_prepare(Deletion *deletion)
{
    const char *reason = refuse_table(deletion->source, TRIGGER_TYPE_DELETE, ACL_SELECT);
    ListCell *cell;

    if (reason)
        return reason;
    PushActiveSnapshot(GetTransactionSnapshot());

    Query *query = analyze_text(text_of(deletion));

    deletion->is_repeatable = !may_differ(query->jointree->quals, NULL);
    deletion->plan = pg_plan_query(query, text_of(deletion), 0, NULL);
    PopActiveSnapshot();
    foreach (cell, deletion->plan->resultRelations)
        if (!reason)
            reason = add_part(deletion, rt_fetch(lfirst_int(cell), deletion->plan->rtable)->relid);
    return reason;
}

void deletion_run(Deletion *deletion)
{
    CommandCounterIncrement();
    PushCopiedSnapshot(GetTransactionSnapshot());
    UpdateActiveSnapshotCommandId();
    deletion->command = GetCurrentCommandId(true);
    deletion->rows = run_plan(deletion->plan, text_of(deletion), NULL, NULL);
    PopActiveSnapshot();
    CommandCounterIncrement();
}

/* Only READ COMMITTED takes newer versions, and there this snapshot is a new one. */
void push_snapshot_of_deleted(const Deletion *deletion)
{
    PushCopiedSnapshot(GetTransactionSnapshot());
    GetActiveSnapshot()->curcid = deletion->command;
}
