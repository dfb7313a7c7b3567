/*
 * contents.c
 *    A group's rows add up, so a change is further rows, negative for what has gone.  An index with no
 *    measures has a row for each joined row, and equal rows are interchangeable.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"

#include "joinindex/contents.h"
#include "joinindex/identity.h"
#include "joinindex/measure.h"
#include "plan/build.h"
#include "plan/optimize.h"
#include "plan/window.h"

List *all_values(const Definition *definition)
{
    List *values = NIL;

    for (int i = 0; i < list_length(definition->attributes); i++)
        values = lappend_int(values, i);
    return values;
}

int key_count(const Definition *definition, const List *values)
{
    int count = 0;

    while (count < list_length(values) && list_nth_int(values, count) < list_length(definition->keys))
        count++;
    return count;
}

static List *first_of(const List *list, int count)
{
    return list_truncate(list_copy(list), count);
}

static List *expressions_of(const Definition *definition, const List *values)
{
    List *all = definition_values(definition), *expressions = NIL;
    ListCell *cell;

    foreach (cell, values)
        expressions = lappend(expressions, list_nth(all, lfirst_int(cell)));
    return expressions;
}

Select stored_rows(const Backlog *backlog, List *values, bool numbered)
{
    Select rows = {backlog_get_stored(backlog)};
    ListCell *cell;

    foreach (cell, values)
        rows.outputs = lappend(rows.outputs, stored_column(backlog, rows.rel, lfirst_int(cell)));
    if (numbered) {
        rows.rel->attributes = lappend_int(rows.rel->attributes, ROW_NUMBER_ATTRIBUTE);
        rows.rel->columns =
            lappend(rows.rel->columns, algebra_column(backlog->algebra, INT8OID, -1, InvalidOid));
        rows.outputs = lappend(rows.outputs, llast(rows.rel->columns));
    }
    return rows;
}

static bool collect_columns(Node *node, List **columns)
{
    if (node && IsA(node, Var))
        *columns = list_append_unique(*columns, node);
    return expression_tree_walker(node, collect_columns, columns);
}

/* With `groups`, only for the joined rows that have their keys. */
static Select index_rows(const Backlog *backlog, RowAge age, List *values, const Select *groups)
{
    List *expressions = expressions_of(backlog->definition, values), *columns = NIL;
    int keys = key_count(backlog->definition, values);

    collect_columns((Node *)expressions, &columns);

    Select rows =
        age == ROWS_KEPT ? joined_rows_now(backlog, columns) : joined_rows_of_age(backlog, age, columns);

    if (!rows.rel)
        return rows;
    expressions = rows.outputs = replace_columns(expressions, columns, rows.outputs);
    if (groups)
        rows.rel = join_make(JOIN_SEMI, rows.rel, groups->rel, same_keys(backlog, rows, *groups));
    if (!backlog->definition->measures)
        return rows;

    Rel *group = group_by_identity(backlog->algebra, rows.rel, first_of(expressions, keys), &rows.outputs);

    for (int i = keys; i < list_length(values); i++)
        rows.outputs =
            lappend(rows.outputs, group_aggregate(backlog->algebra, group, list_nth(expressions, i)));
    if (keys > 0)
        return (Select){group, rows.outputs};

    /* With no key there is a group even of no rows. */
    Var *count = group_aggregate(backlog->algebra, group, linitial(backlog->definition->measures));

    return (Select){rel_filter(group, list_make1(measure_is_not_zero((Expr *)count))), rows.outputs};
}

Select index_rows_of_age(const Backlog *backlog, RowAge age, List *values)
{
    return index_rows(backlog, age, values, NULL);
}

Select rows_of_groups(const Backlog *backlog, Select groups)
{
    return index_rows(backlog, ROWS_KEPT, all_values(backlog->definition), &groups);
}

Select negated_rows(const Backlog *backlog, Select rows, List *values)
{
    List *expressions = expressions_of(backlog->definition, values);

    rows.outputs = list_copy(rows.outputs);
    for (int i = key_count(backlog->definition, values); rows.rel && i < list_length(values); i++)
        lfirst(list_nth_cell(rows.outputs, i)) =
            measure_negated(list_nth(expressions, i), list_nth(rows.outputs, i));
    return rows;
}

Select combined_rows(const Backlog *backlog, Select rows, List *values)
{
    List *expressions = expressions_of(backlog->definition, values), *outputs;
    int keys = key_count(backlog->definition, values);
    Rel *group = group_by_identity(backlog->algebra, rows.rel, first_of(rows.outputs, keys), &outputs);

    for (int i = keys; i < list_length(values); i++)
        outputs = lappend(outputs, combined_value(backlog->algebra, group, list_nth(expressions, i),
                                                  list_nth(rows.outputs, i)));
    return (Select){group, outputs};
}

/* Adds count(*), and the count that goes with each sum. */
static List *with_counts(const Definition *definition, const List *values)
{
    List *all = definition_values(definition);
    List *wider = list_append_unique_int(list_copy(values), list_length(definition->keys));

    for (int i = key_count(definition, values); i < list_length(values); i++) {
        const Aggref *companion = measure_companion(list_nth(all, list_nth_int(values, i)));

        if (companion)
            wider = list_append_unique_int(wider, position_in(all, companion));
    }
    return wider;
}

Select netted_rows(const Backlog *backlog, Select rows, List *values)
{
    List *expressions = expressions_of(backlog->definition, values);
    Select combined = combined_rows(backlog, rows, values);
    Expr *count =
        list_nth(combined.outputs, position_in(expressions, linitial(backlog->definition->measures)));

    for (int i = key_count(backlog->definition, values); i < list_length(values); i++) {
        const Aggref *companion = measure_companion(list_nth(expressions, i));

        if (companion)
            lfirst(list_nth_cell(combined.outputs, i)) =
                build_if(measure_is_not_zero(list_nth(combined.outputs, position_in(expressions, companion))),
                         list_nth(combined.outputs, i), NULL);
    }
    /* A condition that could fail must not meet the keys of a group that has gone. */
    return (Select){rel_barrier(rel_filter(combined.rel, list_make1(measure_is_not_zero(count)))),
                    combined.outputs};
}

static List *same_values(const Backlog *backlog, Select left, Select right, const List *values)
{
    List *attributes = NIL;
    ListCell *cell;

    foreach (cell, values)
        attributes = lappend_int(attributes, list_nth_int(backlog->definition->attributes, lfirst_int(cell)));
    return identity_conditions(first_of(left.outputs, list_length(values)),
                               first_of(right.outputs, list_length(values)),
                               null_attributes(backlog_get_stored(backlog), attributes, backlog->snapshot));
}

List *same_keys(const Backlog *backlog, Select left, Select right)
{
    return same_values(backlog, left, right,
                       first_of(all_values(backlog->definition), list_length(backlog->definition->keys)));
}

/* Rows that differ only in leaves that do not count are interchangeable too. */
static List *keys_that_count(const Backlog *backlog)
{
    List *values = NIL;
    ListCell *cell;

    foreach (cell, backlog->definition->keys)
        if ((leaves_used(backlog->definition, lfirst(cell)) & ~backlog->leaves) == 0)
            values = lappend_int(values, foreach_current_index(cell));
    return values;
}

Select removed_row_numbers(const Backlog *backlog)
{
    Algebra *algebra = backlog->algebra;
    List *values = keys_that_count(backlog);
    Select removed = index_rows_of_age(backlog, ROWS_REMOVED, values);

    if (!removed.rel)
        return removed;
    removed.rel = group_by_identity(algebra, removed.rel, removed.outputs, &removed.outputs);

    Select stored = stored_rows(backlog, values, true);
    Var *copies = group_aggregate(algebra, removed.rel, build_aggregate(F_COUNT_, NULL));
    List *conditions = same_values(backlog, stored, removed, values);
    Rel *numbered = rel_make(REL_NUMBER, removed.rel, NULL);

    numbered->columns = list_make1(algebra_column(algebra, INT8OID, -1, InvalidOid));

    Rel *window = rel_make(REL_WINDOW, join_make(JOIN_INNER, stored.rel, numbered, conditions), NULL);

    window_add_partition_key(window, linitial(numbered->columns), INT8_EQUAL_OPERATOR);

    Expr *is_removed = build_comparison(INT8_LESS_OR_EQUAL_OPERATOR,
                                        window_rank(algebra, window, F_ROW_NUMBER), (Expr *)copies);

    return (Select){rel_filter(window, list_make1(is_removed)), list_make1(llast(stored.outputs))};
}

static Select current_plain_rows(const Backlog *backlog, List *values)
{
    Select removed = removed_row_numbers(backlog), stored = stored_rows(backlog, values, removed.rel != NULL);

    if (removed.rel)
        stored =
            (Select){join_make(JOIN_ANTI, stored.rel, removed.rel,
                               list_make1(build_equality(llast(stored.outputs), linitial(removed.outputs)))),
                     first_of(stored.outputs, list_length(values))};

    Select rows = union_all(backlog->algebra, stored, index_rows_of_age(backlog, ROWS_ADDED, values));

    /* A condition that could fail, or tell what it sees, must not meet a row that has gone. */
    return (Select){backlog->removes_rows ? rel_fence(rows.rel) : rows.rel, rows.outputs};
}

Select current_rows(const Backlog *backlog, List *values)
{
    if (!backlog->definition->measures)
        return current_plain_rows(backlog, values);

    bool nets = backlog->record.head.has_negative_rows || backlog->removes_rows;
    List *wider = nets ? with_counts(backlog->definition, values) : values;
    Select rows = union_all(backlog->algebra, stored_rows(backlog, wider, false),
                            index_rows_of_age(backlog, ROWS_ADDED, wider));

    if (!nets)
        return rows;
    rows = union_all(backlog->algebra, rows,
                     negated_rows(backlog, index_rows_of_age(backlog, ROWS_REMOVED, wider), wider));
    rows = netted_rows(backlog, rows, wider);
    return (Select){rows.rel, first_of(rows.outputs, list_length(values))};
}
