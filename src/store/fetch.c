/*
 * fetch.c
 *    Searches the rows held in memory, then the logs.
 *
 * AFTER triggers and foreign keys fetch every inserted row in order, so the last fact found in each of a few
 * tables stays open, and a search of the tail starts where the last one ended.
 */
#include "postgres.h"

#include "storage/predicate.h"
#include "utils/memutils.h"

#include "store/fact_log.h"
#include "store/fetch.h"
#include "store/pending.h"
#include "store/row_cursor.h"
#include "store/slot.h"

#define MOST_FETCHERS 32

/* Facts to try, from the last one found or written, before searching a whole log. */
#define NEARBY_FACTS 256

typedef struct Fetcher {
    MemoryContext context; /* NULL if unused */
    Oid table;
    RelFileLocator locator;
    int columns;
    RowCursor *cursor;
    Fact fact; /* the head of the one in the cursor */
    LogPosition found;
} Fetcher;

static Fetcher fetchers[MOST_FETCHERS];
static uint64 fetchers_made;

void fetch_forget(void)
{
    for (uint64 i = 0; i < Min(fetchers_made, MOST_FETCHERS); i++) {
        if (fetchers[i].context)
            MemoryContextDelete(fetchers[i].context);
        fetchers[i] = (Fetcher){0};
    }
    fetchers_made = 0;
}

static Fetcher *fetcher_for(Relation relation)
{
    for (Fetcher *fetcher = fetchers; fetcher < fetchers + Min(fetchers_made, MOST_FETCHERS); fetcher++)
        if (fetcher->table == RelationGetRelid(relation) &&
            RelFileLocatorEquals(fetcher->locator, RELATION_LOCATOR(relation)) &&
            fetcher->columns == RelationGetNumberOfAttributes(relation))
            return fetcher;

    Fetcher *fetcher = &fetchers[fetchers_made++ % MOST_FETCHERS];

    if (fetcher->context)
        MemoryContextDelete(fetcher->context);
    *fetcher = (Fetcher){0};
    fetcher->context = AllocSetContextCreate(TopTransactionContext, "aisle fetch", ALLOCSET_DEFAULT_SIZES);

    MemoryContext outer = MemoryContextSwitchTo(fetcher->context);

    fetcher->cursor = row_cursor_create(relation, CURSOR_PROBE);
    MemoryContextSwitchTo(outer);
    fetcher->table = RelationGetRelid(relation);
    fetcher->locator = RELATION_LOCATOR(relation);
    fetcher->columns = RelationGetNumberOfAttributes(relation);
    fetcher->found = (LogPosition){table_hints(relation)->tail_block, table_hints(relation)->tail_offset};
    return fetcher;
}

static bool search(Fetcher *fetcher, Relation relation, uint64 row, LogPosition start, uint64 most_facts)
{
    LogReader reader;
    const Fact *fact;

    log_reader_begin(&reader, relation, start);
    do
        fact = most_facts-- > 0 ? log_reader_next(&reader) : NULL;
    while (fact && !fact_has_row(fact, row));
    if (fact) {
        row_cursor_clear(fetcher->cursor);
        row_cursor_add(fetcher->cursor, fact);
        fetcher->fact = *fact;
        /* Settled now, since the commit log may be truncated while the copy is kept. */
        fetcher->fact.state = stamp_settle(fact_stamp(fact)).state;
        fetcher->found = reader.position;
    }
    log_reader_end(&reader);
    return fact != NULL;
}

static bool find_fact(Fetcher *fetcher, Relation relation, uint64 row)
{
    if (fact_has_row(&fetcher->fact, row) || search(fetcher, relation, row, fetcher->found, NEARBY_FACTS))
        return true;

    Meta meta = meta_read(relation);

    return row < meta.next_row &&
           (search(fetcher, relation, row, log_start(&meta, LOG_DIRECTORY), UINT64_MAX) ||
            search(fetcher, relation, row, log_start(&meta, LOG_TAIL), UINT64_MAX));
}

bool fetch_row(Relation relation, ItemPointer tid, Snapshot snapshot, TupleTableSlot *slot)
{
    if (!tid_names_row(tid))
        return false;

    uint64 row = tid_row(tid);
    const RowWriter *writer = pending_find(relation, row);

    PredicateLockRelation(relation, snapshot);
    if (writer) {
        if (!stamp_is_visible(writer->stamp, snapshot))
            return false;
        slot_store(slot, decode_tuple, writer->rows.tuples[row - writer->first_row]);
        slot_set_origin(slot, RelationGetRelid(relation), row, writer->stamp);
    } else {
        Fetcher *fetcher = fetcher_for(relation);

        if (!find_fact(fetcher, relation, row) ||
            !stamp_is_read(fact_stamp(&fetcher->fact), relation, snapshot))
            return false;
        row_cursor_store(fetcher->cursor, (uint32)(row - fetcher->fact.first_row), slot);
    }
    ExecMaterializeSlot(slot);
    return true;
}
