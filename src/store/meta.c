/*
 * meta.c
 *    Reads and changes the meta page.  It is made with the table's file, so it is never missing.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "store/meta.h"
#include "store/page_file.h"
#include "store/tree.h"

void meta_create(SMgrRelation storage, const RelFileLocator *locator, ForkNumber fork, bool logged)
{
    char *memory = palloc(2 * BLCKSZ + PAGE_FILE_ALIGNMENT);
    Page page = (Page)TYPEALIGN(PAGE_FILE_ALIGNMENT, memory);

    page_init(page, PAGE_META, META_BLOCK, sizeof(Meta));
    page_seal(page);
    tree_init_root(page + BLCKSZ);
    page_seal(page + BLCKSZ);
    page_file_append(storage, locator, fork, META_BLOCK, page, 2, logged);
    pfree(memory);
}

Meta meta_read(Relation relation)
{
    Buffer buffer = page_lock(relation, META_BLOCK, PAGE_META, BUFFER_LOCK_SHARE);
    Meta meta = *(Meta *)page_payload(BufferGetPage(buffer));

    UnlockReleaseBuffer(buffer);
    return meta;
}

MetaChange meta_begin_change(Relation relation)
{
    Buffer buffer = page_lock(relation, META_BLOCK, PAGE_META, BUFFER_LOCK_EXCLUSIVE);

    return (MetaChange){relation, buffer, *(Meta *)page_payload(BufferGetPage(buffer))};
}

void meta_finish_change(MetaChange *change)
{
    const Meta *stored = page_payload(BufferGetPage(change->buffer));
    bool is_short = memcmp(stored->statistics, change->meta.statistics, sizeof stored->statistics) == 0;
    PageEdit edit = {sizeof(PageHead), is_short ? offsetof(Meta, statistics) : sizeof(Meta), &change->meta};

    page_edit(change->relation, change->buffer, &edit, 1);
    UnlockReleaseBuffer(change->buffer);
}

uint64 meta_reserve_rows(Relation relation, uint32 count)
{
    MetaChange change = meta_begin_change(relation);
    uint64 first = change.meta.next_row;

    if (first + count > ROW_NUMBER_LIMIT)
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("table \"%s\" has run out of row numbers", RelationGetRelationName(relation)),
                errhint("VACUUM FULL numbers its rows afresh."));
    change.meta.next_row += count;
    meta_finish_change(&change);
    return first;
}

TableHints *table_hints(Relation relation)
{
    struct {
        RelFileLocator locator;
        TableHints hints;
    } *cache = relation->rd_amcache;

    if (!cache)
        cache = relation->rd_amcache = MemoryContextAllocZero(CacheMemoryContext, sizeof *cache);
    /* An open relation can be given another file without losing rd_amcache. */
    if (!RelFileLocatorEquals(cache->locator, RELATION_LOCATOR(relation))) {
        cache->locator = RELATION_LOCATOR(relation);
        cache->hints = (TableHints){0};
    }
    /* A truncation resets the target block in every backend, and may have cut a hinted leaf off. */
    if (RelationGetTargetBlock(relation) == InvalidBlockNumber) {
        memset(cache->hints.leaves, 0, sizeof cache->hints.leaves);
        RelationSetTargetBlock(relation, META_BLOCK);
    }
    return &cache->hints;
}
