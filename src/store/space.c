/*
 * space.c
 *    Keeps a bit for each free page, in a chain of pages that changes only under the extension lock.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"
#include "storage/lmgr.h"

#include "store/meta.h"
#include "store/row_set.h"
#include "store/space.h"

#define MAP_WORDS (STREAM_PAGE_BYTES / 8)
#define MAP_BLOCKS (MAP_WORDS * 64)

struct Sweep {
    Relation relation;
    BlockNumber blocks;
    uint64 *kept; /* a bit for each block that was free or has been reached; whole map pages' worth */
};

/* The first bit from `from` on that has this value, or MAP_BLOCKS. */
static uint32 next_bit(const uint64 *map, uint32 from, bool value)
{
    for (; from < MAP_BLOCKS; from += 64 - from % 64) {
        uint64 word = (value ? map[from / 64] : ~map[from / 64]) >> from % 64;

        if (word != 0)
            return from + pg_rightmost_one_pos64(word);
    }
    return MAP_BLOCKS;
}

static PageRun longest_run(const uint64 *map, uint32 enough)
{
    PageRun best = {0};

    for (uint32 first = next_bit(map, 0, true), end; first < MAP_BLOCKS && best.pages < enough;
         first = next_bit(map, end, true)) {
        end = next_bit(map, first, false);
        if (end - first > best.pages)
            best = (PageRun){first, Min(end - first, enough)};
    }
    return best;
}

static void count_free_pages(Relation relation, int64 more)
{
    MetaChange change = meta_begin_change(relation);

    change.meta.free_pages = (uint32)Max(change.meta.free_pages + more, 0);
    meta_finish_change(&change);
}

static void clear_run(Relation relation, BlockNumber map_block, PageRun run)
{
    Buffer buffer = page_lock(relation, map_block, PAGE_FREE_MAP, BUFFER_LOCK_EXCLUSIVE);
    uint32 first = run.first % MAP_BLOCKS, words = (first + run.pages - 1) / 64 - first / 64 + 1;
    uint64 map[MAP_WORDS];

    memcpy(map, page_payload(BufferGetPage(buffer)), sizeof map);
    for (uint32 bit = first; bit < first + run.pages; bit++)
        map[bit / 64] &= ~(UINT64CONST(1) << bit % 64);
    page_edit(relation, buffer,
              &(PageEdit){sizeof(PageHead) + (size_t)first / 64 * 8, words * 8, map + first / 64}, 1);
    UnlockReleaseBuffer(buffer);
    count_free_pages(relation, -(int64)run.pages);
}

PageRun space_take(Relation relation, uint32 pages, bool or_fewer)
{
    Meta meta = meta_read(relation);
    BlockNumber best_map = META_BLOCK;
    PageRun best = {0};

    if (meta.free_pages == 0)
        return best;
    for (BlockNumber block = meta.free_map, base = 0; block != META_BLOCK && best.pages < pages;
         base += MAP_BLOCKS) {
        Buffer buffer = page_lock(relation, block, PAGE_FREE_MAP, BUFFER_LOCK_SHARE);
        PageRun run = longest_run(page_payload(BufferGetPage(buffer)), pages);

        if (run.pages > best.pages) {
            best = (PageRun){base + run.first, run.pages};
            best_map = block;
        }
        block = page_head(BufferGetPage(buffer))->next;
        UnlockReleaseBuffer(buffer);
    }
    if (best.pages == 0 || (best.pages < pages && !or_fewer))
        return (PageRun){0};
    clear_run(relation, best_map, best);
    return best;
}

BlockNumber space_add_page(Relation relation, const char *contents)
{
    PageRun run = space_take(relation, 1, false);
    Buffer buffer = ReadBufferExtended(relation, MAIN_FORKNUM, run.pages > 0 ? run.first : P_NEW,
                                       RBM_ZERO_AND_LOCK, NULL);
    BlockNumber block = BufferGetBlockNumber(buffer);
    PGAlignedBlock page;

    memcpy(page.data, contents, BLCKSZ);
    page_head(page.data)->number = block;
    page_seal(page.data);
    page_overwrite(relation, buffer, page.data);
    UnlockReleaseBuffer(buffer);
    return block;
}

void sweep_reach(void *sweep, BlockNumber first, uint32 count)
{
    Sweep *self = sweep;

    bits_fill(self->kept, first, Min((uint64)first + count, self->blocks));
}

Sweep *sweep_begin(Relation relation)
{
    Sweep *sweep = palloc(sizeof *sweep);
    PGAlignedBlock page;

    LockRelationForExtension(relation, ExclusiveLock);

    Meta meta = meta_read(relation);
    BlockNumber blocks = RelationGetNumberOfBlocks(relation);

    *sweep = (Sweep){relation, blocks, palloc0(((size_t)blocks / MAP_BLOCKS + 1) * STREAM_PAGE_BYTES)};
    for (BlockNumber block = meta.free_map, word = 0; block != META_BLOCK;
         block = page_head(page.data)->next) {
        page_copy(relation, block, PAGE_FREE_MAP, &page);
        for (int i = 0; i < MAP_WORDS; i++)
            sweep->kept[word++] |= ((const uint64 *)page_payload(page.data))[i];
        sweep_reach(sweep, block, 1);
    }
    UnlockRelationForExtension(relation, ExclusiveLock);

    sweep_reach(sweep, META_BLOCK, 1);
    sweep_reach(sweep, meta.directory, 1);
    for (int i = 0; i < STATISTICS_PAGES; i++)
        sweep_reach(sweep, meta.statistics[i], 1);
    bits_fill(sweep->kept, blocks, ((uint64)blocks / MAP_BLOCKS + 1) * MAP_BLOCKS);
    return sweep;
}

static BlockNumber add_map_page(Relation relation)
{
    PGAlignedBlock page;

    page_init(page.data, PAGE_FREE_MAP, 0, STREAM_PAGE_BYTES);
    page_head(page.data)->next = META_BLOCK;
    return space_add_page(relation, page.data);
}

/* Returns the next page of the map, which it adds if `continues`.  Counts this one's free pages. */
static BlockNumber free_in_map_page(Relation relation, BlockNumber block, const uint64 *kept, bool continues,
                                    uint32 *free_pages)
{
    PGAlignedBlock page;
    uint64 *map = page_payload(page.data);

    page_copy(relation, block, PAGE_FREE_MAP, &page);

    BlockNumber next = page_head(page.data)->next;

    if (next == META_BLOCK && continues) {
        next = add_map_page(relation);
        page_copy(relation, block, PAGE_FREE_MAP, &page);
    }
    page_head(page.data)->next = next;
    for (int i = 0; i < MAP_WORDS; i++)
        map[i] |= ~kept[i];
    *free_pages += (uint32)pg_popcount((const char *)map, STREAM_PAGE_BYTES);

    Buffer buffer = page_lock(relation, block, PAGE_FREE_MAP, BUFFER_LOCK_EXCLUSIVE);

    page_replace(relation, &buffer, &page, 1);
    UnlockReleaseBuffer(buffer);
    return next;
}

uint32 sweep_finish(Sweep *sweep)
{
    Relation relation = sweep->relation;
    uint32 maps = sweep->blocks / MAP_BLOCKS + 1, freed = 0, free_pages = 0;

    for (size_t word = 0; word < (size_t)maps * MAP_WORDS; word++)
        freed += pg_popcount64(~sweep->kept[word]);
    if (freed == 0)
        return 0;
    LockRelationForExtension(relation, ExclusiveLock);

    BlockNumber first = meta_read(relation).free_map;

    if (first == META_BLOCK)
        first = add_map_page(relation);
    for (BlockNumber block = first, map = 0; map < maps; map++)
        block = free_in_map_page(relation, block, sweep->kept + (size_t)map * MAP_WORDS, map + 1 < maps,
                                 &free_pages);

    MetaChange change = meta_begin_change(relation);

    change.meta.free_map = first;
    change.meta.free_pages = free_pages;
    meta_finish_change(&change);
    UnlockRelationForExtension(relation, ExclusiveLock);
    return freed;
}
