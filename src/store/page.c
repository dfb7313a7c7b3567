/*
 * page.c
 *    Makes, seals, verifies and logs pages.  PostgreSQL's own checksums may be off, so ours never are.
 */
#include "postgres.h"

#include "access/generic_xlog.h"
#include "access/xloginsert.h"
#include "miscadmin.h"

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

static uint64 page_checksum(Page page)
{
    size_t start = offsetof(PageHead, version);

    return checksum_of(page + start, page_end(page) - start) + page_end(page);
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

Buffer page_lock_if(Relation relation, BlockNumber block, PageKind kind, int mode)
{
    Buffer buffer = ReadBuffer(relation, block);
    Page page = BufferGetPage(buffer);
    const PageHead *head = page_head(page);

    LockBuffer(buffer, mode);
    if (head->kind != kind) {
        UnlockReleaseBuffer(buffer);
        return InvalidBuffer;
    }
    if (head->number != block || page_end(page) < sizeof(PageHead) || page_end(page) > BLCKSZ ||
        ((PageHeader)page)->pd_upper != BLCKSZ || head->checksum != page_checksum(page))
        page_damaged(relation, block);
    if (head->version != FORMAT_VERSION)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("table \"%s\" has format version %d, but this build of aisle reads version %d",
                       RelationGetRelationName(relation), head->version, FORMAT_VERSION));
    return buffer;
}

Buffer page_lock(Relation relation, BlockNumber block, PageKind kind, int mode)
{
    Buffer buffer = page_lock_if(relation, block, kind, mode);

    if (!BufferIsValid(buffer))
        page_damaged(relation, block);
    return buffer;
}

void page_copy(Relation relation, BlockNumber block, PageKind kind, PGAlignedBlock *copy)
{
    Buffer buffer = page_lock(relation, block, kind, BUFFER_LOCK_SHARE);

    memcpy(copy->data, BufferGetPage(buffer), page_end(BufferGetPage(buffer)));
    UnlockReleaseBuffer(buffer);
}

/* A generic WAL record is a list of these, each followed by its bytes. */
typedef struct Fragment {
    OffsetNumber offset;
    OffsetNumber length;
} Fragment;

#define MOST_EDITS 2

static void log_fragment(Page page, Fragment *fragment)
{
    XLogRegisterBufData(0, (char *)fragment, sizeof *fragment);
    XLogRegisterBufData(0, page + fragment->offset, fragment->length);
}

/* GenericXLogFinish() would find the same fragments, by copying and comparing the whole page. */
void page_edit(Relation relation, Buffer buffer, const PageEdit *edits, int count)
{
    Page page = BufferGetPage(buffer);
    Fragment head = {offsetof(PageHeaderData, pd_lower),
                     offsetof(PageHead, version) - offsetof(PageHeaderData, pd_lower)};
    Fragment fragments[MOST_EDITS];

    Assert(count <= MOST_EDITS);
    START_CRIT_SECTION();
    for (int i = 0; i < count; i++) {
        memcpy(page + edits[i].offset, edits[i].data, edits[i].length);
        ((PageHeader)page)->pd_lower = Max(page_end(page), edits[i].offset + edits[i].length);
        fragments[i] = (Fragment){edits[i].offset, edits[i].length};
    }
    page_seal(page);
    MarkBufferDirty(buffer);
    if (RelationNeedsWAL(relation)) {
        XLogBeginInsert();
        XLogRegisterBuffer(0, buffer, REGBUF_STANDARD);
        log_fragment(page, &head);
        for (int i = 0; i < count; i++)
            log_fragment(page, &fragments[i]);

        XLogRecPtr position = XLogInsert(RM_GENERIC_ID, 0);

        PageSetLSN(page, position);
    }
    END_CRIT_SECTION();
}

void page_replace(Relation relation, const Buffer *buffers, PGAlignedBlock *contents, int count)
{
    GenericXLogState *record = GenericXLogStart(relation);

    for (int i = 0; i < count; i++) {
        Page page = GenericXLogRegisterBuffer(record, buffers[i], 0);
        size_t start = offsetof(PageHeaderData, pd_lower);

        memcpy(page + start, contents[i].data + start, page_end(contents[i].data) - start);
        page_head(page)->number = BufferGetBlockNumber(buffers[i]);
        page_seal(page);
    }
    GenericXLogFinish(record);
}

void page_overwrite(Relation relation, Buffer buffer, const char *contents)
{
    START_CRIT_SECTION();
    memcpy(BufferGetPage(buffer), contents, BLCKSZ);
    MarkBufferDirty(buffer);
    if (RelationNeedsWAL(relation))
        log_newpage_buffer(buffer, true);
    END_CRIT_SECTION();
}
