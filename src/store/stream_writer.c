/*
 * stream_writer.c
 *    Cuts bytes into sealed pages and appends them to the table, past shared buffers.
 *
 * The extension lock is held throughout, so the file never has a hole or a page that is to be filled later.
 */
#include "postgres.h"

#include "common/pg_prng.h"
#include "miscadmin.h"
#include "storage/lmgr.h"

#include "engine/checksum.h"
#include "store/page_file.h"
#include "store/stream.h"

#define PAGES_PER_WRITE 128

typedef struct Source {
    const Bytes *part;
    size_t taken; /* of this part */
    uint64 left;  /* of all parts */
} Source;

static void fill_page(Page page, uint64 stream_id, uint32 number, Source *source)
{
    size_t length = Min(source->left, STREAM_PAGE_BYTES);
    uint8 *payload = page_payload(page);

    page_init(page, PAGE_STREAM, number, length);
    for (size_t filled = 0; filled < length;) {
        size_t step = Min(length - filled, source->part->length - source->taken);

        memcpy(payload + filled, source->part->data + source->taken, step);
        filled += step;
        source->taken += step;
        if (source->taken == source->part->length) {
            source->part++;
            source->taken = 0;
        }
    }
    source->left -= length;
    page_head(page)->stream_id = stream_id;
    page_head(page)->checksum = checksum_of(payload, STREAM_PAGE_BYTES);
}

StreamPlace stream_write(Relation relation, const Bytes *parts, int count, Arena *scratch)
{
    StreamPlace place = {.id = pg_prng_uint64(&pg_global_prng_state)};
    Source source = {.part = parts};

    for (int i = 0; i < count; i++)
        source.left += parts[i].length;
    if (source.left == 0)
        return place;

    uint32 total = (uint32)((source.left + STREAM_PAGE_BYTES - 1) / STREAM_PAGE_BYTES);
    void *memory = arena_alloc(scratch, (size_t)Min(total, PAGES_PER_WRITE) * BLCKSZ + PAGE_FILE_ALIGNMENT);
    char *pages = (char *)TYPEALIGN(PAGE_FILE_ALIGNMENT, memory);

    LockRelationForExtension(relation, ExclusiveLock);
    place.runs[0].first = RelationGetNumberOfBlocks(relation);
    place.runs[0].pages = total;
    for (uint32 done = 0; done < total;) {
        BlockNumber block = place.runs[0].first + done;
        uint32 batch = Min(total - done, PAGES_PER_WRITE - block % PAGES_PER_WRITE);

        CHECK_FOR_INTERRUPTS();
        for (uint32 i = 0; i < batch; i++)
            fill_page(pages + (size_t)i * BLCKSZ, place.id, done + i, &source);
        page_file_append(RelationGetSmgr(relation), &RELATION_LOCATOR(relation), MAIN_FORKNUM, block, pages,
                         batch, RelationNeedsWAL(relation));
        done += batch;
    }
    UnlockRelationForExtension(relation, ExclusiveLock);
    return place;
}
