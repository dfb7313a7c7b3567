/*
 * page.h
 *    What every page of a table starts with, and the pages that change in shared buffers.
 *
 * Locks are taken in this order: the relation's extension lock, then pages.  Only its holder locks
 * more than one page at a time.
 */
#pragma once

#include "postgres.h"

#include "storage/bufmgr.h"
#include "utils/rel.h"

#include "engine/codec/segment.h"

#define FORMAT_VERSION 1

typedef enum PageKind {
    PAGE_META = 0xA151,
    PAGE_TREE,
    PAGE_DIRECTORY,
    PAGE_FREE_MAP,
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
    union {
        uint64 stream_id;
        uint64 low; /* a tree page is about the rows from here up to `high`; a statistics page's index */
    };
    uint64 high;
    BlockNumber next; /* in a chain of directory or free map pages */
    uint32 level;     /* of a tree page; 0 for a leaf */
} PageHead;

StaticAssertDecl(sizeof(PageHead) + STREAM_PAGE_BYTES == BLCKSZ, "aisle needs 8 kB pages");

typedef struct PageRun {
    BlockNumber first;
    uint32 pages;
} PageRun;

typedef void (*VisitPages)(void *argument, BlockNumber first, uint32 count);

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

/* For a page in private memory that has the room. */
static inline void page_append(Page page, const void *data, size_t length)
{
    memcpy(page + page_end(page), data, length);
    ((PageHeader)page)->pd_lower += length;
}

/* The payload is zero. */
void page_init(Page page, PageKind kind, uint32 number, size_t payload_bytes);

/* Sets the checksum of a page that is not a stream's.  Call it after every change. */
void page_seal(Page page);

/* Pins, locks and verifies. */
Buffer page_lock(Relation relation, BlockNumber block, PageKind kind, int mode);

/* The same, but InvalidBuffer if the page is of another kind. */
Buffer page_lock_if(Relation relation, BlockNumber block, PageKind kind, int mode);

/* Copies the used part of a verified page. */
void page_copy(Relation relation, BlockNumber block, PageKind kind, PGAlignedBlock *copy);

typedef struct PageEdit {
    uint32 offset;
    uint32 length;
    const void *data;
} PageEdit;

/* These change exclusively locked pages, in one WAL record.  An edit past the end makes the page longer. */
void page_edit(Relation relation, Buffer buffer, const PageEdit *edits, int count);
void page_replace(Relation relation, const Buffer *buffers, PGAlignedBlock *contents, int count);

/* For a page whose old contents do not matter.  The new ones are sealed already. */
void page_overwrite(Relation relation, Buffer buffer, const char *contents);

_Noreturn void page_damaged(Relation relation, BlockNumber block);
