/*
 * prune.c
 *    Hashes the keys that conditions allow, or has PostgreSQL's prover refute each node's criterion.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/array.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "grid/query/prune.h"
#include "grid/table/key_criteria.h"
#include "plan/algebra.h"

/* The values that one hash column may have. */
typedef struct Allowed {
    Oid type, collation;
    int count; /* -1 for any */
    Datum *values;
    bool *nulls;
} Allowed;

/* So many keys for each node all but surely reach every one. */
#define MOST_KEYS_A_NODE 64

static Bitmapset *all_places(const Placement *placement)
{
    return bms_add_range(NULL, 0, placement->node_count - 1);
}

/* The column, if the operand is the column or has the same value in a wider type. */
static const Var *column_in(Expr *operand, AttrNumber attribute)
{
    const FuncExpr *cast = (FuncExpr *)strip_relabels(operand);

    if (IsA(cast, FuncExpr) &&
        (cast->funcid == F_NUMERIC_INT2 || cast->funcid == F_NUMERIC_INT4 || cast->funcid == F_NUMERIC_INT8))
        operand = linitial(cast->args);
    operand = strip_relabels(operand);
    return IsA(operand, Var) && ((Var *)operand)->varattno == attribute ? (Var *)operand : NULL;
}

static bool tests_equality(Oid operator_id, Oid collation, Expr *subject, Oid value_type,
                           AttrNumber attribute)
{
    const Var *column = column_in(subject, attribute);

    return column && op_hashjoinable(operator_id, exprType((Node *)subject)) && op_strict(operator_id) &&
           types_hash_alike(column->vartype, column->varcollid, exprType((Node *)subject), collation) &&
           types_hash_alike(column->vartype, column->varcollid, value_type, collation);
}

static Allowed allowed_by_list(const ScalarArrayOpExpr *test, AttrNumber attribute)
{
    const Const *list = lsecond(test->args);
    Allowed allowed = {get_base_element_type(exprType((Node *)list)), test->inputcollid, -1};
    int16 length;
    bool by_value;
    char alignment;

    if (!test->useOr || !IsA(list, Const) || list->constisnull ||
        !tests_equality(test->opno, test->inputcollid, linitial(test->args), allowed.type, attribute))
        return allowed;
    get_typlenbyvalalign(allowed.type, &length, &by_value, &alignment);
    deconstruct_array(DatumGetArrayTypeP(list->constvalue), allowed.type, length, by_value, alignment,
                      &allowed.values, &allowed.nulls, &allowed.count);
    return allowed;
}

static Allowed allowed_by(Expr *condition, AttrNumber attribute)
{
    static Datum no_value;
    static bool is_null = true;
    const NullTest *null_test = (NullTest *)condition;
    const OpExpr *equality = (OpExpr *)condition;

    if (IsA(condition, ScalarArrayOpExpr))
        return allowed_by_list((ScalarArrayOpExpr *)condition, attribute);
    if (IsA(condition, NullTest) && null_test->nulltesttype == IS_NULL && !null_test->argisrow) {
        const Var *column = column_in(null_test->arg, attribute);

        if (column)
            return (Allowed){column->vartype, column->varcollid, 1, &no_value, &is_null};
    }
    for (int side = 0; side < 2 && IsA(condition, OpExpr) && list_length(equality->args) == 2; side++) {
        Const *value = list_nth(equality->args, !side);

        if (IsA(value, Const) && tests_equality(equality->opno, equality->inputcollid,
                                                list_nth(equality->args, side), value->consttype, attribute))
            return (Allowed){value->consttype, equality->inputcollid, !value->constisnull, &value->constvalue,
                             &value->constisnull};
    }
    return (Allowed){.count = -1};
}

/* NULL unless the table is going from this map to its group's next, by the same hash. */
static const NodeGroup *map_being_left(const Placement *placement)
{
    return placement->rule && placement->rule->kind == PLACED_BY_HASH &&
                   placement->earlier_map != placement->group->id
               ? grid_old_map(placement->earlier_map)
               : NULL;
}

static Bitmapset *places_of_keys(const Placement *placement, const Allowed *columns, int keys)
{
    const NodeGroup *earlier = map_being_left(placement);
    const Placement *rule = placement_rule(placement);
    int count = list_length(rule->hash_columns);
    Oid types[MOST_HASH_COLUMNS], collations[MOST_HASH_COLUMNS];
    Datum values[MOST_HASH_COLUMNS];
    bool nulls[MOST_HASH_COLUMNS];
    Bitmapset *places = NULL;

    for (int i = 0; i < count; i++) {
        types[i] = columns[i].type;
        collations[i] = columns[i].collation;
    }

    const SlotHash *hash = slot_hash_create(count, types, collations);
    for (int key = 0; key < keys; key++) {
        for (int i = 0, rest = key; i < count; rest /= columns[i++].count) {
            values[i] = columns[i].values[rest % columns[i].count];
            nulls[i] = columns[i].nulls[rest % columns[i].count];
        }

        int slot = slot_hash_key(hash, values, nulls);

        places = bms_add_member(places, placement_place_of_slot(rule, slot));
        if (earlier)
            places = bms_add_member(places, placement_place_of_node(placement, earlier->slots[slot]));
    }
    return places;
}

/* `known` is what the conditions around these allow. */
static Bitmapset *hashed_places(const Placement *placement, List *conditions, const Allowed *known)
{
    const List *hashed = placement_rule(placement)->hash_columns;
    Allowed columns[MOST_HASH_COLUMNS];
    double keys = 1;
    ListCell *cell, *arm;

    check_stack_depth();
    for (int i = 0; i < list_length(hashed); i++) {
        columns[i] = known ? known[i] : (Allowed){.count = -1};
        foreach (cell, conditions) {
            Allowed allowed = allowed_by(lfirst(cell), (AttrNumber)list_nth_int(hashed, i));

            if (allowed.count == 0)
                return NULL;
            if (allowed.count > 0 && (columns[i].count < 0 || allowed.count < columns[i].count))
                columns[i] = allowed;
        }
        keys *= columns[i].count < 0 ? INT_MAX : columns[i].count;
    }

    Bitmapset *places = keys <= MOST_KEYS_A_NODE * placement->node_count
                            ? places_of_keys(placement, columns, (int)keys)
                            : all_places(placement);
    foreach (cell, conditions) {
        Bitmapset *of_arms = NULL;

        if (!is_orclause(lfirst(cell)))
            continue;
        foreach (arm, ((BoolExpr *)lfirst(cell))->args)
            of_arms = bms_join(of_arms, hashed_places(placement, make_ands_implicit(lfirst(arm)), columns));
        places = bms_int_members(places, of_arms);
    }
    return places;
}

static Bitmapset *unrefuted_places(const List *criteria, List *conditions)
{
    Bitmapset *places = NULL;
    ListCell *cell;

    foreach (cell, criteria) {
        Expr *criterion = canonicalize_qual((Expr *)eval_const_expressions(NULL, lfirst(cell)), false);

        if (!predicate_refuted_by(make_ands_implicit(criterion), conditions, true))
            places = bms_add_member(places, foreach_current_index(cell));
    }
    return places;
}

/* Criteria may change at once if they are true of the rows that are left, but older snapshots see others. */
static bool may_predate(const Placement *placement)
{
    if (placement->kind == PLACED_WITH_PARENT)
        return may_predate(placement_of(placement->parent));
    return ActiveSnapshotSet() && XidInMVCCSnapshot(placement->since, GetActiveSnapshot()) &&
           !TransactionIdIsCurrentTransactionId(placement->since);
}

Bitmapset *places_meeting(const Placement *placement, List *conditions)
{
    ListCell *cell;

    foreach (cell, conditions) {
        const Const *constant = lfirst(cell);

        if (IsA(constant, Const) && (constant->constisnull || !DatumGetBool(constant->constvalue)))
            return NULL;
    }
    if (conditions != NIL && (placement->kind == PLACED_BY_HASH || map_being_left(placement)))
        return hashed_places(placement, conditions, NULL);

    const List *criteria = conditions != NIL ? criteria_of(placement) : NIL;

    if (criteria != NIL && !may_predate(placement))
        return unrefuted_places(criteria, conditions);
    return all_places(placement);
}
