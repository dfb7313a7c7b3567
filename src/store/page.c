/*
 * page.c
 *    Makes, seals and verifies pages.  PostgreSQL's own checksums may be off, so ours never are.
 */
#include "postgres.h"

#include "engine/checksum.h"
#include "store/page.h"

void page_init(Page page, PageKind kind, uint32 number, size_t payload_bytes)
{
    PageHead *head = page_head(page);

    PageInit(page, BLCKSZ, 0);
    ((PageHeader)page)->pd_lower = (LocationIndex)(sizeof(PageHead) + payload_bytes);
    head->version = FORMAT_VERSION;
    head->kind = kind;
    head->number = number;
    head->next = InvalidBlockNumber;
}

/* A log page's payload is left out, since each fact has a checksum of its own. */
static uint64 page_checksum(Page page)
{
    size_t start = offsetof(PageHead, version);
    size_t end = page_head(page)->kind == PAGE_LOG ? sizeof(PageHead) : page_end(page);

    return checksum_of(page + start, end - start) + page_end(page);
}

void page_seal(Page page)
{
    page_head(page)->checksum = page_checksum(page);
}

void page_damaged(Relation relation, BlockNumber block)
{
    ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
            errmsg("block %u of table \"%s\" is damaged", block, RelationGetRelationName(relation)),
            errhint("Restore the table from a backup."));
}

Buffer page_lock(Relation relation, BlockNumber block, PageKind kind, int mode)
{
    Buffer buffer = ReadBuffer(relation, block);
    Page page = BufferGetPage(buffer);
    const PageHead *head = page_head(page);

    LockBuffer(buffer, mode);
    if (head->kind != kind || head->number != block || page_end(page) < sizeof(PageHead) ||
        page_end(page) > BLCKSZ || head->checksum != page_checksum(page))
        page_damaged(relation, block);
    if (head->version != FORMAT_VERSION)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("table \"%s\" has format version %d, but this build of aisle reads version %d",
                       RelationGetRelationName(relation), head->version, FORMAT_VERSION));
    return buffer;
}

void page_copy(Relation relation, BlockNumber block, PageKind kind, PGAlignedBlock *copy)
{
    Buffer buffer = page_lock(relation, block, kind, BUFFER_LOCK_SHARE);

    memcpy(copy->data, BufferGetPage(buffer), page_end(BufferGetPage(buffer)));
    UnlockReleaseBuffer(buffer);
}

BlockNumber page_add(Relation relation, const char *contents)
{
    Buffer buffer = ReadBufferExtended(relation, MAIN_FORKNUM, P_NEW, RBM_ZERO_AND_LOCK, NULL);
    BlockNumber block = BufferGetBlockNumber(buffer);
    GenericXLogState *change = GenericXLogStart(relation);
    Page page = GenericXLogRegisterBuffer(change, buffer, GENERIC_XLOG_FULL_IMAGE);

    memcpy(page, contents, BLCKSZ);
    page_head(page)->number = block;
    page_seal(page);
    GenericXLogFinish(change);
    UnlockReleaseBuffer(buffer);
    return block;
}
