/*
 * uses.c
 *    Finds the tables that a query reads, and the columns that it filters, joins and groups on.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"

#include "advisor/log/shape.h"

#define MOST_TABLES 64
#define MOST_USES 192

/* WITH queries that each read the one before twice would take time that doubles with each. */
#define MOST_STEPS 100000

typedef struct Search {
    ShapeDescription *found;
    int steps;
} Search;

typedef struct Level {
    Search *search;
    Query *query;
    const struct Level *outer;
    Query *compared; /* the subquery of the IN or ANY whose test is being read */
} Level;

/* A table's column, and which of the query's mentions of that table it comes through. */
typedef struct Source {
    TableColumn column;
    const RangeTblEntry *mention;
} Source;

typedef struct Tracing {
    const Level *level;
    List *sources;
    bool is_computed; /* the expression is more than a column, or a cast of one */
} Tracing;

static bool trace(Node *node, Tracing *tracing);

static const Level *level_above(const Level *level, Index count)
{
    for (; count > 0; count--)
        level = level->outer;
    return level;
}

static void trace_at(const Level *level, void *expression, Tracing *tracing)
{
    const Level *before = tracing->level;

    tracing->level = level;
    trace(expression, tracing);
    tracing->level = before;
}

static void trace_output(Query *query, const Level *outer, AttrNumber position, Tracing *tracing)
{
    Level level = {outer->search, query, outer};
    const TargetEntry *output = get_tle_by_resno(query->targetList, position);
    ListCell *cell;

    check_stack_depth();
    if (query->commandType != CMD_SELECT || !output || ++level.search->steps > MOST_STEPS)
        return;
    if (!query->setOperations)
        trace_at(&level, output->expr, tracing);
    else
        foreach (cell, query->rtable)
            if (lfirst_node(RangeTblEntry, cell)->rtekind == RTE_SUBQUERY)
                trace_output(lfirst_node(RangeTblEntry, cell)->subquery, &level, position, tracing);
}

static void trace_with_query(const RangeTblEntry *entry, const Level *level, AttrNumber position,
                             Tracing *tracing)
{
    const Level *owner = level_above(level, entry->ctelevelsup);
    ListCell *cell;

    foreach (cell, owner->query->cteList) {
        const CommonTableExpr *with = lfirst(cell);

        if (!with->cterecursive && strcmp(with->ctename, entry->ctename) == 0)
            trace_output((Query *)with->ctequery, owner, position, tracing);
    }
}

static void trace_var(const Var *var, Tracing *tracing)
{
    const Level *level = level_above(tracing->level, var->varlevelsup);
    const RangeTblEntry *entry = rt_fetch(var->varno, level->query->rtable);

    if (var->varattno <= 0)
        return;
    if (entry->rtekind == RTE_RELATION) {
        Source *source = palloc(sizeof *source);

        *source = (Source){{entry->relid, var->varattno}, entry};
        tracing->sources = lappend(tracing->sources, source);
    }
    if (entry->rtekind == RTE_SUBQUERY)
        trace_output(entry->subquery, level, var->varattno, tracing);
    if (entry->rtekind == RTE_CTE)
        trace_with_query(entry, level, var->varattno, tracing);
    if (entry->rtekind == RTE_JOIN)
        trace_at(level, list_nth(entry->joinaliasvars, var->varattno - 1), tracing);
#if PG_VERSION_NUM >= 180000
    if (entry->rtekind == RTE_GROUP)
        trace_at(level, list_nth(entry->groupexprs, var->varattno - 1), tracing);
#endif
}

static bool trace(Node *node, Tracing *tracing)
{
    /* No order of the rows helps a condition on what is made from many of them. */
    if (!node || IsA(node, Aggref) || IsA(node, WindowFunc) || IsA(node, GroupingFunc) || IsA(node, SubLink))
        return false;
    node = strip_implicit_coercions(node);
    if (IsA(node, Var)) {
        trace_var((Var *)node, tracing);
    } else if (IsA(node, Param) && ((Param *)node)->paramkind == PARAM_SUBLINK && tracing->level->compared) {
        trace_output(tracing->level->compared, tracing->level, (AttrNumber)((Param *)node)->paramid, tracing);
    } else {
        tracing->is_computed |= !IsA(node, RelabelType) && !IsA(node, CollateExpr) && !IsA(node, Const);
        expression_tree_walker(node, trace, tracing);
    }
    return false;
}

static Tracing traced(const Level *level, void *expression)
{
    Tracing tracing = {level};

    trace(expression, &tracing);
    return tracing;
}

static void add_use(const Level *level, ColumnUse use)
{
    List **uses = &level->search->found->uses;
    ColumnUse mirrored = {use.kind, use.other, use.column};
    ListCell *cell;

    foreach (cell, *uses)
        if (memcmp(lfirst(cell), &use, sizeof use) == 0 || memcmp(lfirst(cell), &mirrored, sizeof use) == 0)
            return;
    if (list_length(*uses) < MOST_USES)
        *uses = lappend(*uses, memcpy(palloc(sizeof use), &use, sizeof use));
}

static void add_uses(const Level *level, UseKind kind, List *sources)
{
    ListCell *cell;

    foreach (cell, sources)
        add_use(level, (ColumnUse){kind, ((Source *)lfirst(cell))->column});
}

static void add_filter(const Level *level, UseKind kind, void *tested)
{
    Tracing tracing = traced(level, tested);

    add_uses(level, tracing.is_computed ? USE_OTHER : kind, tracing.sources);
}

static UseKind kind_of_operator(Oid operator)
{
    List *meanings;

#if PG_VERSION_NUM >= 180000
    meanings = get_op_index_interpretation(operator);

    int strategy = meanings ? (int)((OpIndexInterpretation *)linitial(meanings))->cmptype : InvalidStrategy;
#else
    meanings = get_op_btree_interpretation(operator);

    int strategy = meanings ? ((OpBtreeInterpretation *)linitial(meanings))->strategy : InvalidStrategy;
#endif
    return strategy == BTEqualStrategyNumber                                ? USE_EQUALITY
           : strategy != InvalidStrategy && strategy <= BTMaxStrategyNumber ? USE_RANGE
                                                                            : USE_OTHER;
}

static void add_comparison(const Level *level, UseKind kind, List *sides)
{
    Tracing left = traced(level, linitial(sides)), right = traced(level, lsecond(sides));
    ListCell *left_cell, *right_cell;

    if (left.sources == NIL || right.sources == NIL) {
        add_filter(level, kind, left.sources ? linitial(sides) : lsecond(sides));
        return;
    }
    foreach (left_cell, left.sources) {
        foreach (right_cell, right.sources) {
            const Source *one = lfirst(left_cell), *other = lfirst(right_cell);

            if (kind == USE_EQUALITY && one->mention != other->mention && !left.is_computed &&
                !right.is_computed)
                add_use(level, (ColumnUse){USE_JOIN, one->column, other->column});
            else
                add_uses(level, USE_OTHER, list_make2(lfirst(left_cell), lfirst(right_cell)));
        }
    }
}

static void add_condition(const Level *level, Node *condition)
{
    const OpExpr *comparison = (OpExpr *)condition;
    const ScalarArrayOpExpr *membership = (ScalarArrayOpExpr *)condition;
    ListCell *cell;

    check_stack_depth();
    if (!condition)
        return;
    if (is_andclause(condition) || is_orclause(condition) ||
        (is_notclause(condition) && IsA(get_notclausearg(condition), SubLink))) {
        foreach (cell, ((BoolExpr *)condition)->args)
            add_condition(level, lfirst(cell));
    } else if (IsA(condition, SubLink)) {
        Level testing = *level;

        testing.compared = (Query *)((SubLink *)condition)->subselect;
        add_condition(&testing, ((SubLink *)condition)->testexpr);
    } else if (IsA(condition, OpExpr) && list_length(comparison->args) == 2) {
        add_comparison(level, kind_of_operator(comparison->opno), comparison->args);
    } else if (IsA(condition, ScalarArrayOpExpr)) {
        add_comparison(level, kind_of_operator(membership->opno), membership->args);
    } else if (IsA(condition, NullTest) && ((NullTest *)condition)->nulltesttype == IS_NULL) {
        add_filter(level, USE_EQUALITY, ((NullTest *)condition)->arg);
    } else {
        /* A boolean column alone is as good as one that is compared with true. */
        add_filter(level, USE_EQUALITY,
                   is_notclause(condition) ? (Node *)get_notclausearg(condition) : condition);
    }
}

static void add_keys(const Level *level, UseKind kind, List *clauses, List *targets)
{
    ListCell *cell;

    foreach (cell, clauses)
        add_uses(level, kind, traced(level, get_sortgroupclause_expr(lfirst(cell), targets)).sources);
}

static bool search_node(Node *node, Level *level);

static void search_query(Search *search, Query *query, const Level *outer)
{
    Level level = {search, query, outer};
    ListCell *cell;

    foreach (cell, query->rtable) {
        const RangeTblEntry *entry = lfirst(cell);

        if (entry->rtekind == RTE_RELATION && entry->relkind != RELKIND_VIEW &&
            list_length(search->found->tables) < MOST_TABLES)
            search->found->tables = list_append_unique_oid(search->found->tables, entry->relid);
    }
    query_tree_walker(query, search_node, &level, QTW_IGNORE_JOINALIASES);
#if PG_VERSION_NUM >= 170000
    add_condition(&level, query->mergeJoinCondition);
#endif
    add_condition(&level, query->havingQual);
    add_keys(&level, USE_GROUP, query->groupClause, query->targetList);
    add_keys(&level, USE_GROUP, query->distinctClause, query->targetList);
}

static bool search_node(Node *node, Level *level)
{
    if (!node)
        return false;
    if (IsA(node, Query)) {
        search_query(level->search, (Query *)node, level);
        return false;
    }
    expression_tree_walker(node, search_node, level);
    if (IsA(node, FromExpr))
        add_condition(level, ((FromExpr *)node)->quals);
    if (IsA(node, JoinExpr))
        add_condition(level, ((JoinExpr *)node)->quals);
    if (IsA(node, Aggref) && ((Aggref *)node)->aggdistinct)
        add_keys(level, USE_DISTINCT, ((Aggref *)node)->aggdistinct, ((Aggref *)node)->args);
    return false;
}

void find_column_uses(Query *query, ShapeDescription *description)
{
    search_query(&(Search){description}, query, NULL);
}
