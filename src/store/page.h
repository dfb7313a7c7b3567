/*
 * page.h
 *    What every page of a table starts with, and the pages that change in shared buffers.
 *
 * Locks are taken in this order: the relation's extension lock, a log's last page, the meta page.
 */
#pragma once

#include "postgres.h"

#include "access/generic_xlog.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"

#include "engine/codec/segment.h"

#define FORMAT_VERSION 1

typedef enum PageKind {
    PAGE_META = 0xA151,
    PAGE_LOG,
    PAGE_STATISTICS,
    PAGE_STREAM,
} PageKind;

/* pd_lower marks the end of what is used. */
typedef struct PageHead {
    char postgres[SizeOfPageHeaderData];
    uint64 checksum; /* of a stream page, its payload's; of others, see page_seal() */
    uint16 version;
    uint16 kind;
    uint32 number; /* of a stream page, its place in the stream; of others, the block */
    uint64 stream_id;
    BlockNumber next; /* this and the rest are for log pages */
    uint32 log_facts; /* that begin on this page or an earlier one */
    uint64 log_rows;  /* in those facts */
} PageHead;

StaticAssertDecl(sizeof(PageHead) + STREAM_PAGE_BYTES == BLCKSZ, "aisle needs 8 kB pages");

static inline PageHead *page_head(Page page)
{
    return (PageHead *)page;
}

static inline void *page_payload(Page page)
{
    return page + sizeof(PageHead);
}

static inline uint32 page_end(const char *page)
{
    return ((const PageHeaderData *)page)->pd_lower;
}

/* The payload is zero. */
void page_init(Page page, PageKind kind, uint32 number, size_t payload_bytes);

/* Sets the checksum of a page that is not a stream's.  Call it after every change. */
void page_seal(Page page);

/* Pins, locks and verifies. */
Buffer page_lock(Relation relation, BlockNumber block, PageKind kind, int mode);

/* Copies the used part of a verified page. */
void page_copy(Relation relation, BlockNumber block, PageKind kind, PGAlignedBlock *copy);

/* Adds a page with these contents to the table.  The caller holds the extension lock. */
BlockNumber page_add(Relation relation, const char *contents);

_Noreturn void page_damaged(Relation relation, BlockNumber block);
