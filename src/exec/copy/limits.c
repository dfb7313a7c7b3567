/*
 * limits.c
 *    The vendors' types and ranges put such checks on nearly every table.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "exec/copy/limits.h"
#include "pg/constraints.h"
#include "pg/types.h"
#include "store/column_type.h"

static bool add_limit(List **limits, const Node *subject, ColumnLimit limit)
{
    if (!IsA(subject, Var) || ((const Var *)subject)->varattno < 1)
        return false;
    limit.attribute = ((const Var *)subject)->varattno - 1;
    *limits = lappend(*limits, memcpy(palloc(sizeof limit), &limit, sizeof limit));
    return true;
}

static bool add_comparison(List **limits, const OpExpr *comparison)
{
    if (list_length(comparison->args) != 2 || comparison->opno >= FirstGenbkiObjectId ||
        !IsA(lsecond(comparison->args), Const))
        return false;

    const Node *subject = linitial(comparison->args);
    const Const *bound = lsecond(comparison->args);
    Oid type = exprType(subject),
        function = IsA(subject, FuncExpr) ? ((const FuncExpr *)subject)->funcid : InvalidOid;
    bool is_time = type == bound->consttype && (type == DATEOID || type == TIMESTAMPOID);
    const char *sign = get_opname(comparison->opno);

    if (bound->constisnull || !(is_time || (is_integer_type(type) && is_integer_type(bound->consttype))))
        return false;

    ColumnType bound_type = column_type_of(bound->consttype, InvalidOid);
    int64 value = column_int_from_datum(&bound_type, bound->constvalue);
    ColumnLimit limit = {.kind = LIMIT_VALUE, .low = PG_INT64_MIN, .high = PG_INT64_MAX};

    if (strcmp(sign, "<=") == 0 || (strcmp(sign, "<") == 0 && value > PG_INT64_MIN))
        limit.high = value - !sign[1];
    else if (strcmp(sign, ">=") == 0 || (strcmp(sign, ">") == 0 && value < PG_INT64_MAX))
        limit.low = value + !sign[1];
    else
        return false;
    /* No character is shorter than a byte. */
    if (*sign == '<' &&
        (function == F_LENGTH_BPCHAR || function == F_LENGTH_TEXT || function == F_LENGTH_BYTEA)) {
        limit.kind = LIMIT_LENGTH;
        subject = linitial(((const FuncExpr *)subject)->args);
    }
    return add_limit(limits, subject, limit);
}

static bool add_condition(List **limits, const Node *condition)
{
    if (IsA(condition, NullTest)) {
        const NullTest *test = (const NullTest *)condition;

        return test->nulltesttype == IS_NOT_NULL && !test->argisrow &&
               add_limit(limits, (Node *)test->arg, (ColumnLimit){.kind = LIMIT_NOT_NULL});
    }
    return IsA(condition, OpExpr) && add_comparison(limits, (const OpExpr *)condition);
}

bool find_limits(Relation relation, List **limits)
{
    ListCell *stored, *cell;

    foreach (stored, enforced_checks(relation)) {
        Node *check = eval_const_expressions(NULL, lfirst(stored));

        /* One that is always true, as an unenforced key is, has no conditions. */
        foreach (cell, make_ands_implicit((Expr *)check))
            if (!add_condition(limits, lfirst(cell)))
                return false;
    }
    return true;
}

bool limit_holds(const ColumnLimit *limit, const ColumnValues *column)
{
    for (uint32 row = 0; row < column->rows; row++) {
        if (column->nulls && column->nulls[row]) {
            if (limit->kind == LIMIT_NOT_NULL)
                return false;
        } else if (limit->kind != LIMIT_NOT_NULL) {
            int64 value = limit->kind == LIMIT_LENGTH ? (int64)column->bytes[row].length : column->ints[row];

            if (value < limit->low || value > limit->high)
                return false;
        }
    }
    return true;
}
