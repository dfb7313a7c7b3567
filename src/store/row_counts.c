/*
 * row_counts.c
 *    Keeps the meta page's count of rows roughly right, without making every writer queue for that page.
 *
 * A backend passes on its changes once they amount to a noticeable share of the table.  VACUUM counts afresh.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "utils/memutils.h"

#include "store/meta.h"
#include "store/statistics.h"

#define MOST_UNCOUNTED_ROWS 256
#define NOTICEABLE_SHARE 16

typedef struct Change {
    Oid table;
    RelFileLocator locator;
    SubTransactionId subtransaction;
    int64 rows;
    int64 tail_rows;
} Change;

/* Those of an open subtransaction, and of the ones under it, come last. */
static List *changes;

double table_row_estimate(Relation relation)
{
    int64 rows = meta_read(relation).rows + table_hints(relation)->uncounted_rows;

    return (double)Max(rows, 0);
}

void statistics_count(Relation relation, int64 rows, int64 tail_rows)
{
    TableHints *hints = table_hints(relation);

    hints->uncounted_rows += rows;
    hints->uncounted_tail_rows += tail_rows;
    if (Max(llabs(hints->uncounted_rows), llabs(hints->uncounted_tail_rows)) <=
        Min(hints->known_rows / NOTICEABLE_SHARE, MOST_UNCOUNTED_ROWS))
        return;

    MetaChange change = meta_begin_change(relation);

    hints->known_rows = change.meta.rows = Max(change.meta.rows + hints->uncounted_rows, 0);
    change.meta.tail_rows = Max(change.meta.tail_rows + hints->uncounted_tail_rows, 0);
    hints->uncounted_rows = hints->uncounted_tail_rows = 0;
    meta_finish_change(&change);
}

/* The search stops at a finished subtransaction's changes, of which a loop may have left any number. */
static Change *change_for(Relation relation)
{
    SubTransactionId subtransaction = GetCurrentSubTransactionId();

    for (int i = list_length(changes) - 1; i >= 0; i--) {
        Change *change = list_nth(changes, i);

        if (change->subtransaction != subtransaction)
            break;
        if (RelFileLocatorEquals(change->locator, RELATION_LOCATOR(relation)))
            return change;
    }

    MemoryContext outer = MemoryContextSwitchTo(TopTransactionContext);
    Change *change = palloc(sizeof *change);

    *change = (Change){RelationGetRelid(relation), RELATION_LOCATOR(relation), subtransaction};
    changes = lappend(changes, change);
    MemoryContextSwitchTo(outer);
    return change;
}

void statistics_count_at_commit(Relation relation, int64 rows, int64 tail_rows)
{
    Change *change = change_for(relation);

    change->rows += rows;
    change->tail_rows += tail_rows;
}

void statistics_commit(void)
{
    ListCell *cell;

    foreach (cell, changes) {
        const Change *change = lfirst(cell);
        Relation relation = try_relation_open(change->table, NoLock);

        if (!relation)
            continue;
        if (RelFileLocatorEquals(change->locator, RELATION_LOCATOR(relation)))
            statistics_count(relation, change->rows, change->tail_rows);
        relation_close(relation, NoLock);
    }
}

void statistics_discard(SubTransactionId subtransaction)
{
    while (changes != NIL && ((const Change *)llast(changes))->subtransaction >= subtransaction)
        changes = list_delete_last(changes);
}

void statistics_forget(Relation relation)
{
    ListCell *cell;

    foreach (cell, changes) {
        Change *change = lfirst(cell);

        if (change->table == RelationGetRelid(relation))
            change->rows = change->tail_rows = 0;
    }
}
