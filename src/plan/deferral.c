/*
 * deferral.c
 *    An aggregate passes over the rows on which it would fail, and a second one keeps their error.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/namespace.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/syscache.h"

#include "pg/types.h"
#include "plan/build.h"
#include "plan/deferral.h"
#include "plan/unnest.h"

Oid aisle_function(const char *name, Oid argument)
{
    return GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum(name),
                           PointerGetDatum(buildoidvector(&argument, 1)),
                           ObjectIdGetDatum(get_namespace_oid("aisle", false)));
}

bool is_error_of(Oid function)
{
    return function >= FirstNormalObjectId && function == aisle_function("error_of", ANYOID);
}

bool is_raise_again(Oid function)
{
    return function >= FirstNormalObjectId && function == aisle_function("raise_again", TEXTOID);
}

static bool may_overflow(Node *node, void *unused)
{
    if (node && (IsA(node, OpExpr) || (IsA(node, FuncExpr) && (((FuncExpr *)node)->funcid == F_ABS_INT2 ||
                                                               ((FuncExpr *)node)->funcid == F_ABS_INT4 ||
                                                               ((FuncExpr *)node)->funcid == F_ABS_INT8)))) {
        Oid type = exprType(node);

        if (is_integer_type(type) || type == DATEOID)
            return true;
    }
    return expression_tree_walker(node, may_overflow, NULL);
}

bool may_fail(void *expression)
{
    return may_overflow(expression, NULL) || may_raise(expression);
}

Expr *build_error_of(Expr *expression)
{
    return (Expr *)makeFuncExpr(aisle_function("error_of", ANYOID), TEXTOID,
                                list_make1(copyObject(expression)), C_COLLATION_OID, InvalidOid,
                                COERCE_EXPLICIT_CALL);
}

Expr *build_unless_failed(Expr *error, Expr *value)
{
    Expr *raise = build_call(aisle_function("raise_again", TEXTOID), list_make1(error));

    return build_if(make_orclause(list_make2(build_null_test(error, IS_NULL), raise)), value, NULL);
}

static bool is_users_function(Oid function, void *unused)
{
    return function >= FirstNormalObjectId && function != aisle_function("is_single_row", INT8OID) &&
           !is_error_of(function) && !is_raise_again(function);
}

/* A user's function may be slow, or never end, on values that were not meant for it. */
static bool runs_users_code(Node *node, void *unused)
{
    return node && (IsA(node, CoerceToDomain) || check_functions_in_node(node, is_users_function, NULL) ||
                    expression_tree_walker(node, runs_users_code, NULL));
}

static bool tree_runs_users_code(const Rel *rel)
{
    return rel && (runs_users_code((Node *)rel_expressions(rel), NULL) || tree_runs_users_code(rel->left) ||
                   tree_runs_users_code(rel->right));
}

bool tree_may_fail(const Rel *rel)
{
    return rel && (may_fail(rel_expressions(rel)) || tree_may_fail(rel->left) || tree_may_fail(rel->right));
}

bool may_run_unasked(const Rel *definition)
{
    return !tree_may_raise(definition) || !tree_runs_users_code(definition);
}

static bool is_worth_deferring(void *expression, const Bitmapset *outer_columns)
{
    const Bitmapset *used = columns_used(expression);

    return used && !bms_overlap(used, outer_columns) && may_fail(expression) &&
           !runs_users_code(expression, NULL);
}

/* A lone table's conditions that may fail become the aggregates' filters. */
static void move_conditions_into_aggregates(Rel *group, const Bitmapset *outer_columns)
{
    Rel *filter = group->left;
    List *kept = NIL, *moved = NIL;
    ListCell *cell;

    if (group->keys || filter->kind != REL_FILTER || filter->is_barrier || filter->left->kind != REL_GET)
        return;
    foreach (cell, filter->conditions) {
        List **list = is_worth_deferring(lfirst(cell), outer_columns) ? &moved : &kept;

        *list = lappend(*list, lfirst(cell));
    }
    filter->conditions = kept;
    foreach (cell, moved ? group->expressions : NIL)
        aggregate_restrict(lfirst(cell), make_ands_explicit(copyObject(moved)));
}

/* An expression that evaluates all that the aggregate does of one row. */
static Expr *row_work_of(const Aggref *aggregate)
{
    Expr *work = NULL;
    ListCell *cell;

    foreach (cell, aggregate->args) {
        Expr *is_null = build_null_test(lfirst_node(TargetEntry, cell)->expr, IS_NULL);

        work = work ? build_if(is_null, work, work) : is_null;
    }
    if (work && aggregate->aggfilter)
        return build_if(aggregate->aggfilter, work, NULL);
    return work ? work : aggregate->aggfilter;
}

static Expr *defer_errors_of(Algebra *algebra, Rel *group, Aggref *aggregate, Expr *value)
{
    Expr *error = (Expr *)rel_compute(algebra, &group->left, build_error_of(row_work_of(aggregate)));
    Aggref *first_error = build_aggregate(F_MIN_TEXT, error);

    first_error->aggcollid = first_error->inputcollid = C_COLLATION_OID;
    aggregate_restrict(aggregate, build_null_test(copyObject(error), IS_NULL));
    return build_unless_failed((Expr *)group_aggregate(algebra, group, first_error), value);
}

bool defer_group_errors(Algebra *algebra, Rel *group, List **expressions)
{
    const Bitmapset *outer_columns = free_columns(group);
    List *columns = list_copy(group->columns), *values = list_copy(columns);
    ListCell *value;

    move_conditions_into_aggregates(group, outer_columns);
    if (tree_may_raise(group->left))
        return false;
    foreach (value, values) {
        Aggref *aggregate = list_nth(group->expressions, foreach_current_index(value));

        if (is_worth_deferring(aggregate, outer_columns) && !may_fail(aggregate->aggdirectargs))
            lfirst(value) = defer_errors_of(algebra, group, aggregate, lfirst(value));
        else if (may_raise(aggregate))
            return false;
    }
    *expressions = replace_columns(*expressions, columns, values);
    return true;
}

static bool calls_error_of(Node *node, void *unused)
{
    return node && ((IsA(node, FuncExpr) && is_error_of(((FuncExpr *)node)->funcid)) ||
                    expression_tree_walker(node, calls_error_of, NULL));
}

static bool calls_raise_again(Node *node, void *unused)
{
    return node && ((IsA(node, FuncExpr) && is_raise_again(((FuncExpr *)node)->funcid)) ||
                    expression_tree_walker(node, calls_raise_again, NULL));
}

bool raises_kept_error(void *expression)
{
    return calls_raise_again(expression, NULL);
}

bool tree_defers_errors(const Rel *rel)
{
    return rel && ((rel->kind == REL_COMPUTE && calls_error_of((Node *)rel->expressions, NULL)) ||
                   tree_defers_errors(rel->left) || tree_defers_errors(rel->right));
}
