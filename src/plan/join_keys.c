/*
 * join_keys.c
 *    Knows inner and semi joins, and the outer join of a MERGE that inserts.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "optimizer/paths.h"
#include "parser/parsetree.h"

#include "plan/algebra.h"
#include "plan/join_keys.h"

/* The table has at least so many rows for each of the source's. */
#define LEAST_RATIO 4

static bool is_constant_list(const List *items)
{
    ListCell *cell;

    foreach (cell, items)
        if (!IsA(lfirst(cell), Const) && !(IsA(lfirst(cell), List) && is_constant_list(lfirst(cell))))
            return false;
    return true;
}

static bool can_read_again(const RangeTblEntry *entry)
{
    if (entry->rtekind == RTE_VALUES)
        return is_constant_list(entry->values_lists);
    return entry->rtekind == RTE_RELATION && entry->relkind == RELKIND_RELATION && !entry->inh &&
           !entry->tablesample && !entry->securityQuals;
}

static bool equates_columns(const RestrictInfo *restriction)
{
    const OpExpr *equality = (const OpExpr *)restriction->clause;

    return restriction->can_join && OidIsValid(restriction->hashjoinoperator) &&
           IsA(strip_relabels(linitial(equality->args)), Var) &&
           IsA(strip_relabels(lsecond(equality->args)), Var);
}

static List *implied_equalities(PlannerInfo *root, RelOptInfo *table, const RelOptInfo *source)
{
    Relids both = bms_union(table->relids, source->relids);

#if PG_VERSION_NUM >= 160000
    return generate_join_implied_equalities(root, both, source->relids, table, NULL);
#else
    return generate_join_implied_equalities(root, both, source->relids, table);
#endif
}

static List *equalities_between(PlannerInfo *root, RelOptInfo *table, const RelOptInfo *source)
{
    const SpecialJoinInfo *special = root->join_info_list ? linitial(root->join_info_list) : NULL;
    bool is_outer = special && special->jointype != JOIN_SEMI;
    List *equalities = NIL;
    ListCell *cell;

    if (list_length(root->join_info_list) > 1 ||
        (is_outer && (special->jointype != JOIN_LEFT || !bms_equal(special->syn_righthand, table->relids))))
        return NIL;
    foreach (cell, is_outer ? table->joininfo : implied_equalities(root, table, source)) {
        const RestrictInfo *restriction = lfirst(cell);

        if (!(is_outer && restriction->is_pushed_down) && equates_columns(restriction) &&
            bms_equal(restriction->clause_relids, bms_union(table->relids, source->relids)))
            equalities = lappend(equalities, restriction->clause);
    }
    return equalities;
}

RelOptInfo *find_key_source(PlannerInfo *root, RelOptInfo *table, List **equalities)
{
    RelOptInfo *best = NULL;

    if (table->reloptkind != RELOPT_BASEREL || planner_rt_fetch(table->relid, root)->securityQuals)
        return NULL;
    for (int index = 1; index < root->simple_rel_array_size; index++) {
        RelOptInfo *source = root->simple_rel_array[index];

        if (!source || source == table || source->reloptkind != RELOPT_BASEREL ||
            !can_read_again(planner_rt_fetch(index, root)) || source->tuples > table->rows ||
            source->rows * LEAST_RATIO > table->rows || (best && source->rows >= best->rows))
            continue;

        List *found = equalities_between(root, table, source);

        if (found != NIL) {
            best = source;
            *equalities = found;
        }
    }
    return best;
}
