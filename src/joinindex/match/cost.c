/*
 * cost.c
 *    Unlike the join order's cost, this counts scans, and the blocks that their zone maps spare them.
 */
#include "postgres.h"

#include "access/table.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"

#include "engine/codec/segment.h"
#include "joinindex/block.h"
#include "joinindex/match/cost.h"
#include "plan/estimate.h"
#include "plan/optimize.h"
#include "plan/remote.h"
#include "plan/substitute.h"
#include "store/clustering.h"

#define SCAN_START_COST 2000.0
#define ZONE_ROW_COST 0.001 /* of opening a table, for each of its rows */
#define VALUE_COST 0.1
#define TEST_COST 2.0
#define BUILD_COST 4.0
#define GROUP_COST 4.0
#define NANOSECONDS 3.0 /* to the unit */

/* A join's keys narrow the scan beneath it. */
typedef struct Narrowing {
    Expr *column;
    double values;
} Narrowing;

double get_column_spread(const Rel *get, AttrNumber attribute)
{
    Oid table = get->members ? linitial_oid(get->members) : get->table;
    Relation relation = table_open(table, NoLock);
    double spread = column_spread(relation, member_attribute(get, table, attribute));

    table_close(relation, NoLock);
    return spread;
}

static double spread_of(const Rel *get, Expr *column)
{
    return (suppositions ? suppositions->spread : get_column_spread)(get, attribute_of_column(get, column));
}

List **conditions_by_column(const List *conditions, const Rel *get)
{
    int count = bms_prev_member(columns_used(get->columns), -1) + 1, column;
    List **by_column = palloc0(sizeof(List *) * Max(count, 0));
    ListCell *cell;

    foreach (cell, conditions)
        if (bms_get_singleton_member(columns_used(lfirst(cell)), &column) && column < count)
            by_column[column] = lappend(by_column[column], lfirst(cell));
    return by_column;
}

static double share_for_conditions(Estimator *estimator, const Rel *get, const List *conditions)
{
    List **by_column = conditions_by_column(conditions, get);
    double share = 1;
    ListCell *column;

    foreach (column, get->columns) {
        List *own = by_column[lfirst_node(Var, column)->varno];

        if (own)
            share *= Min(estimate_selectivity(estimator, own) + spread_of(get, lfirst(column)), 1);
    }
    return share;
}

/* For each row.  An OR over several columns is worked out row by row, and a join would have far fewer. */
static double cost_of_alternatives(const List *conditions)
{
    double cost = 0;
    ListCell *cell;

    foreach (cell, conditions)
        if (is_orclause(lfirst(cell)) && bms_num_members(columns_used(lfirst(cell))) > 1)
            cost += TEST_COST * list_length(pull_var_clause(lfirst(cell), 0));
    return cost;
}

static double scan_cost(Estimator *estimator, const Rel *top, const List *narrowings)
{
    Rel *get = unconstify(Rel *, top);
    List *conditions = NIL;
    ListCell *cell;

    for (; get->kind != REL_GET; get = get->left)
        conditions = list_concat(conditions, get->conditions);
    if (get->feed)
        return get->rows;
    estimate_rows(estimator, get);

    /* In a table of one block, nothing is worth finding out. */
    double share = get->rows > BLOCK_ROWS ? share_for_conditions(estimator, get, conditions) : 1;

    foreach (cell, narrowings) {
        const Narrowing *narrowing = lfirst(cell);

        if (narrowing->values < Min(get->rows / BLOCK_ROWS, VECTOR_ROWS) &&
            attribute_of_column(get, narrowing->column) > 0)
            share = Min(share, narrowing->values * Max(spread_of(get, narrowing->column),
                                                       1 / estimate_distinct(estimator, narrowing->column)));
    }
    if (suppositions)
        suppositions->note_scan(get, share);
    return SCAN_START_COST +
           get->rows * (ZONE_ROW_COST + share * (SCAN_ROW_COST + cost_of_alternatives(conditions))) +
           Min(top->rows, get->rows * share) * list_length(get->columns) * VALUE_COST;
}

static double cost_of(Estimator *estimator, const Rel *rel, List *narrowings)
{
    ListCell *cell;

    if (!rel || rel_is_scan(rel))
        return rel ? scan_cost(estimator, rel, narrowings) : 0;
    if (rel->kind == REL_COMPUTE || rel->kind == REL_FILTER)
        return cost_of(estimator, rel->left, narrowings);
    if (rel->kind != REL_JOIN)
        return cost_of(estimator, rel->left, NIL) + cost_of(estimator, rel->right, NIL) +
               (rel->left ? rel->left->rows : 0) + (rel->kind == REL_GROUP ? rel->rows * GROUP_COST : 0);
    narrowings = list_copy(narrowings);
    foreach (cell, rel->join_type == JOIN_INNER || rel->join_type == JOIN_SEMI ? rel->keys : NIL) {
        Narrowing *narrowing = palloc(sizeof(Narrowing));

        *narrowing = (Narrowing){strip_relabels(linitial(lfirst_node(OpExpr, cell)->args)), rel->right->rows};
        narrowings = lappend(narrowings, narrowing);
    }
    return cost_of(estimator, rel->left, narrowings) + cost_of(estimator, rel->right, NIL) + rel->rows +
           BUILD_COST * Min(rel->left->rows, rel->right->rows);
}

double tree_cost(Algebra *algebra, Rel *rel)
{
    rel = order_joins(algebra, rel);

    double cost = cost_of(estimator_create(algebra), rel, NIL);
    return tree_reads_remote(rel) ? cost + remote_planning->moving_time(algebra, rel) / NANOSECONDS : cost;
}
