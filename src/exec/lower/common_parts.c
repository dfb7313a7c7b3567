/*
 * common_parts.c
 *    Computes once what several expressions of one step have in common.
 *
 * Only parts that are evaluated for every row count, so sharing raises no error that was not there.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"

#include "engine/step/rowwise.h"
#include "exec/lower/lower.h"

#define MOST_PARTS 2000

typedef struct Part {
    Expr *expression;
    uint32 hash;
    bool is_shared;
} Part;

/* Lists the parts, inner ones first.  Returns a hash that is the same for equal expressions. */
static uint32 list_parts(Node *node, List **parts)
{
    uint32 hash = nodeTag(node);
    List *args = NIL;
    ListCell *cell;

    check_stack_depth();
    if (IsA(node, Var))
        return murmurhash32(((Var *)node)->varno);
    if (IsA(node, Const))
        return ((Const *)node)->constbyval ? (uint32)((Const *)node)->constvalue : 0;
    if (IsA(node, RelabelType))
        return list_parts((Node *)((RelabelType *)node)->arg, parts);
    if (IsA(node, OpExpr) || IsA(node, FuncExpr)) {
        args = IsA(node, OpExpr) ? ((OpExpr *)node)->args : ((FuncExpr *)node)->args;
        hash = IsA(node, OpExpr) ? ((OpExpr *)node)->opno : ((FuncExpr *)node)->funcid;
    } else if (IsA(node, CoerceViaIO)) {
        args = list_make1(((CoerceViaIO *)node)->arg);
    }
    foreach (cell, args)
        hash = murmurhash32(hash) ^ list_parts(lfirst(cell), parts);
    if (list_length(*parts) < MOST_PARTS) {
        Part *part = palloc(sizeof(Part));

        *part = (Part){(Expr *)node, hash, false};
        *parts = lappend(*parts, part);
    }
    return hash;
}

static void stand_for(Lowering *lowering, Part *part, Value value)
{
    Lowered *lowered = palloc(sizeof(Lowered));

    *lowered = (Lowered){part->expression, value};
    lowering->common = lappend(lowering->common, lowered);
    part->is_shared = true;
}

void share_common_parts(Lowering *lowering, Step *compute, List *expressions)
{
    List *parts = NIL;
    ListCell *cell, *later;

    foreach (cell, expressions)
        list_parts(lfirst(cell), &parts);
    foreach (cell, parts) {
        Part *part = lfirst(cell);
        Value value = NO_VALUE;

        if (part->is_shared)
            continue;
        for_each_from (later, parts, foreach_current_index(cell) + 1) {
            Part *other = lfirst(later);

            if (other->hash != part->hash || !equal(other->expression, part->expression) ||
                !columns_used(part->expression))
                continue;
            if (!value.term) {
                value = lower_expression(lowering, part->expression);
                value.term = term_column(lowering->job, compute_add(compute, value.term));
                stand_for(lowering, part, value);
            }
            stand_for(lowering, other, value);
        }
    }
}
