/*
 * directory.c
 *    Packs descriptions into pages.  One that is larger than a page has a chain of its own.
 */
#include "postgres.h"

#include "store/directory.h"
#include "store/meta.h"
#include "store/space.h"

static bool add_to_last_page(Relation relation, const Extent *extent, ExtentLink *link)
{
    link->block = meta_read(relation).directory;
    if (link->block == META_BLOCK)
        return false;

    Buffer buffer = page_lock(relation, link->block, PAGE_DIRECTORY, BUFFER_LOCK_EXCLUSIVE);

    link->offset = page_end(BufferGetPage(buffer));

    bool fits = link->offset + link->length <= BLCKSZ;

    if (fits)
        page_edit(relation, buffer, &(PageEdit){link->offset, link->length, extent}, 1);
    UnlockReleaseBuffer(buffer);
    return fits;
}

static void set_last_page(Relation relation, BlockNumber block)
{
    MetaChange change = meta_begin_change(relation);

    change.meta.directory = block;
    meta_finish_change(&change);
}

void directory_close_past(Relation relation, BlockNumber block)
{
    if (meta_read(relation).directory >= block)
        set_last_page(relation, META_BLOCK);
}

ExtentLink directory_add(Relation relation, const Extent *extent, uint32 rows)
{
    ExtentLink link = {extent->first_row, rows, extent_length((int)extent->column_count)};
    PGAlignedBlock page;

    if (add_to_last_page(relation, extent, &link))
        return link;
    link.block = InvalidBlockNumber;
    link.offset = sizeof(PageHead);

    /* Backwards, so that each page knows its successor. */
    for (uint32 pages = stream_page_count(link.length); pages-- > 0;) {
        uint32 start = pages * STREAM_PAGE_BYTES;
        uint32 length = Min(link.length - start, STREAM_PAGE_BYTES);

        page_init(page.data, PAGE_DIRECTORY, 0, length);
        memcpy(page_payload(page.data), (const char *)extent + start, length);
        page_head(page.data)->next = link.block;
        link.block = space_add_page(relation, page.data);
    }
    set_last_page(relation, link.block);
    return link;
}

Extent *directory_read(Relation relation, const ExtentLink *link, VisitPages visit, void *argument)
{
    Extent *extent = palloc(link->length);
    BlockNumber block = link->block;

    for (uint32 done = 0, offset = link->offset; done < link->length; offset = sizeof(PageHead)) {
        Buffer buffer = page_lock(relation, block, PAGE_DIRECTORY, BUFFER_LOCK_SHARE);
        Page page = BufferGetPage(buffer);
        uint32 step = Min(link->length - done, page_end(page) - offset);

        if (offset >= page_end(page) ||
            (done + step < link->length && page_head(page)->next == InvalidBlockNumber))
            page_damaged(relation, block);
        memcpy((char *)extent + done, page + offset, step);
        done += step;
        if (visit)
            visit(argument, block, 1);
        block = page_head(page)->next;
        UnlockReleaseBuffer(buffer);
    }
    if (extent->first_row != link->first_row)
        page_damaged(relation, link->block);
    return extent;
}

const Extent *directory_next(DirectoryCursor *cursor, Relation relation, const ExtentLink *link)
{
    if (cursor->long_one)
        pfree(cursor->long_one);
    cursor->long_one = link->length > STREAM_PAGE_BYTES ? directory_read(relation, link, NULL, NULL) : NULL;
    if (cursor->long_one)
        return cursor->long_one;
    if (cursor->block != link->block || link->offset + link->length > page_end(cursor->page.data)) {
        Buffer buffer = page_lock(relation, link->block, PAGE_DIRECTORY, BUFFER_LOCK_SHARE);

        memcpy(cursor->page.data, BufferGetPage(buffer), page_end(BufferGetPage(buffer)));
        UnlockReleaseBuffer(buffer);
        cursor->block = link->block;
    }

    const Extent *extent = (const Extent *)(cursor->page.data + link->offset);

    if (link->offset + link->length > page_end(cursor->page.data) || extent->first_row != link->first_row)
        page_damaged(relation, link->block);
    return extent;
}
