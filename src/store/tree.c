/*
 * tree.c
 *    Finds leaves, and splits and merges pages.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"

#include "store/fault.h"
#include "store/host.h"
#include "store/meta.h"
#include "store/space.h"
#include "store/tree.h"

/* A tidied leaf with less room than this would soon be tidied again, so it is split. */
#define SPARE_BYTES 1536
#define MERGED_MOST_BYTES (STREAM_PAGE_BYTES * 5 / 8)

#define MOST_LEVELS 16

/* A split or a merge misleads one descent.  Only damage misleads them all. */
#define MOST_DESCENTS 1000

/* The entries of a page above the leaves, in order. */
typedef struct Branch {
    uint64 low;
    BlockNumber block;
    uint32 unused;
} Branch;

/* From the root down to a leaf.  It holds for as long as the extension lock is held. */
typedef struct Descent {
    BlockNumber blocks[MOST_LEVELS];
    int count;
} Descent;

static uint32 used_bytes(Page page)
{
    return page_end(page) - sizeof(PageHead);
}

static int branch_count(Page page)
{
    return (int)(used_bytes(page) / sizeof(Branch));
}

static Branch *branch_for(Page page, uint64 row)
{
    Branch *branches = page_payload(page);
    int low = 0, high = branch_count(page) - 1;

    while (low < high) {
        int middle = (low + high + 1) / 2;

        if (branches[middle].low <= row)
            low = middle;
        else
            high = middle - 1;
    }
    return &branches[low];
}

static void begin_page(Page page, BlockNumber block, uint32 level, uint64 low, uint64 high)
{
    page_init(page, PAGE_TREE, block, 0);
    page_head(page)->level = level;
    page_head(page)->low = low;
    page_head(page)->high = high;
}

void tree_init_root(Page page)
{
    begin_page(page, ROOT_BLOCK, 0, 0, ROW_NUMBER_LIMIT);
}

static Buffer lock_if_it_has(Relation relation, BlockNumber block, uint64 row, int mode)
{
    Buffer buffer = page_lock_if(relation, block, PAGE_TREE, mode);

    if (!BufferIsValid(buffer))
        return InvalidBuffer;

    const PageHead *head = page_head(BufferGetPage(buffer));

    if (row >= head->low && row < head->high)
        return buffer;
    UnlockReleaseBuffer(buffer);
    return InvalidBuffer;
}

Buffer tree_descend(Relation relation, uint64 row, int mode, VisitPages visit, void *argument)
{
    BlockNumber block = ROOT_BLOCK;
    int held = BUFFER_LOCK_SHARE;

    for (int misses = 0;;) {
        Buffer buffer = lock_if_it_has(relation, block, row, held);

        if (!BufferIsValid(buffer)) {
            if (++misses == MOST_DESCENTS)
                page_damaged(relation, block);
            block = ROOT_BLOCK;
            held = BUFFER_LOCK_SHARE;
            continue;
        }

        Page page = BufferGetPage(buffer);
        uint32 level = page_head(page)->level;

        if (visit)
            visit(argument, block, 1);
        if (level == 0 && held == mode)
            return buffer;
        if (level > 0)
            block = branch_for(page, row)->block;
        held = level <= 1 ? mode : BUFFER_LOCK_SHARE;
        UnlockReleaseBuffer(buffer);
    }
}

Buffer tree_lock_leaf(Relation relation, uint64 row, int mode)
{
    TableHints *hints = table_hints(relation);
    LeafHint *hint = hints->leaves;
    Buffer leaf = InvalidBuffer;

    while (hint < hints->leaves + LEAF_HINTS && (row < hint->low || row >= hint->high))
        hint++;
    if (hint < hints->leaves + LEAF_HINTS)
        leaf = lock_if_it_has(relation, hint->block, row, mode);
    else
        hint = &hints->leaves[hints->leaves_found++ % LEAF_HINTS];
    if (BufferIsValid(leaf) && page_head(BufferGetPage(leaf))->level > 0) {
        UnlockReleaseBuffer(leaf);
        leaf = InvalidBuffer;
    }
    if (!BufferIsValid(leaf))
        leaf = tree_descend(relation, row, mode, NULL, NULL);

    const PageHead *head = page_head(BufferGetPage(leaf));

    *hint = (LeafHint){head->low, head->high, head->number};
    return leaf;
}

void leaf_append(Relation relation, Buffer leaf, const Fact *fact)
{
    page_edit(relation, leaf, &(PageEdit){page_end(BufferGetPage(leaf)), fact->length, fact}, 1);
}

void leaf_set_head(Relation relation, Buffer leaf, const Fact *fact, const Fact *head)
{
    page_edit(relation, leaf, &(PageEdit){(const char *)fact - BufferGetPage(leaf), sizeof *head, head}, 1);
}

void leaf_clip(Page leaf, uint64 low, uint64 high, Page copy)
{
    begin_page(copy, page_head(leaf)->number, 0, low, high);
    FOR_EACH_FACT (fact, leaf)
        ((PageHeader)copy)->pd_lower += fact_clip(fact, low, high, (Fact *)(copy + page_end(copy)));
}

static uint32 bytes_below(Page leaf, uint64 row)
{
    PGAlignedBlock part;
    uint32 bytes = 0;

    FOR_EACH_FACT (fact, leaf)
        bytes += fact_end(fact) <= row ? fact->length : fact_clip(fact, 0, row, (Fact *)part.data);
    return bytes;
}

/* Rows mostly arrive in order, so a cut at the newest leaves a full page behind. */
static uint64 choose_cut(Page leaf, uint64 row)
{
    uint64 low = Max(row, page_head(leaf)->low + 1), high = low;

    FOR_EACH_FACT (fact, leaf)
        high = Max(high, fact_end(fact));
    high = Min(high, page_head(leaf)->high - 1);
    if (bytes_below(leaf, low) >= used_bytes(leaf) / 2)
        return low;
    while (low < high) {
        uint64 middle = (low + high) / 2;

        if (bytes_below(leaf, middle) >= used_bytes(leaf) / 2)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static void divide(Page page, uint64 row, Page left, Page right)
{
    const PageHead *head = page_head(page);

    if (head->level == 0) {
        uint64 cut = choose_cut(page, row);

        leaf_clip(page, head->low, cut, left);
        leaf_clip(page, cut, head->high, right);
        return;
    }

    const Branch *branches = page_payload(page);
    int half = branch_count(page) / 2;

    begin_page(left, head->number, head->level, head->low, branches[half].low);
    page_append(left, branches, half * sizeof(Branch));
    begin_page(right, head->number, head->level, branches[half].low, head->high);
    page_append(right, branches + half, (branch_count(page) - half) * sizeof(Branch));
}

static void note_step(void *descent, BlockNumber block, uint32 count)
{
    Descent *self = descent;

    self->blocks[self->count++] = block;
}

static Descent descent_to(Relation relation, uint64 row)
{
    Descent descent = {0};

    UnlockReleaseBuffer(tree_descend(relation, row, BUFFER_LOCK_SHARE, note_step, &descent));
    return descent;
}

/* Its range is empty, so no stale hint takes it for a part of the tree. */
static BlockNumber add_blank_page(Relation relation)
{
    PGAlignedBlock page;

    begin_page(page.data, 0, 0, 0, 0);
    return space_add_page(relation, page.data);
}

static void lock_pages(Relation relation, const BlockNumber *blocks, Buffer *buffers, PGAlignedBlock *copies,
                       int count)
{
    for (int i = 0; i < count; i++) {
        buffers[i] = page_lock(relation, blocks[i], PAGE_TREE, BUFFER_LOCK_EXCLUSIVE);
        memcpy(copies[i].data, BufferGetPage(buffers[i]), BLCKSZ);
    }
}

static void unlock_pages(const Buffer *buffers, int count)
{
    for (int i = 0; i < count; i++)
        UnlockReleaseBuffer(buffers[i]);
}

/* The root keeps its block, and hands its contents to a new only child. */
static void add_level(Relation relation)
{
    BlockNumber blocks[] = {ROOT_BLOCK, add_blank_page(relation)};
    Buffer buffers[2];
    PGAlignedBlock pages[2];

    lock_pages(relation, blocks, buffers, pages, 2);
    pages[1] = pages[0];
    tree_init_root(pages[0].data);
    page_head(pages[0].data)->level = page_head(pages[1].data)->level + 1;
    page_append(pages[0].data, &(Branch){0, blocks[1]}, sizeof(Branch));
    page_replace(relation, buffers, pages, 2);
    unlock_pages(buffers, 2);
}

static void split_child(Relation relation, BlockNumber parent, BlockNumber child, uint64 row)
{
    BlockNumber blocks[] = {parent, child, add_blank_page(relation)};
    Buffer buffers[3];
    PGAlignedBlock pages[3];

    fault_point("split");
    lock_pages(relation, blocks, buffers, pages, 3);
    divide(BufferGetPage(buffers[1]), row, pages[1].data, pages[2].data);

    Branch *place = branch_for(pages[0].data, row) + 1;

    memmove(place + 1, place, pages[0].data + page_end(pages[0].data) - (char *)place);
    *place = (Branch){page_head(pages[2].data)->low, blocks[2]};
    ((PageHeader)pages[0].data)->pd_lower += sizeof(Branch);
    page_replace(relation, buffers, pages, 3);
    unlock_pages(buffers, 3);
}

static PageHead head_of(Relation relation, BlockNumber block)
{
    Buffer buffer = page_lock(relation, block, PAGE_TREE, BUFFER_LOCK_SHARE);
    PageHead head = *page_head(BufferGetPage(buffer));

    UnlockReleaseBuffer(buffer);
    return head;
}

static bool has_room(Relation relation, BlockNumber block, uint32 bytes)
{
    PageHead head = head_of(relation, block);

    return page_end((const char *)&head) + bytes <= BLCKSZ;
}

/* Full pages above the leaf are split first, from the top. */
static void split_leaf(Relation relation, uint64 row, Descent descent)
{
    for (;; descent = descent_to(relation, row)) {
        int step = descent.count - 1;

        while (step > 0 && !has_room(relation, descent.blocks[step - 1], sizeof(Branch)))
            step--;
        if (step == 0) {
            add_level(relation);
            continue;
        }
        split_child(relation, descent.blocks[step - 1], descent.blocks[step], row);
        if (step == descent.count - 1)
            return;
    }
}

/* Splits the row's leaf, unless it has this many bytes free.  False if it has only that row. */
static bool tree_split(Relation relation, uint64 row, uint32 bytes)
{
    LockRelationForExtension(relation, ExclusiveLock);

    Descent descent = descent_to(relation, row);
    PageHead leaf = head_of(relation, descent.blocks[descent.count - 1]);

    if (leaf.high - leaf.low > 1 && page_end((const char *)&leaf) + bytes > BLCKSZ)
        split_leaf(relation, row, descent);
    UnlockRelationForExtension(relation, ExclusiveLock);
    return leaf.high - leaf.low > 1;
}

bool tree_make_room(Relation relation, Buffer leaf, uint64 row, uint32 bytes)
{
    Tidying tidying = {fact_horizon(relation)};

    leaf_tidy(relation, leaf, &tidying);

    uint32 room = leaf_room(leaf);

    UnlockReleaseBuffer(leaf);
    CHECK_FOR_INTERRUPTS();
    return room >= bytes + SPARE_BYTES || tree_split(relation, row, bytes + SPARE_BYTES) || room >= bytes;
}

Buffer tree_lock_room(Relation relation, uint64 row, uint32 bytes)
{
    for (;;) {
        Buffer leaf = tree_lock_leaf(relation, row, BUFFER_LOCK_EXCLUSIVE);

        if (leaf_room(leaf) >= bytes)
            return leaf;
        if (!tree_make_room(relation, leaf, row, bytes))
            ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                    errmsg("too many transactions have locked one row of table \"%s\"",
                           RelationGetRelationName(relation)));
    }
}

void tree_add(Relation relation, const Fact *fact)
{
    PGAlignedBlock part;

    for (uint64 row = fact->first_row; row < fact_end(fact);) {
        if (fact->kind == FACT_EXTENT && row > fact->first_row)
            fault_point("extent_half_added");

        Buffer leaf = tree_lock_room(relation, row, fact->length);

        if (fact_clip(fact, row, leaf_end_row(leaf), (Fact *)part.data) > 0)
            leaf_append(relation, leaf, (Fact *)part.data);
        row = leaf_end_row(leaf);
        UnlockReleaseBuffer(leaf);
    }
}

void tree_add_stream(Relation relation, Fact head, const Bytes *parts, int count)
{
    MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "aisle stream", ALLOCSET_SMALL_SIZES);
    StreamFact fact = {head};

    for (int i = 0; i < count; i++)
        fact.bytes += parts[i].length;
    LockRelationForExtension(relation, ExclusiveLock);
    fact.place = stream_write(relation, parts, count, false, arena_in_context(context, SIZE_MAX));
    tree_add(relation, &fact.fact);
    UnlockRelationForExtension(relation, ExclusiveLock);
    MemoryContextDelete(context);
}

/* Moves the page of this branch into the one before it, if both fit. */
static bool merge_into_left(Relation relation, BlockNumber parent, const Branch *branch)
{
    BlockNumber blocks[] = {parent, branch[-1].block, branch->block};
    Buffer buffers[3];
    PGAlignedBlock pages[3];

    lock_pages(relation, blocks, buffers, pages, 3);

    Page left = pages[1].data, right = pages[2].data;
    bool fits = used_bytes(left) + used_bytes(right) <= MERGED_MOST_BYTES || used_bytes(left) == 0 ||
                used_bytes(right) == 0;

    if (fits) {
        Branch *place = branch_for(pages[0].data, branch->low);

        ((PageHeader)pages[0].data)->pd_lower -= sizeof(Branch);
        memmove(place, place + 1, pages[0].data + page_end(pages[0].data) - (char *)place);
        page_append(left, page_payload(right), used_bytes(right));
        page_head(left)->high = page_head(right)->high;
        begin_page(right, 0, 0, 0, 0);
        page_replace(relation, buffers, pages, 3);
    }
    unlock_pages(buffers, 3);
    return fits;
}

static bool merge_child(Relation relation, BlockNumber parent, uint64 row)
{
    PGAlignedBlock page;

    page_copy(relation, parent, PAGE_TREE, &page);

    const Branch *first = page_payload(page.data), *branch = branch_for(page.data, row);

    return (branch > first && merge_into_left(relation, parent, branch)) ||
           (branch + 1 < first + branch_count(page.data) && merge_into_left(relation, parent, branch + 1));
}

static void merge_leaf(Relation relation, uint64 row)
{
    if (!ConditionalLockRelationForExtension(relation, ExclusiveLock))
        return;

    Descent descent = descent_to(relation, row);

    for (int step = descent.count - 2; step >= 0 && merge_child(relation, descent.blocks[step], row);)
        step--;
    UnlockRelationForExtension(relation, ExclusiveLock);
}

uint64 tree_tidy(Relation relation, uint64 row, const Tidying *tidying)
{
    for (;;) {
        Buffer leaf = tree_lock_leaf(relation, row, BUFFER_LOCK_EXCLUSIVE);
        bool is_tidy = leaf_tidy(relation, leaf, tidying);
        bool is_small = used_bytes(BufferGetPage(leaf)) <= MERGED_MOST_BYTES / 2 &&
                        BufferGetBlockNumber(leaf) != ROOT_BLOCK;
        uint64 end = leaf_end_row(leaf);

        UnlockReleaseBuffer(leaf);
        if (is_tidy && is_small)
            merge_leaf(relation, row);
        if (is_tidy)
            return end;
        tree_split(relation, row, BLCKSZ);
    }
}

uint64 tree_lower_pages(Relation relation, uint64 row, BlockNumber goal)
{
    BlockNumber block = ROOT_BLOCK;
    PGAlignedBlock page;

    CHECK_FOR_INTERRUPTS();
    LockRelationForExtension(relation, ExclusiveLock);
    for (page_copy(relation, block, PAGE_TREE, &page); page_head(page.data)->level > 0;
         page_copy(relation, block, PAGE_TREE, &page)) {
        uint32 offset = (uint32)((const char *)&branch_for(page.data, row)->block - page.data);

        block = space_lower_page(relation, PAGE_TREE, (PageLink){block, PAGE_TREE, offset}, goal);
    }
    UnlockRelationForExtension(relation, ExclusiveLock);
    return page_head(page.data)->high;
}
