/*
 * window.c
 *    Makes one REL_WINDOW for each set of keys, whatever the frames, so that each is sorted once.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "common/int.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "plan/build.h"
#include "plan/deferral.h"
#include "plan/window.h"

/* What is translated before the windows are stacked on the scope's rows. */
typedef struct Windowing {
    Scope *scope;
    List *rels;
} Windowing;

Expr *window_value(const Scope *scope, const WindowFunc *function)
{
    ListCell *known, *value;

    forboth (known, scope->windows->expressions, value, scope->windows->columns)
        if (equal(lfirst(known), function))
            return copyObject(lfirst(value));
    elog(ERROR, "could not find a window function");
}

/* The keys of a window, computed on top of the scope's rows.  It has no input yet. */
static Rel *window_over(Scope *scope, List *partition_clauses, List *order_clauses)
{
    Rel *window = rel_make(REL_WINDOW, NULL, NULL);
    ListCell *cell;

    window->partition_keys = list_length(partition_clauses);
    foreach (cell, list_concat_copy(partition_clauses, order_clauses)) {
        SortGroupClause *clause = copyObject(lfirst_node(SortGroupClause, cell));
        Expr *key = translate_operand(scope, get_sortgroupclause_expr(clause, scope->query->targetList));

        if (!OidIsValid(clause->sortop))
            refuse(scope->translator, "the query partitions by a type that cannot be sorted");
        if (scope->translator->refusal)
            break;
        clause->tleSortGroupRef = 0;
        window->keys = lappend(window->keys, rel_compute(&scope->translator->algebra, &scope->rel, key));
        window->clauses = lappend(window->clauses, clause);
    }
    return window;
}

static Rel *window_for(Windowing *self, const WindowClause *clause)
{
    Rel *window = window_over(self->scope, clause->partitionClause, clause->orderClause);
    ListCell *cell;

    foreach (cell, self->rels) {
        Rel *other = lfirst(cell);

        if (other->partition_keys == window->partition_keys && equal(other->keys, window->keys) &&
            equal(other->clauses, window->clauses))
            return other;
    }
    self->rels = lappend(self->rels, window);
    return window;
}

static WindowClause *frame_of(const Scope *scope, const WindowClause *clause)
{
    WindowClause *frame = makeNode(WindowClause);
    Scope ungrouped = *scope;

    ungrouped.groups = NULL;
    ungrouped.is_closed = true;
    frame->frameOptions = clause->frameOptions & ~(FRAMEOPTION_NONDEFAULT | FRAMEOPTION_BETWEEN);
    frame->startOffset = (Node *)translate_operand(&ungrouped, clause->startOffset);
    frame->endOffset = (Node *)translate_operand(&ungrouped, clause->endOffset);
    frame->startInRangeFunc = clause->startInRangeFunc;
    frame->endInRangeFunc = clause->endInRangeFunc;
    frame->inRangeColl = clause->inRangeColl;
    frame->inRangeAsc = clause->inRangeAsc;
    if (columns_used(frame))
        refuse(scope->translator, "a window frame depends on an outer query");
    return frame;
}

static Aggref *call_of(Oid function, Oid type, Oid collation, List *args)
{
    Aggref *call = makeNode(Aggref);
    ListCell *cell;

    call->aggfnoid = function;
    call->aggtype = type;
    call->aggcollid = collation;
    call->aggkind = AGGKIND_NORMAL;
    call->aggno = call->aggtransno = call->location = -1;
    foreach (cell, args) {
        call->aggargtypes = lappend_oid(call->aggargtypes, exprType(lfirst(cell)));
        call->args =
            lappend(call->args, makeTargetEntry(lfirst(cell), (AttrNumber)(foreach_current_index(cell) + 1),
                                                NULL, false));
    }
    return call;
}

static Expr *add_call(Algebra *algebra, Rel *window, Aggref *call, WindowClause *frame)
{
    window->columns = lappend(window->columns, algebra_column_for(algebra, (Expr *)call));
    window->expressions = lappend(window->expressions, call);
    window->frames = lappend(window->frames, frame);
    return copyObject(llast(window->columns));
}

/* PostgreSQL has an error of its own for one that changes its state as it ends. */
static bool final_function_only_reads(Oid aggregate)
{
    return DatumGetChar(GetSysCacheOid1(AGGFNOID, Anum_pg_aggregate_aggfinalmodify,
                                        ObjectIdGetDatum(aggregate))) == AGGMODIFY_READ_ONLY &&
           DatumGetChar(GetSysCacheOid1(AGGFNOID, Anum_pg_aggregate_aggmfinalmodify,
                                        ObjectIdGetDatum(aggregate))) == AGGMODIFY_READ_ONLY;
}

/* The aggregate is taken apart as it would be for a group. */
static Expr *add_aggregate(Scope *scope, Rel *window, Aggref *call, WindowClause *frame)
{
    Rel *parts = rel_make(REL_GROUP, NULL, NULL);
    Scope grouped = *scope;

    if (!final_function_only_reads(call->aggfnoid))
        refuse(scope->translator, "the query uses %s over a window", get_func_name(call->aggfnoid));
    grouped.groups = &(Grouping){.rel = parts};

    Expr *value = translate_aggregate(&grouped, call);
    window->columns = list_concat(window->columns, parts->columns);
    window->expressions = list_concat(window->expressions, parts->expressions);
    while (list_length(window->frames) < list_length(window->columns))
        window->frames = lappend(window->frames, frame);
    return value;
}

static Expr *add_fetch(Algebra *algebra, Rel *window, Oid function, Expr *value, List *args,
                       WindowClause *frame)
{
    return add_call(algebra, window,
                    call_of(function, exprType((Node *)value), exprCollation((Node *)value),
                            lcons(value, list_copy_tail(args, 1))),
                    frame);
}

/* For lag and its like.  An argument that may fail is evaluated only for a row that is fetched, from its
 * columns. */
static Expr *add_other_rows_value(Algebra *algebra, Rel *window, Oid function, List *args,
                                  WindowClause *frame)
{
    List *columns = list_concat_unique(NIL, pull_var_clause(linitial(args), 0)), *fetched = NIL;
    ListCell *cell;

    if (!may_fail(linitial(args)))
        return add_fetch(algebra, window, function, linitial(args), args, frame);
    foreach (cell, columns)
        fetched = lappend(fetched, add_fetch(algebra, window, function, lfirst(cell), args, frame));
    return build_if(add_fetch(algebra, window, function, (Expr *)makeBoolConst(true, false), args, frame),
                    replace_columns(linitial(args), columns, fetched), NULL);
}

static bool fetches_other_row(Oid function)
{
    return function == F_LAG_ANYELEMENT || function == F_LAG_ANYELEMENT_INT4 ||
           function == F_LEAD_ANYELEMENT || function == F_LEAD_ANYELEMENT_INT4 || function == F_FIRST_VALUE ||
           function == F_LAST_VALUE || function == F_NTH_VALUE;
}

/* The default is evaluated only where the offset leads out of the partition. */
static Expr *add_with_default(Scope *scope, Rel *window, const WindowFunc *function, List *args,
                              WindowClause *frame)
{
    Oid plain = function->winfnoid == F_LAG_ANYCOMPATIBLE_INT4_ANYCOMPATIBLE ? F_LAG_ANYELEMENT_INT4
                                                                             : F_LEAD_ANYELEMENT_INT4;
    Aggref *found =
        call_of(plain, BOOLOID, InvalidOid, list_make2(makeBoolConst(true, false), lsecond(args)));
    Expr *value = add_other_rows_value(&scope->translator->algebra, window, plain,
                                       list_make2(linitial(args), lsecond(args)), frame);
    Expr *outside = make_andclause(
        list_make2(build_null_test(add_call(&scope->translator->algebra, window, found, frame), IS_NULL),
                   build_null_test(lsecond(args), IS_NOT_NULL)));
    Expr *choice = build_if(outside, lthird(args), value);

    castNode(CaseExpr, choice)->casecollid = function->wincollid;
    return choice;
}

/* There PostgreSQL seeks the current row among its peers, though the frame does not hold it. */
static bool skips_ties_beside_the_row(int options)
{
    return (options & FRAMEOPTION_ROWS) && (options & FRAMEOPTION_EXCLUDE_TIES) &&
           (options & (FRAMEOPTION_START_OFFSET_FOLLOWING | FRAMEOPTION_END_OFFSET_PRECEDING));
}

static Expr *add_function(Scope *scope, Rel *window, const WindowFunc *function, WindowClause *frame)
{
    Oid id = function->winfnoid;
    List *args = NIL;
    ListCell *cell;

    foreach (cell, function->args)
        args = lappend(args, translate_operand(scope, lfirst(cell)));
    if (scope->translator->refusal)
        return NULL;

    Aggref *call = call_of(id, function->wintype, function->wincollid, args);
    call->inputcollid = function->inputcollid;
    if (function->winagg) {
        call->aggstar = function->winstar;
        call->aggfilter = translate_operand(scope, (Node *)function->aggfilter);
        return scope->translator->refusal ? NULL : add_aggregate(scope, window, call, frame);
    }
    if (id >= FirstGenbkiObjectId || !user_may_execute(id))
        refuse(scope->translator, "the query uses the window function %s", get_func_name(id));
    if ((id == F_FIRST_VALUE || id == F_LAST_VALUE || id == F_NTH_VALUE) &&
        skips_ties_beside_the_row(frame->frameOptions))
        refuse(scope->translator, "the query uses %s with EXCLUDE TIES in a frame beside the current row",
               get_func_name(id));
    if (list_length(args) == 3)
        return add_with_default(scope, window, function, args, frame);
    if (fetches_other_row(id) && may_fail(linitial(args)))
        return add_other_rows_value(&scope->translator->algebra, window, id, args, frame);
    return add_call(&scope->translator->algebra, window, call, frame);
}

static bool find_functions(Node *node, List **functions)
{
    if (node && IsA(node, WindowFunc))
        *functions = list_append_unique(*functions, node);
    return expression_tree_walker(node, find_functions, functions);
}

static const WindowClause *clause_of(const Query *query, const WindowFunc *function)
{
    ListCell *cell;

    foreach (cell, query->windowClause)
        if (lfirst_node(WindowClause, cell)->winref == function->winref)
            return lfirst(cell);
    elog(ERROR, "could not find window clause %u", function->winref);
}

/* Windows with fewer partition keys come last, since a condition must pass them to reach the others. */
static int more_partitioned_first(const ListCell *a, const ListCell *b)
{
    return ((Rel *)lfirst(b))->partition_keys - ((Rel *)lfirst(a))->partition_keys;
}

void translate_windows(Scope *scope)
{
    Windowing self = {scope};
    Grouping *windows = palloc0(sizeof(Grouping));
    ListCell *cell;

    if (!scope->query->hasWindowFuncs)
        return;
    find_functions((Node *)scope->query->targetList, &windows->expressions);
    foreach (cell, windows->expressions) {
        const WindowClause *clause = clause_of(scope->query, lfirst(cell));
        Rel *window = window_for(&self, clause);

        windows->columns =
            lappend(windows->columns, add_function(scope, window, lfirst(cell), frame_of(scope, clause)));
    }
    if (scope->translator->refusal)
        return;
    list_sort(self.rels, more_partitioned_first);
    foreach (cell, self.rels) {
        ((Rel *)lfirst(cell))->left = scope->rel;
        scope->rel = lfirst(cell);
    }
    scope->windows = windows;
}

Expr *window_rank(Algebra *algebra, Rel *window, Oid function)
{
    WindowClause *frame = makeNode(WindowClause);

    frame->frameOptions = FRAMEOPTION_DEFAULTS;
    return add_call(algebra, window, call_of(function, INT8OID, InvalidOid, NIL), frame);
}

Expr *rank_at_most(Expr *rank, int64 most)
{
    return build_comparison(INT8_LESS_OR_EQUAL_OPERATOR, rank, build_int8(most));
}

bool window_add_partition_key(Rel *window, Var *key, Oid equality)
{
    SortGroupClause *clause = makeNode(SortGroupClause);

    clause->eqop = equality;
    clause->sortop = get_ordering_op_for_equality_op(equality, true);
    clause->hashable = true;
    window->keys = lcons(key, list_copy(window->keys));
    window->clauses = lcons(clause, list_copy(window->clauses));
    window->partition_keys++;
    return OidIsValid(clause->sortop);
}

static void keep_first_ranks(Scope *scope, Rel *window, Oid function, int64 most)
{
    Expr *rank = window_rank(&scope->translator->algebra, window, function);

    window->left = scope->rel;
    scope->rel = rel_filter(window, list_make1(rank_at_most(rank, most)));
}

/* PostgreSQL evaluates these before it drops any row. */
static void check_targets(Scope *scope, const char *clause)
{
    if (scope->query->hasTargetSRFs || contain_volatile_functions((Node *)scope->query->targetList))
        refuse(scope->translator, "the query uses %s with a volatile or set-returning function", clause);
}

void translate_distinct_on(Scope *scope)
{
    const Query *query = scope->query;
    List *order = NIL;
    ListCell *cell;

    check_targets(scope, "DISTINCT ON");
    foreach (cell, query->sortClause)
        if (!list_member(query->distinctClause, lfirst(cell)))
            order = lappend(order, lfirst(cell));
    keep_first_ranks(scope, window_over(scope, query->distinctClause, order), F_ROW_NUMBER, 1);
}

static int64 row_count(Scope *scope, Node *expression)
{
    const Const *count = expression
                             ? (Const *)eval_const_expressions(scope->translator->algebra.root, expression)
                             : (Const *)build_int8(0);

    if (IsA(count, Const) && !count->constisnull && DatumGetInt64(count->constvalue) >= 0)
        return DatumGetInt64(count->constvalue);
    refuse(scope->translator, "the query uses WITH TIES with a count or an offset that is not known yet");
    return 0;
}

void translate_ties(Scope *scope)
{
    int64 count = row_count(scope, scope->query->limitCount), most;

    check_targets(scope, "WITH TIES");
    if (pg_add_s64_overflow(count, row_count(scope, scope->query->limitOffset), &most))
        most = PG_INT64_MAX;
    keep_first_ranks(scope, window_over(scope, NIL, scope->query->sortClause), F_RANK_, count > 0 ? most : 0);
}

bool aggregate_takes_any_order(const Aggref *aggregate)
{
    static const char *const names[] = {"count", "sum", "avg", "min", "max"};

    for (size_t i = 0; i < lengthof(names); i++)
        if (aggregate->aggfnoid < FirstGenbkiObjectId &&
            strcmp(get_func_name(aggregate->aggfnoid), names[i]) == 0)
            return aggregate->aggtype != INTERVALOID;
    return false;
}

bool aggregate_needs_order(const Aggref *aggregate)
{
    return aggregate->aggorder || (aggregate->aggdistinct && !aggregate_takes_any_order(aggregate));
}
