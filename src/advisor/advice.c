/*
 * advice.c
 *    Places the tables first, and then takes the remedies in the order of their gain for their space:
 *    replicas, sums, keys, and copies of rows.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/memutils.h"

#include "advisor/scheme.h"
#include "pg/session.h"

static void design(Advisor *advisor)
{
    set_for_now("search_path", "pg_catalog, pg_temp");
    propose_drops(advisor);
    propose_partitioning(advisor);
    propose_replicas(advisor);

    List *candidates = find_candidates(advisor);

    propose_join_indexes(advisor, candidates, true);
    propose_keys(advisor);
    propose_join_indexes(advisor, candidates, false);
}

Advice advise(double space_share, double node_rows, const char *what_if)
{
    /* A logged query's function must not begin a second run inside this one. */
    if (InSecurityRestrictedOperation())
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("cannot give advice within a security-restricted operation"));

    Advisor advisor = {
        .node_rows = node_rows,
        .scratch = AllocSetContextCreate(CurrentMemoryContext, "aisle forecast", ALLOCSET_DEFAULT_SIZES)};
    int level = NewGUCNestLevel();
    ListCell *cell;

    set_for_now("aisle.log_queries", "off");
    set_for_now("aisle.engine", "on");
    read_workload(&advisor);
    foreach (cell, advisor.tables)
        advisor.room += ((Table *)lfirst(cell))->whole ? 0 : ((Table *)lfirst(cell))->bytes * space_share;
    find_existing_indexes(&advisor);
    find_groups(&advisor);
    find_present_schemes(&advisor);
    foreach (cell, advisor.shapes) {
        Shape *shape = lfirst(cell);

        weigh_shape(&advisor, shape);
        shape->logged_cost = shape->proposed_cost = shape_cost(shape);
    }

    double allowed_bytes = advisor.room;

    if (what_if)
        judge_statements(&advisor, what_if);
    else
        design(&advisor);
    propose_total(&advisor);
    AtEOXact_GUC(false, level);
    return (Advice){advisor.proposals, advisor.milliseconds, allowed_bytes};
}
