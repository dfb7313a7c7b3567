/*
 * space.c
 *    Keeps a bit for each free page, in a chain of pages that changes only under the extension lock.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"
#include "storage/lmgr.h"

#include "store/directory.h"
#include "store/meta.h"
#include "store/row_set.h"
#include "store/space.h"

#define MAP_WORDS (STREAM_PAGE_BYTES / 8)
#define MAP_BLOCKS (MAP_WORDS * 64)

struct Sweep {
    Relation relation;
    BlockNumber blocks;
    uint64 *kept; /* a bit for each block that was free or has been reached; whole map pages' worth */
    BlockNumber directory; /* the page that took the next description, and where that would have gone */
    uint32 directory_end;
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

static PageRun longest_run(const uint64 *map, uint32 enough, uint32 below)
{
    PageRun best = {0};

    for (uint32 first = next_bit(map, 0, true), end; first < below && best.pages < enough;
         first = next_bit(map, end, true)) {
        end = next_bit(map, first, false);
        end = Min(end, below);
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

/* Returns how many of the pages this page of the map is about. */
static uint32 mark_in_map_page(Relation relation, Buffer buffer, PageRun run, bool is_free)
{
    uint32 first = run.first % MAP_BLOCKS, end = first + Min(run.pages, MAP_BLOCKS - first);
    uint32 words = (end - 1) / 64 - first / 64 + 1;
    uint64 map[MAP_WORDS];

    memcpy(map, page_payload(BufferGetPage(buffer)), sizeof map);
    for (uint32 bit = first; bit < end; bit++)
        map[bit / 64] = (map[bit / 64] & ~(UINT64CONST(1) << bit % 64)) | (uint64)is_free << bit % 64;
    page_edit(relation, buffer,
              &(PageEdit){sizeof(PageHead) + (size_t)first / 64 * 8, words * 8, map + first / 64}, 1);
    return end - first;
}

/* Pages that the map does not reach to yet are left for a sweep to free. */
static void mark_run(Relation relation, PageRun run, bool is_free)
{
    int64 marked = 0;

    for (BlockNumber block = meta_read(relation).free_map, map = 0; block != META_BLOCK && marked < run.pages;
         map++) {
        Buffer buffer = page_lock(relation, block, PAGE_FREE_MAP, BUFFER_LOCK_EXCLUSIVE);
        PageRun rest = {run.first + (uint32)marked, run.pages - (uint32)marked};

        if (rest.first / MAP_BLOCKS == map)
            marked += mark_in_map_page(relation, buffer, rest, is_free);
        block = page_head(BufferGetPage(buffer))->next;
        UnlockReleaseBuffer(buffer);
    }
    count_free_pages(relation, is_free ? marked : -marked);
}

PageRun space_take(Relation relation, uint32 pages, bool or_fewer, BlockNumber below)
{
    Meta meta = meta_read(relation);
    PageRun best = {0};

    if (meta.free_pages == 0)
        return best;
    for (BlockNumber block = meta.free_map, base = 0;
         block != META_BLOCK && best.pages < pages && base < below; base += MAP_BLOCKS) {
        Buffer buffer = page_lock(relation, block, PAGE_FREE_MAP, BUFFER_LOCK_SHARE);
        PageRun run = longest_run(page_payload(BufferGetPage(buffer)), pages, Min(below - base, MAP_BLOCKS));

        if (run.pages > best.pages)
            best = (PageRun){base + run.first, run.pages};
        block = page_head(BufferGetPage(buffer))->next;
        UnlockReleaseBuffer(buffer);
    }
    if (best.pages == 0 || (best.pages < pages && !or_fewer))
        return (PageRun){0};
    mark_run(relation, best, false);
    return best;
}

void space_give_back(Relation relation, PageRun run)
{
    mark_run(relation, run, true);
}

/* A block of P_NEW is a new one. */
static BlockNumber write_page(Relation relation, BlockNumber block, const char *contents)
{
    Buffer buffer = ReadBufferExtended(relation, MAIN_FORKNUM, block, RBM_ZERO_AND_LOCK, NULL);
    PGAlignedBlock page;

    block = BufferGetBlockNumber(buffer);
    memcpy(page.data, contents, BLCKSZ);
    page_head(page.data)->number = block;
    page_seal(page.data);
    page_overwrite(relation, buffer, page.data);
    UnlockReleaseBuffer(buffer);
    return block;
}

BlockNumber space_add_page(Relation relation, const char *contents)
{
    PageRun run = space_take(relation, 1, false, InvalidBlockNumber);

    return write_page(relation, run.pages > 0 ? run.first : P_NEW, contents);
}

BlockNumber space_lower_page(Relation relation, PageKind kind, PageLink link, BlockNumber goal)
{
    PGAlignedBlock pages[3]; /* the one with the link, the old and the new */
    BlockNumber *linked = (BlockNumber *)(pages[0].data + link.offset);

    page_copy(relation, link.block, link.kind, &pages[0]);

    BlockNumber old = *linked;
    PageRun run = old >= goal ? space_take(relation, 1, false, goal) : (PageRun){0};

    if (run.pages == 0)
        return old;

    /* A tree page about no rows, which nobody takes for what they seek. */
    page_init(pages[1].data, PAGE_TREE, 0, 0);
    write_page(relation, run.first, pages[1].data);

    Buffer buffers[3];

    buffers[0] = page_lock(relation, link.block, link.kind, BUFFER_LOCK_EXCLUSIVE);
    buffers[1] = page_lock(relation, old, kind, BUFFER_LOCK_EXCLUSIVE);
    buffers[2] = page_lock(relation, run.first, PAGE_TREE, BUFFER_LOCK_EXCLUSIVE);
    memcpy(pages[0].data, BufferGetPage(buffers[0]), BLCKSZ);
    memcpy(pages[2].data, BufferGetPage(buffers[1]), BLCKSZ);
    *linked = run.first;
    page_replace(relation, buffers, pages, lengthof(buffers));
    for (size_t i = 0; i < lengthof(buffers); i++)
        UnlockReleaseBuffer(buffers[i]);
    space_give_back(relation, (PageRun){old, 1});
    return run.first;
}

void space_lower_map(Relation relation, BlockNumber goal)
{
    PageLink link = {META_BLOCK, PAGE_META, META_OFFSET(free_map)};

    for (BlockNumber block; (block = space_lower_page(relation, PAGE_FREE_MAP, link, goal)) != META_BLOCK;)
        link = (PageLink){block, PAGE_FREE_MAP, offsetof(PageHead, next)};
}

uint64 *space_read_map(Relation relation, BlockNumber blocks, VisitPages visit, void *argument)
{
    uint64 *bits = palloc0(((size_t)blocks / MAP_BLOCKS + 1) * STREAM_PAGE_BYTES);
    PGAlignedBlock page;

    for (BlockNumber block = meta_read(relation).free_map, base = 0; block != META_BLOCK;
         block = page_head(page.data)->next, base += MAP_BLOCKS) {
        page_copy(relation, block, PAGE_FREE_MAP, &page);
        if (next_bit(page_payload(page.data), blocks > base ? blocks - base : 0, true) < MAP_BLOCKS)
            page_damaged(relation, block);
        if (base <= blocks)
            memcpy(bits + base / 64, page_payload(page.data), STREAM_PAGE_BYTES);
        if (visit)
            visit(argument, block, 1);
    }
    return bits;
}

PageRun space_free_at_end(Relation relation)
{
    LockRelationForExtension(relation, ExclusiveLock);

    BlockNumber blocks = RelationGetNumberOfBlocks(relation), first = blocks;
    uint64 *is_free = space_read_map(relation, blocks, NULL, NULL);

    UnlockRelationForExtension(relation, ExclusiveLock);
    while (first > 0 && bits_have(is_free, first - 1))
        first--;
    pfree(is_free);
    return (PageRun){first, blocks - first};
}

PageRun space_take_end(Relation relation)
{
    PageRun end = space_free_at_end(relation);

    mark_run(relation, end, false);
    return end;
}

void sweep_reach(void *sweep, BlockNumber first, uint32 count)
{
    Sweep *self = sweep;

    bits_fill(self->kept, first, Min((uint64)first + count, self->blocks));
}

static uint32 directory_end(Relation relation, BlockNumber block)
{
    PGAlignedBlock page;

    if (block == META_BLOCK)
        return 0;
    page_copy(relation, block, PAGE_DIRECTORY, &page);
    return page_end(page.data);
}

static void list_page(void *list, BlockNumber block, uint32 count)
{
    *(List **)list = lappend_oid(*(List **)list, block);
}

Sweep *sweep_begin(Relation relation)
{
    Sweep *sweep = palloc(sizeof *sweep);
    List *map_pages = NIL;
    ListCell *cell;

    LockRelationForExtension(relation, ExclusiveLock);

    Meta meta = meta_read(relation);
    BlockNumber blocks = RelationGetNumberOfBlocks(relation);

    *sweep = (Sweep){relation, blocks, space_read_map(relation, blocks, list_page, &map_pages),
                     meta.directory, directory_end(relation, meta.directory)};
    UnlockRelationForExtension(relation, ExclusiveLock);

    foreach (cell, map_pages)
        sweep_reach(sweep, lfirst_oid(cell), 1);
    sweep_reach(sweep, META_BLOCK, 1);
    for (int i = 0; i < STATISTICS_PAGES; i++)
        sweep_reach(sweep, meta.statistics[i], 1);
    bits_fill(sweep->kept, blocks, ((uint64)blocks / MAP_BLOCKS + 1) * MAP_BLOCKS);
    return sweep;
}

/* The page that takes descriptions may have been given one behind the sweep's back. */
static void settle_directory(Sweep *sweep)
{
    Relation relation = sweep->relation;

    LockRelationForExtension(relation, ExclusiveLock);
    if (meta_read(relation).directory == sweep->directory &&
        directory_end(relation, sweep->directory) == sweep->directory_end)
        directory_close_past(relation, sweep->directory);
    else
        sweep_reach(sweep, sweep->directory, 1);
    UnlockRelationForExtension(relation, ExclusiveLock);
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

/* A crash can leave pages that were never logged, and a standby's file must be as long as its free map. */
static void log_last_page(const Sweep *sweep)
{
    PGAlignedBlock page;

    page_init(page.data, PAGE_TREE, 0, 0);
    write_page(sweep->relation, sweep->blocks - 1, page.data);
}

uint32 sweep_finish(Sweep *sweep)
{
    Relation relation = sweep->relation;
    uint32 maps = sweep->blocks / MAP_BLOCKS + 1, freed = 0, free_pages = 0;

    if (!bits_have(sweep->kept, sweep->directory))
        settle_directory(sweep);
    for (size_t word = 0; word < (size_t)maps * MAP_WORDS; word++)
        freed += pg_popcount64(~sweep->kept[word]);
    if (freed == 0)
        return 0;
    LockRelationForExtension(relation, ExclusiveLock);
    if (!bits_have(sweep->kept, sweep->blocks - 1))
        log_last_page(sweep);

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
