/*
 * insert.c
 *    The outlet into an Aisle table, for INSERT, CREATE TABLE AS and materialized views, when nothing needs
 *    to see the rows one by one.
 */
#include "postgres.h"

#include "catalog/objectaddress.h"
#include "executor/executor.h"
#include "utils/rel.h"

#include "engine/step/rowwise.h"
#include "exec/copy/target.h"
#include "exec/outlet/batch_writer.h"
#include "exec/outlet/outlet.h"
#include "exec/outlet/portion.h"
#include "plan/translate.h"
#include "store/shipping.h"

/* PostgreSQL does not export these two receivers.  They begin like this in releases 15 to 18. */
#define RECEIVERS_ARE_KNOWN (PG_VERSION_NUM < 190000)
typedef struct IntoReceiver {
    DestReceiver base;
    IntoClause *into;
    Relation relation;
    ObjectAddress address;
    CommandId command;
    int options;
} IntoReceiver;

typedef struct RefreshReceiver {
    DestReceiver base;
    Oid table;
    Relation relation;
    CommandId command;
    int options;
} RefreshReceiver;

/* The receivers open their tables only once the plan runs. */
static WriteTarget target_of(const QueryDesc *statement)
{
    if (statement->operation == CMD_INSERT) {
        ResultRelInfo *result = ((ModifyTableState *)statement->planstate)->resultRelInfo;

        return (WriteTarget){result->ri_RelationDesc, statement->estate->es_output_cid, 0, result,
                             statement->estate};
    }
    if (statement->dest->mydest == DestIntoRel) {
        const IntoReceiver *into = (IntoReceiver *)statement->dest;

        return (WriteTarget){into->relation, into->command, into->options};
    }

    const RefreshReceiver *refresh = (RefreshReceiver *)statement->dest;
    return (WriteTarget){refresh->relation, refresh->command, refresh->options};
}

static int64 write_rows(Outlet *outlet, Lowering *lowering, Step *top)
{
    WriteTarget target = target_of(outlet->statement);
    TupleDesc descriptor = RelationGetDescr(target.relation);
    bool has_column = false;

    for (int i = 0; i < descriptor->natts; i++)
        has_column |= !attribute_is_gone(TupleDescAttr(descriptor, i));
    if (!has_column || list_length(outlet->expressions) != descriptor->natts ||
        !table_is_aisle(RelationGetRelid(target.relation)) ||
        (rows_are_elsewhere(target.relation) && shipping->refuse(target.relation)))
        return -1;
    return batch_write_expressions(&target, lowering, top, outlet->expressions);
}

bool insert_outlet_target(const Outlet *outlet, WriteTarget *target)
{
    if (outlet->take == write_rows)
        *target = target_of(outlet->statement);
    return outlet->take == write_rows;
}

static bool inserts_plainly(const ModifyTableState *insert)
{
    const ModifyTable *plan = (ModifyTable *)insert->ps.plan;
    Relation relation = insert->resultRelInfo->ri_RelationDesc;
    TupleDesc descriptor = RelationGetDescr(relation);

    for (int i = 0; i < descriptor->natts; i++)
        if (TupleDescAttr(descriptor, i)->attgenerated)
            return false;
    return plan->onConflictAction == ONCONFLICT_NONE && !plan->returningLists &&
           !plan->withCheckOptionLists && !target_refuse_table(relation) &&
           (RelationGetIndexList(relation) == NIL || rows_are_elsewhere(relation)) &&
           !relation->rd_rel->relispartition && !target_has_checks(relation);
}

Outlet *insert_outlet(QueryDesc *statement)
{
    CommandDest destination = statement->dest->mydest;
    bool suits = statement->operation == CMD_INSERT
                     ? IsA(statement->planstate, ModifyTableState) &&
                           inserts_plainly((ModifyTableState *)statement->planstate)
                     : RECEIVERS_ARE_KNOWN && statement->operation == CMD_SELECT &&
                           (destination == DestIntoRel || destination == DestTransientRel);
    Outlet *outlet = suits ? palloc(sizeof(Outlet)) : NULL;

    if (outlet)
        outlet->take = write_rows;
    return outlet;
}
