/*
 * apply.c
 *    A change to a group is appended, so it costs nothing for the groups that it leaves alone.  Once such
 *    rows are a third of the index, each group's are combined.
 *
 * Every step reads in the backlog's snapshot, which sees none of the steps before it.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "joinindex/contents.h"
#include "joinindex/fold/apply.h"
#include "joinindex/measure.h"
#include "joinindex/remote.h"
#include "joinindex/run.h"
#include "plan/build.h"

#define ROWS_NOT_WORTH_COMBINING 512

static RecordHead replace_rows(const Backlog *backlog, Select rows)
{
    Relation view = table_open(backlog->definition->index, NoLock);

    erase_index_rows(view, backlog->snapshot);
    table_close(view, NoLock);
    return (RecordHead){.compact_rows = write_index_rows(backlog, rows)};
}

RecordHead build_rows(const Backlog *backlog)
{
    return replace_rows(backlog, index_rows_of_age(backlog, ROWS_KEPT, all_values(backlog->definition)));
}

static const Aggref *measure_at(const Backlog *backlog, int value)
{
    return list_nth(definition_values(backlog->definition), value);
}

static bool all_subtract(const Definition *definition)
{
    ListCell *cell;

    foreach (cell, definition->measures)
        if (!measure_subtracts(lfirst(cell)))
            return false;
    return true;
}

/* Leaves out the groups in which the changes cancel, as when an update touches no column of the index. */
static Select changed_groups(const Backlog *backlog)
{
    List *values = all_values(backlog->definition), *differs = NIL;
    Select added = index_rows_of_age(backlog, ROWS_ADDED, values);
    Select removed = negated_rows(backlog, index_rows_of_age(backlog, ROWS_REMOVED, values), values);

    if (!added.rel || !removed.rel)
        return added.rel ? added : removed;

    Select rows = combined_rows(backlog, union_all(backlog->algebra, added, removed), values);

    for (int i = list_length(backlog->definition->keys); i < list_length(values); i++)
        differs = lappend(differs, measure_subtracts(measure_at(backlog, i))
                                       ? measure_is_not_zero(list_nth(rows.outputs, i))
                                       : build_null_test(list_nth(rows.outputs, i), IS_NOT_NULL));
    return (Select){rel_filter(rows.rel, list_make1(list_length(differs) > 1 ? make_orclause(differs)
                                                                             : linitial(differs))),
                    rows.outputs};
}

/* The groups that have lost a row, but for those whose only such measures are extremes that other rows hold.
 */
static Select broken_groups(const Backlog *backlog)
{
    List *values = all_values(backlog->definition), *breaks = NIL;
    Select removed = index_rows_of_age(backlog, ROWS_REMOVED, values),
           stored = stored_rows(backlog, values, false);

    for (int i = list_length(backlog->definition->keys); i < list_length(values); i++)
        if (!measure_subtracts(measure_at(backlog, i)) && !OidIsValid(measure_order(measure_at(backlog, i))))
            return removed;

    Select touched = index_rows_of_age(backlog, ROWS_REMOVED, values);

    stored.rel = join_make(JOIN_SEMI, stored.rel, touched.rel, same_keys(backlog, stored, touched));
    stored = combined_rows(backlog, stored, values);
    for (int i = list_length(backlog->definition->keys); i < list_length(values); i++) {
        const Aggref *measure = measure_at(backlog, i);

        if (measure_subtracts(measure))
            continue;

        OpExpr *stays = (OpExpr *)build_comparison(measure_order(measure), list_nth(stored.outputs, i),
                                                   list_nth(removed.outputs, i));

        stays->inputcollid = measure->inputcollid;
        breaks = lappend(breaks, make_notclause((Expr *)stays));
    }
    return (Select){join_make(JOIN_SEMI, removed.rel, stored.rel,
                              lappend(same_keys(backlog, removed, stored),
                                      list_length(breaks) > 1 ? make_orclause(breaks) : linitial(breaks))),
                    removed.outputs};
}

static Select among_broken_groups(const Backlog *backlog, Select rows, JoinType type)
{
    Select broken = broken_groups(backlog);

    return (Select){join_make(type, rows.rel, broken.rel, same_keys(backlog, rows, broken)), rows.outputs};
}

static RecordHead apply_to_groups(const Backlog *backlog)
{
    List *values = all_values(backlog->definition);
    RecordHead head = backlog->record.head;
    Select changed = changed_groups(backlog);

    if (backlog->removes_rows && !all_subtract(backlog->definition)) {
        Select stored = among_broken_groups(backlog, stored_rows(backlog, values, true), JOIN_SEMI);
        int64 deleted = delete_index_rows(backlog, (Select){stored.rel, list_make1(llast(stored.outputs))});

        if (deleted > 0) {
            head.compact_rows +=
                write_index_rows(backlog, rows_of_groups(backlog, broken_groups(backlog))) - deleted;
            changed = among_broken_groups(backlog, changed, JOIN_ANTI);
        }
    }

    int64 appended = write_index_rows(backlog, changed);

    head.appended_rows += appended;
    head.has_negative_rows |= appended > 0 && backlog->removes_rows;
    return head;
}

static RecordHead combine_groups(const Backlog *backlog)
{
    List *values = all_values(backlog->definition);
    Backlog later = *backlog;

    CommandCounterIncrement();
    PushCopiedSnapshot(backlog->snapshot);
    UpdateActiveSnapshotCommandId();
    later.snapshot = GetActiveSnapshot();

    RecordHead head = replace_rows(&later, netted_rows(&later, stored_rows(&later, values, false), values));

    PopActiveSnapshot();
    return head;
}

RecordHead apply_backlog(const Backlog *backlog)
{
    if (backlog->changes == 0)
        return backlog->record.head;
    if (!backlog->definition->measures) {
        delete_index_rows(backlog, removed_row_numbers(backlog));
        write_index_rows(backlog, index_rows_of_age(backlog, ROWS_ADDED, all_values(backlog->definition)));
        return backlog->record.head;
    }

    RecordHead head = apply_to_groups(backlog);

    return head.appended_rows > head.compact_rows / 2 + ROWS_NOT_WORTH_COMBINING ? combine_groups(backlog)
                                                                                 : head;
}
