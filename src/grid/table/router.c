/*
 * router.c
 *    Hashes a row, or tries every criterion on it.
 */
#include "postgres.h"

#include "common/pg_prng.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/rls.h"

#include "grid/table/call.h"
#include "grid/table/key_criteria.h"
#include "grid/table/router.h"
#include "grid/table/scan.h"
#include "grid/table/slot_hash.h"

SlotHash *hash_of_columns(Relation relation, const List *columns)
{
    Oid types[MOST_HASH_COLUMNS], collations[MOST_HASH_COLUMNS];
    ListCell *cell;

    foreach (cell, columns) {
        Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(relation), lfirst_int(cell) - 1);

        types[foreach_current_index(cell)] = attribute->atttypid;
        collations[foreach_current_index(cell)] = attribute->attcollation;
    }
    return slot_hash_create(list_length(columns), types, collations);
}

Router *router_create(Relation relation, const Placement *placement)
{
    Router *router = palloc(sizeof *router);
    Oid rewritten = relation->rd_rel->relrewrite;
    ListCell *cell;

    placement = placement_rule(placement);
    *router = (Router){placement, OidIsValid(rewritten) ? rewritten : placement->table,
                       OidIsValid(rewritten) && get_rel_relkind(rewritten) != RELKIND_MATVIEW,
                       placement->hash_columns, .turn = pg_prng_uint32(&pg_global_prng_state)};
    if (placement->kind == PLACED_BY_HASH)
        router->hash = hash_of_columns(relation, placement->hash_columns);

    List *criteria = criteria_of(placement);

    if (criteria == NIL)
        return router;
    router->context = CreateStandaloneExprContext();
    router->criteria = ExecInitExprList(criteria, NULL);
    foreach (cell, pull_var_clause((Node *)criteria, 0))
        router->columns = list_append_unique_int(router->columns, lfirst_node(Var, cell)->varattno);
    return router;
}

char *describe_values(Oid table, const List *columns, TupleTableSlot *slot)
{
    StringInfoData names, values;
    ListCell *cell;

    if (pg_class_aclcheck(table, GetUserId(), ACL_SELECT) != ACLCHECK_OK ||
        check_enable_rls(table, InvalidOid, true) == RLS_ENABLED)
        return NULL;
    initStringInfo(&names);
    initStringInfo(&values);
    foreach (cell, columns) {
        Form_pg_attribute attribute = TupleDescAttr(slot->tts_tupleDescriptor, lfirst_int(cell) - 1);
        const char *comma = names.len > 0 ? ", " : "";
        bool is_null, is_varlena;
        Datum value = slot_getattr(slot, lfirst_int(cell), &is_null);
        Oid output;

        getTypeOutputInfo(attribute->atttypid, &output, &is_varlena);
        appendStringInfo(&names, "%s%s", comma, NameStr(attribute->attname));
        appendStringInfo(&values, "%s%s", comma, is_null ? "null" : OidOutputFunctionCall(output, value));
    }
    return psprintf("(%s)=(%s)", names.data, values.data);
}

static _Noreturn void refuse_row(const Router *router, TupleTableSlot *slot, int first, int second)
{
    const char *table = get_rel_name(router->shown_table),
               *values = describe_values(router->shown_table, router->columns, slot);
    const GridNode *const *nodes = router->placement->nodes;

    ereport(ERROR, errcode(ERRCODE_CHECK_VIOLATION),
            first == ANY_PLACE ? errmsg("new row for relation \"%s\" fits no node", table)
                               : errmsg("new row for relation \"%s\" fits two nodes, \"%s\" and \"%s\"",
                                        table, NameStr(nodes[first]->name), NameStr(nodes[second]->name)),
            values ? errdetail("Failing row contains %s.", values) : 0,
            errhint("Exactly one of the criteria given to aisle.partition_by must be true of each row."));
}

int next_true_criterion(const List *criteria, ExprContext *context, TupleTableSlot *slot, int after)
{
    for (int place = after + 1; place < list_length(criteria); place++) {
        bool is_null;

        ResetExprContext(context);
        context->ecxt_scantuple = slot;
        if (DatumGetBool(ExecEvalExprSwitchContext(list_nth(criteria, place), context, &is_null)) && !is_null)
            return place;
    }
    return ANY_PLACE;
}

static int place_by_criteria(const Router *router, TupleTableSlot *slot)
{
    int place = next_true_criterion(router->criteria, router->context, slot, ANY_PLACE);
    int other =
        place == ANY_PLACE ? ANY_PLACE : next_true_criterion(router->criteria, router->context, slot, place);

    if (place == ANY_PLACE || other != ANY_PLACE)
        refuse_row(router, slot, place, other);
    return place;
}

List *router_fixed_columns(const Router *router)
{
    return list_concat(list_concat_copy(router->columns, router->placement->child_columns),
                       router->placement->node_unique);
}

int router_take_turn(Router *router)
{
    return (int)(router->turn++ % (uint32)router->placement->node_count);
}

int router_place_orphan(Router *router, TupleTableSlot *slot)
{
    int place = next_true_criterion(router->criteria, router->context, slot, ANY_PLACE);

    return place != ANY_PLACE ? place : router_take_turn(router);
}

int router_place(Router *router, TupleTableSlot *slot)
{
    switch (router->placement->kind) {
    case PLACED_BY_HASH:
        return placement_place_of_slot(router->placement, slot_hash_row(router->hash, router->columns, slot));
    case PLACED_BY_CRITERIA:
        return place_by_criteria(router, slot);
    case PLACED_AT_RANDOM:
        return router->keeps_places ? place_being_rewritten() : router_take_turn(router);
    case PLACED_WITH_PARENT:
        return ANY_PLACE;
    default:
        return 0;
    }
}
