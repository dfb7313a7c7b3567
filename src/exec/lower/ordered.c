/*
 * ordered.c
 *    Lowers the aggregates that need their rows in order.  A window below the group sorts by the group's keys
 *    and theirs, and leaves each result on one row, from which the group takes it.
 */
#include "postgres.h"

#include "catalog/pg_aggregate.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"

#include "engine/step/rowwise.h"
#include "exec/lower/grouping.h"
#include "exec/lower/host.h"
#include "plan/window.h"

struct Ordered {
    List *identity; /* equal for aggregates that can share a window */
    OrderKey *keys;
    int key_count;
    WindowFunction function;
    ColumnView view;
    Step *window;
    Column *result;
    bool has_one_group; /* which exists even without rows */
};

static bool takes_fraction(Lowering *lowering, const Aggref *aggregate, double *fraction)
{
    Datum datum;
    bool is_null;

    if (!constant_datum(lowering, linitial(aggregate->aggdirectargs), &datum, &is_null) || is_null)
        return false;
    *fraction = DatumGetFloat8(datum);
    return *fraction >= 0 && *fraction <= 1;
}

static WindowKind kind_of(Lowering *lowering, const Aggref *aggregate, double *fraction)
{
    switch (aggregate->aggfnoid) {
    case F_STRING_AGG_TEXT_TEXT:
    case F_STRING_AGG_BYTEA_BYTEA:
        return WINDOW_JOINED;
    case F_MODE:
        return WINDOW_MODE;
    case F_PERCENTILE_DISC_FLOAT8_ANYELEMENT:
        return takes_fraction(lowering, aggregate, fraction) ? WINDOW_PERCENTILE_DISCRETE
                                                             : WINDOW_HOST_SUMMARY;
    case F_PERCENTILE_CONT_FLOAT8_FLOAT8:
        return takes_fraction(lowering, aggregate, fraction) ? WINDOW_PERCENTILE_CONTINUOUS
                                                             : WINDOW_HOST_SUMMARY;
    default:
        return WINDOW_HOST_SUMMARY;
    }
}

static void add_order(const GroupSteps *group, Ordered *self, const Aggref *aggregate, const Value *args)
{
    ListCell *cell;

    foreach (cell, aggregate->aggdistinct ? aggregate->aggdistinct : aggregate->aggorder) {
        SortGroupClause *clause = copyObject(lfirst_node(SortGroupClause, cell));
        const TargetEntry *target = get_sortgroupclause_tle(clause, aggregate->args);

        clause->tleSortGroupRef = 0;
        clause->nulls_first &= aggregate->aggkind == AGGKIND_NORMAL;
        self->keys[self->key_count++] =
            lower_order_key(group->lowering, group->derived, args[target->resno - 1], target->expr, clause);
        self->identity = lappend(self->identity, list_make3(target->expr, clause, aggregate->aggfilter));
    }

    /* The filter turns arguments into nulls, which must not pass for duplicates of real ones. */
    if (aggregate->aggdistinct && aggregate->aggfilter) {
        self->keys[self->key_count++] = (OrderKey){filter_among(aggregate, args)->column};
        self->identity = lappend(self->identity, aggregate->aggfilter);
    }
}

static Ordered *ordered_create(const GroupSteps *group, Aggref *aggregate, const Value *args,
                               const ColumnList *keys)
{
    Ordered *self = palloc0(sizeof(Ordered));
    WindowFunction *function = &self->function;

    self->has_one_group = keys->count == 0;
    self->keys = palloc(sizeof(OrderKey) * (keys->count + list_length(aggregate->aggorder) +
                                            list_length(aggregate->aggdistinct) + 1));
    for (int i = 0; i < keys->count; i++)
        self->keys[self->key_count++] = (OrderKey){keys->items[i]};
    function->kind = kind_of(group->lowering, aggregate, &function->fraction);
    function->distinct = aggregate->aggdistinct != NIL;

    /* PostgreSQL's ordered-set aggregates sort for themselves. */
    if (function->kind != WINDOW_HOST_SUMMARY || aggregate->aggkind == AGGKIND_NORMAL)
        add_order(group, self, aggregate, args);
    if (function->kind == WINDOW_HOST_SUMMARY) {
        HostResult host = host_aggregate_create(group->lowering, group->derived, aggregate, args,
                                                filter_among(aggregate, args), false);

        function->host = host.aggregate;
        function->host_shape = host.shape;
        self->view = host.view;
    } else {
        function->arg = args[0].term->column;
        function->parameter = function->kind == WINDOW_JOINED ? args[1].term->column : NULL;
        self->view = args[0].view;
    }
    return self;
}

List *lower_ordered_aggregates(GroupSteps *group, List *aggregates, List *arguments, const ColumnList *keys)
{
    Job *job = group->lowering->job;
    Step *top = group->derived;
    List *all = NIL;
    ListCell *cell, *args;

    forboth (cell, aggregates, args, arguments)
        all = lappend(all, aggregate_needs_order(lfirst(cell))
                               ? ordered_create(group, lfirst(cell), lfirst(args), keys)
                               : NULL);
    foreach (cell, all) {
        Ordered *self = lfirst(cell);

        if (!self)
            continue;
        for (int i = 0; i < foreach_current_index(cell) && !self->window; i++) {
            const Ordered *other = list_nth(all, i);

            self->window = other && equal(other->identity, self->identity) ? other->window : NULL;
        }
        if (!self->window)
            top = self->window = window_create(job, top, self->keys, self->key_count, keys->count);
        self->result = window_add(self->window, self->function);
        for (Step *above = top; above != self->window; above = above->input)
            column_list_append(job, &above->columns, self->result);
    }
    if (top != group->derived)
        group->derived = compute_create(job, top);
    return all;
}

Value finish_ordered(const GroupSteps *group, const Ordered *ordered)
{
    Job *job = group->lowering->job;
    Term *result = add_state(group, AGGREGATE_ANY, term_column(job, ordered->result), NULL);

    if (ordered->function.host && ordered->has_one_group)
        result = term_if(
            job,
            term_compare(job, EQUAL, add_state(group, AGGREGATE_COUNT, NULL, NULL), term_integer(job, 0)),
            host_aggregate_of_nothing(job, ordered->function.host, ordered->function.host_shape), result);
    return (Value){result, ordered->view};
}
