/*
 * place_reduce.c
 *    On one server a join passes its keys down through a group to the scan beneath.  They cannot pass an
 *    exchange, so where a small table bounds them, a semi join with a second scan of it does the same work.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "exec/lower/lower.h"
#include "grid/query/place.h"
#include "grid/query/portable.h"
#include "plan/deferral.h"
#include "plan/remote.h"

/* The table's filters keep at most this share of its rows, and those are at most this share of the groups. */
#define MOST_SHARE 0.25

/* A filtered scan, among whose values in `column` are all those of some other column. */
typedef struct Bound {
    const Rel *scan;
    const Var *column;
    double share;
} Bound;

static Bound tighter(Bound a, Bound b)
{
    return b.scan && (!a.scan || b.share < a.share) ? b : a;
}

static Bound bound_of(const Rel *rel, const Var *column, const OpExpr *equality)
{
    ListCell *cell;

    check_stack_depth();
    if (!rel || !bms_is_member(column->varno, rel_output_columns(rel)))
        return (Bound){0};
    if (rel_is_scan(rel))
        return get_of(rel)->feed || tree_may_fail(rel) ? (Bound){0}
                                                       : (Bound){rel, column, rel->rows / get_of(rel)->rows};

    Bound bound = bound_of(rel->left, column, equality);
    if (rel->kind != REL_JOIN)
        return bound;
    bound = tighter(bound, bound_of(rel->right, column, equality));
    foreach (cell, rel->join_type == JOIN_INNER || rel->join_type == JOIN_SEMI ? rel->keys : NIL) {
        const OpExpr *key = lfirst(cell);

        for (int side = 0;
             side < 2 && key->opno == equality->opno && key->inputcollid == equality->inputcollid; side++) {
            const Var *other = list_nth(key->args, !side);

            if (equal(list_nth(key->args, side), column) && IsA(other, Var) &&
                other->vartype == column->vartype)
                bound = tighter(bound, bound_of(side == 0 ? rel->right : rel->left, other, equality));
        }
    }
    return bound;
}

/* The group that has the column as a key, with only rowwise operators above it; or NULL. */
static Rel *group_keyed_by(Rel *rel, const Var *column, const OpExpr *equality)
{
    while (rel->kind == REL_FILTER || rel->kind == REL_COMPUTE)
        rel = rel->left;
    for (int i = 0; rel->kind == REL_GROUP && i < list_length(rel->clauses); i++)
        if (equal(list_nth(rel->keys, i), column) && column->varcollid == equality->inputcollid &&
            list_nth_node(SortGroupClause, rel->clauses, i)->eqop == equality->opno)
            return rel;
    return NULL;
}

static void reduce_side(Algebra *algebra, const Rel *join, int side, const OpExpr *equality)
{
    Var *key = list_nth(equality->args, side), *other = list_nth(equality->args, !side);
    Rel *group = IsA(key, Var) && IsA(other, Var)
                     ? group_keyed_by(side == 0 ? join->left : join->right, key, equality)
                     : NULL;

    if (!group || !tree_reads_remote(group) || !can_ship((void *)equality))
        return;

    Bound bound = bound_of(side == 0 ? join->right : join->left, other, equality);
    if (!bound.scan || bound.share > MOST_SHARE || bound.scan->rows > group->rows * MOST_SHARE)
        return;

    const Rel *get = get_of(bound.scan);
    List *columns = NIL;
    ListCell *cell;

    foreach (cell, get->columns)
        columns = lappend(columns, algebra_column_for(algebra, lfirst(cell)));

    Rel *semi = rel_make(REL_JOIN, group->left, scan_into(bound.scan, get->members, columns));
    OpExpr *test = copyObjectImpl(equality);

    test->args = list_make2(key, replace_columns((void *)bound.column, get->columns, columns));
    semi->join_type = JOIN_SEMI;
    semi->keys = list_make1(test);
    semi->probe_distinct = list_make1_int(0);
    semi->rows = Max(group->left->rows * bound.share, 1);
    group->left = semi;
    group->rows = Min(group->rows, semi->rows);
}

void reduce_groups(Algebra *algebra, Rel *rel)
{
    ListCell *cell;

    if (!rel)
        return;
    check_stack_depth();
    reduce_groups(algebra, rel->left);
    reduce_groups(algebra, rel->right);
    foreach (cell, rel->kind == REL_JOIN && rel->join_type != JOIN_FULL ? rel->keys : NIL) {
        reduce_side(algebra, rel, 1, lfirst(cell));
        if (rel->join_type == JOIN_INNER || rel->join_type == JOIN_SEMI)
            reduce_side(algebra, rel, 0, lfirst(cell));
    }
}
