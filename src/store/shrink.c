/*
 * shrink.c
 *    Copies extents byte for byte, points their facts at the copies, and truncates.
 *
 * A reader may have taken an extent's link before it changed, so a FACT_VACATED keeps the old pages.  The
 * new link stays even if the transaction aborts, so that fact counts as committed from the start.
 */
#include "postgres.h"

#include "access/xact.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "store/fault.h"
#include "store/host.h"
#include "store/meta.h"
#include "store/shrink.h"
#include "store/space.h"
#include "store/tree.h"
#include "store/walk.h"

#define LEAST_FREE_PAGES 16

/* As for heap: a cut is worth the lock if it takes this many pages, or this share of the file. */
#define PAGES_WORTH_A_CUT 1000
#define CUT_ONE_IN 16

/* Extents do not fill the gaps between others exactly. */
#define SLACK_ONE_IN 32

#define BATCH_BYTES ((uint64)256 * 1024 * 1024)

typedef struct HighExtent {
    ExtentLink link;
    BlockNumber end; /* of its stream and its description */
} HighExtent;

BlockNumber shrink_goal(Relation relation, int one_in)
{
    BlockNumber blocks = RelationGetNumberOfBlocks(relation);
    uint32 free_pages = Min(meta_read(relation).free_pages, blocks);

    if (free_pages < LEAST_FREE_PAGES || free_pages < blocks / one_in)
        return InvalidBlockNumber;
    return blocks - free_pages + (blocks - free_pages) / SLACK_ONE_IN;
}

static void note_end(void *end, BlockNumber first, uint32 count)
{
    *(BlockNumber *)end = Max(*(BlockNumber *)end, first + count);
}

static BlockNumber stream_end(const StreamPlace *place)
{
    BlockNumber end = 0;

    for (int run = 0; run < STREAM_RUNS; run++)
        note_end(&end, place->runs[run].first, place->runs[run].pages);
    return end;
}

static int highest_first(const ListCell *a, const ListCell *b)
{
    BlockNumber first = ((const HighExtent *)lfirst(a))->end, second = ((const HighExtent *)lfirst(b))->end;

    return (first < second) - (first > second);
}

static List *list_extents_past(Relation relation, BlockNumber goal)
{
    Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
    Walk *walk = walk_begin(relation, snapshot, 0, ROW_NUMBER_LIMIT);
    List *extents = NIL;

    walk_skip_values(walk);
    for (const Found *found; (found = walk_next(walk));) {
        if (found->tuple)
            continue;

        HighExtent high = {found->extent};
        Extent *extent = directory_read(relation, &high.link, note_end, &high.end);

        high.end = Max(high.end, stream_end(&extent->place));
        if (high.end > goal)
            extents = lappend(extents, memcpy(palloc(sizeof high), &high, sizeof high));
        pfree(extent);
    }
    walk_end(walk);
    UnregisterSnapshot(snapshot);
    list_sort(extents, highest_first);
    return extents;
}

static void keep_for_readers(Relation relation, const ExtentLink *link)
{
    Stamp stamp = {GetCurrentTransactionId(), FirstCommandId, STAMP_COMMITTED};
    ExtentFact vacated = {
        fact_make(FACT_VACATED, stamp, meta_reserve_rows(relation, 1), 1, sizeof(ExtentFact)), *link};

    tree_add(relation, &vacated.fact);
}

static void relink(Relation relation, const ExtentLink *link)
{
    for (uint64 row = link->first_row; row < link->first_row + link->rows;) {
        Buffer leaf = tree_lock_leaf(relation, row, BUFFER_LOCK_EXCLUSIVE);
        Page page = BufferGetPage(leaf);

        FOR_EACH_FACT (fact, page) {
            const ExtentLink *stored = &((const ExtentFact *)fact)->extent;

            if (fact->kind == FACT_EXTENT && stored->first_row == link->first_row)
                page_edit(relation, leaf, &(PageEdit){(const char *)stored - page, sizeof *link, link}, 1);
        }
        row = leaf_end_row(leaf);
        UnlockReleaseBuffer(leaf);
    }
}

/* Adds to the bytes copied.  False if no lower pages have the room. */
static bool lower_extent(Relation relation, const ExtentLink *old, BlockNumber goal, uint64 *copied)
{
    Extent *extent = directory_read(relation, old, NULL, NULL);
    StreamPlace place = extent->place;
    bool fits = true;
    Bytes stream = EMPTY_BYTES;

    if (stream_end(&place) > goal) {
        PageStream source = stream_open(table_files_create(relation), &place);

        stream = stream_read_all(&source, arena_in_context(CurrentMemoryContext, SIZE_MAX));
    }
    GetCurrentTransactionId();
    LockRelationForExtension(relation, ExclusiveLock);
    if (stream.length > 0)
        fits = stream_write_below(relation, stream, goal, &extent->place) ||
               stream_write_below(relation, stream, stream_end(&place), &extent->place);
    if (fits) {
        directory_close_past(relation, goal);

        ExtentLink link = directory_add(relation, extent, old->rows);

        keep_for_readers(relation, old);
        relink(relation, &link);
        fault_point("extent_lowered");
    }
    UnlockRelationForExtension(relation, ExclusiveLock);
    *copied += stream.length;
    return fits;
}

bool shrink_lower_extents(Relation relation, BlockNumber goal)
{
    MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "aisle shrink", ALLOCSET_SMALL_SIZES);
    uint64 copied = 0;
    bool fits = true;
    ListCell *cell;

    foreach (cell, list_extents_past(relation, goal)) {
        MemoryContext outer = MemoryContextSwitchTo(context);

        fits = lower_extent(relation, &((const HighExtent *)lfirst(cell))->link, goal, &copied);
        MemoryContextSwitchTo(outer);
        MemoryContextReset(context);
        if (!fits || copied >= BATCH_BYTES)
            break;
    }
    MemoryContextDelete(context);
    return fits && copied >= BATCH_BYTES;
}

static void lower_other_pages(Relation relation, BlockNumber goal)
{
    for (uint64 row = 0; row < ROW_NUMBER_LIMIT;)
        row = tree_lower_pages(relation, row, goal);
    LockRelationForExtension(relation, ExclusiveLock);
    for (int i = 0; i < STATISTICS_PAGES; i++)
        space_lower_page(relation, PAGE_STATISTICS,
                         (PageLink){META_BLOCK, PAGE_META, META_OFFSET(statistics) + i * sizeof(BlockNumber)},
                         goal);
    space_lower_map(relation, goal);
    UnlockRelationForExtension(relation, ExclusiveLock);
}

static bool is_worth_a_cut(uint32 pages, BlockNumber blocks)
{
    return pages >= LEAST_FREE_PAGES && (pages >= PAGES_WORTH_A_CUT || pages >= blocks / CUT_ONE_IN);
}

uint32 shrink_file(Relation relation)
{
    BlockNumber blocks = RelationGetNumberOfBlocks(relation);
    uint32 free_pages = Min(meta_read(relation).free_pages, blocks);

    if (!is_worth_a_cut(free_pages, blocks))
        return 0;
    lower_other_pages(relation, blocks - free_pages);
    if (!is_worth_a_cut(space_free_at_end(relation).pages, blocks) ||
        !ConditionalLockRelation(relation, AccessExclusiveLock))
        return 0;

    /* Pages that are no longer free and not yet cut off are found by the next sweep. */
    PageRun end = space_take_end(relation);

    fault_point("truncating");
    if (end.pages > 0)
        RelationTruncate(relation, end.first);
    return end.pages;
}
