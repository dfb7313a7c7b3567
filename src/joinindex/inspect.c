/*
 * inspect.c
 *    Holds the index's rows, with their backlog, against the definition's: each must cancel one.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_type.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "joinindex/catalog.h"
#include "joinindex/contents.h"
#include "joinindex/identity.h"
#include "joinindex/inspect.h"
#include "joinindex/measure.h"
#include "joinindex/run.h"
#include "plan/build.h"

typedef struct Verification {
    const Backlog *backlog;
    int64 wrong_rows;
} Verification;

/* A float's sum depends on the order of its rows, and which of two equal extremes is kept on chance. */
static List *exact_values(const Backlog *backlog)
{
    const Definition *definition = backlog->definition;
    List *values = all_values(definition);
    ListCell *cell;

    foreach (cell, definition->measures)
        if (!measure_subtracts(lfirst(cell)) &&
            (backlog->removes_rows || !equal_means_identical(lfirst(cell))))
            values = list_delete_int(values, list_length(definition->keys) + foreach_current_index(cell));
    return values;
}

static void verify(void *argument)
{
    Verification *verification = argument;
    const Backlog *backlog = verification->backlog;
    List *values = exact_values(backlog), *columns;
    Select held = current_rows(backlog, values), due = index_rows_of_age(backlog, ROWS_KEPT, values);

    if (backlog->definition->measures)
        held = netted_rows(backlog, held, values);
    held.outputs = lcons(build_int4(1), list_copy(held.outputs));
    due.outputs = lcons(build_int4(-1), list_copy(due.outputs));

    Select both = union_all(backlog->algebra, held, due);
    Rel *group = group_by_identity(backlog->algebra, both.rel, list_copy_tail(both.outputs, 1), &columns);
    Var *excess =
        group_aggregate(backlog->algebra, group, build_aggregate(F_SUM_INT4, linitial(both.outputs)));

    verification->wrong_rows = count_rows(
        backlog,
        rel_filter(group, list_make1(measure_is_not_zero(build_coalesce((Expr *)excess, build_int8(0))))));
}

/* From the query, since a definition that is refused has no algebra. */
static const char *kind_of(const Query *query)
{
    const List *from = query->jointree->fromlist;

    if (query->hasAggs || query->groupClause || query->distinctClause)
        return "aggregate";
    return list_length(from) == 1 && IsA(linitial(from), RangeTblRef) ? "single-table" : "multi-table";
}

IndexState inspect_join_index(Oid index, bool verifies)
{
    Algebra algebra = {algebra_root(NULL, NULL)};
    const Definition *kept = definition_of(index, true);

    if (!kept)
        return (IndexState){0};

    const Definition *definition = definition_copy(kept, &algebra);
    Relation view = table_open(index, NoLock);
    IndexState state = {kind_of(view_query(view)), named_tables(view), definition->refusal};

    table_close(view, NoLock);

    if (state.problem)
        return state;

    Backlog backlog = {&algebra, definition, record_read(index, GetActiveSnapshot()), GetActiveSnapshot(),
                       all_leaves(definition)};
    Verification verification = {&backlog};

    if (!backlog.record.cut)
        state.problem = backlog.record.problem ? backlog.record.problem : "it is not built";
    else
        state.problem = record_suits(&backlog.record, definition) ? backlog_read(&backlog) : OUT_OF_DATE;
    if (verifies && !state.problem)
        run_as_owner(definition->owner, verify, &verification);
    state.pending_changes = backlog.changes;
    state.wrong_rows = verification.wrong_rows;
    return state;
}
