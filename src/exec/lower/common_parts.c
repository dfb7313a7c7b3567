/*
 * common_parts.c
 *    Computes once what several expressions of one step have in common.
 *
 * A part is computed only if it is evaluated for every row, so sharing raises no error that was not there.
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
    bool is_guarded; /* by a CASE: it may use a shared part, but is no reason to compute one */
    bool is_shared;
} Part;

static uint32 list_parts(Node *node, bool is_guarded, List **parts);

static void list_parts_of_case(const CaseExpr *choice, bool is_guarded, List **parts)
{
    ListCell *cell;

    list_parts((Node *)(choice->arg ? choice->arg : linitial_node(CaseWhen, choice->args)->expr), is_guarded,
               parts);
    foreach (cell, choice->args)
        list_parts((Node *)lfirst_node(CaseWhen, cell)->result, true, parts);
    if (choice->defresult)
        list_parts((Node *)choice->defresult, true, parts);
}

/* Lists the parts, inner ones first.  Returns a hash that is the same for equal expressions. */
static uint32 list_parts(Node *node, bool is_guarded, List **parts)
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
        return list_parts((Node *)((RelabelType *)node)->arg, is_guarded, parts);
    if (IsA(node, CaseExpr))
        list_parts_of_case((CaseExpr *)node, is_guarded, parts);
    if (IsA(node, OpExpr) || IsA(node, FuncExpr)) {
        args = IsA(node, OpExpr) ? ((OpExpr *)node)->args : ((FuncExpr *)node)->args;
        hash = IsA(node, OpExpr) ? ((OpExpr *)node)->opno : ((FuncExpr *)node)->funcid;
    } else if (IsA(node, CoerceViaIO)) {
        args = list_make1(((CoerceViaIO *)node)->arg);
    }
    foreach (cell, args)
        hash = murmurhash32(hash) ^ list_parts(lfirst(cell), is_guarded, parts);
    if (list_length(*parts) < MOST_PARTS) {
        Part *part = palloc(sizeof(Part));

        *part = (Part){(Expr *)node, hash, is_guarded};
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
        list_parts(lfirst(cell), false, &parts);
    foreach (cell, parts) {
        Part *part = lfirst(cell);
        Value value = NO_VALUE;

        if (part->is_shared || part->is_guarded)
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
