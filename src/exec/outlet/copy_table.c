/*
 * copy_table.c
 *    Restates COPY table TO STDOUT as the COPY of a query, which the engine can run and print.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/namespace.h"
#include "commands/copy.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/rls.h"

#include "exec/outlet/outlet.h"
#include "store/citus.h"
#include "store/statistics.h"
#include "store/table_view.h"

static Node *select_columns(Relation relation, List *names)
{
    TupleDesc descriptor = RelationGetDescr(relation);
    SelectStmt *select = makeNode(SelectStmt);
    RangeVar *table = makeRangeVar(get_namespace_name(RelationGetNamespace(relation)),
                                   pstrdup(RelationGetRelationName(relation)), -1);
    ListCell *cell;

    foreach (cell, CopyGetAttnums(descriptor, relation, names)) {
        ColumnRef *column = makeNode(ColumnRef);
        ResTarget *target = makeNode(ResTarget);

        column->fields = list_make1(
            makeString(pstrdup(NameStr(TupleDescAttr(descriptor, lfirst_int(cell) - 1)->attname))));
        column->location = target->location = -1;
        target->val = (Node *)column;
        select->targetList = lappend(select->targetList, target);
    }
    table->inh = false;
    select->fromClause = list_make1(table);
    return (Node *)select;
}

PlannedStmt *copy_table_as_query(PlannedStmt *plan)
{
    const CopyStmt *copy = (CopyStmt *)plan->utilityStmt;
    Oid table = copy->relation && copy_can_be_printed(copy)
                    ? RangeVarGetRelid(copy->relation, AccessShareLock, true)
                    : InvalidOid;

    if (!OidIsValid(table) || table_is_citus_shell(table))
        return plan;

    Relation relation = relation_open(table, NoLock);

    if (relation->rd_rel->relkind == RELKIND_RELATION && relation_is_aisle(relation) &&
        check_enable_rls(table, InvalidOid, true) != RLS_ENABLED &&
        table_row_estimate(relation) >= LEAST_PRINTED_ROWS) {
        plan = copyObject(plan);

        CopyStmt *restated = (CopyStmt *)plan->utilityStmt;

        restated->query = select_columns(relation, copy->attlist);
        restated->relation = NULL;
        restated->attlist = NIL;
    }
    relation_close(relation, NoLock);
    return plan;
}
