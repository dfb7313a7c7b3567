/*
 * stream_writer.c
 *    Cuts bytes into sealed pages and puts them in free pages, or at the table's end.
 *
 * New pages bypass shared buffers.  Reused ones cannot, since a buffer may hold what they were before.  Nor
 * do short streams that no thread reads, which are not worth a wait for the WAL.
 */
#include "postgres.h"

#include "common/pg_prng.h"
#include "miscadmin.h"

#include "engine/checksum.h"
#include "store/page_file.h"
#include "store/space.h"
#include "store/stream.h"

#define PAGES_PER_WRITE 128
#define PAGES_WORTH_FLUSHING 8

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

/* A run that starts at P_NEW extends the file. */
static void write_in_buffers(Relation relation, PageRun run, uint64 stream_id, uint32 number, Source *source)
{
    PGAlignedBlock page;

    for (uint32 i = 0; i < run.pages; i++) {
        CHECK_FOR_INTERRUPTS();
        fill_page(page.data, stream_id, number + i, source);

        Buffer buffer = ReadBufferExtended(relation, MAIN_FORKNUM, run.first == P_NEW ? P_NEW : run.first + i,
                                           RBM_ZERO_AND_LOCK, NULL);

        page_overwrite(relation, buffer, page.data);
        UnlockReleaseBuffer(buffer);
    }
}

/* Threads read the file.  They would get by without this, but a page at a time. */
static void flush_run(Relation relation, PageRun run)
{
    if (RelationUsesLocalBuffers(relation)) {
        FlushRelationBuffers(relation);
        return;
    }
    for (uint32 i = 0; i < run.pages; i++) {
        Buffer buffer = ReadBuffer(relation, run.first + i);

        LockBuffer(buffer, BUFFER_LOCK_SHARE);
        FlushOneBuffer(buffer);
        UnlockReleaseBuffer(buffer);
    }
}

static void append_run(Relation relation, PageRun run, uint64 stream_id, uint32 number, Source *source,
                       Arena *scratch)
{
    void *memory =
        arena_alloc(scratch, (size_t)Min(run.pages, PAGES_PER_WRITE) * BLCKSZ + PAGE_FILE_ALIGNMENT);
    char *pages = (char *)TYPEALIGN(PAGE_FILE_ALIGNMENT, memory);

    for (uint32 done = 0; done < run.pages;) {
        BlockNumber block = run.first + done;
        uint32 batch = Min(run.pages - done, PAGES_PER_WRITE - block % PAGES_PER_WRITE);

        CHECK_FOR_INTERRUPTS();
        for (uint32 i = 0; i < batch; i++)
            fill_page(pages + (size_t)i * BLCKSZ, stream_id, number + done + i, source);
        page_file_append(RelationGetSmgr(relation), &RELATION_LOCATOR(relation), MAIN_FORKNUM, block, pages,
                         batch, RelationNeedsWAL(relation));
        done += batch;
    }
}

/* Returns the number of runs.  Unless they have all the pages, one is left unused. */
static int take_free_runs(Relation relation, uint32 pages, BlockNumber below, StreamPlace *place)
{
    int runs = 0;

    *place = (StreamPlace){.id = pg_prng_uint64(&pg_global_prng_state)};
    for (; pages > 0 && runs < STREAM_RUNS; pages -= place->runs[runs++].pages) {
        place->runs[runs] = space_take(relation, pages, runs < STREAM_RUNS - 1, below);
        if (place->runs[runs].pages == 0)
            break;
    }
    return runs;
}

/* Returns the number of pages. */
static uint32 reuse_runs(Relation relation, const StreamPlace *place, int runs, Source *source)
{
    uint32 done = 0;

    for (int run = 0; run < runs; done += place->runs[run++].pages)
        write_in_buffers(relation, place->runs[run], place->id, done, source);
    /* A flush waits for the WAL, which a wide row is not worth. */
    for (int run = 0; run < runs && done >= PAGES_WORTH_FLUSHING; run++)
        flush_run(relation, place->runs[run]);
    return done;
}

StreamPlace stream_write(Relation relation, const Bytes *parts, int count, bool is_for_threads,
                         Arena *scratch)
{
    StreamPlace place;
    Source source = {.part = parts};

    for (int i = 0; i < count; i++)
        source.left += parts[i].length;

    int runs = take_free_runs(relation, stream_page_count(source.left), InvalidBlockNumber, &place);
    uint32 done = reuse_runs(relation, &place, runs, &source);

    if (source.left > 0) {
        place.runs[runs] = (PageRun){RelationGetNumberOfBlocks(relation), stream_page_count(source.left)};
        if (is_for_threads || place.runs[runs].pages >= PAGES_WORTH_FLUSHING)
            append_run(relation, place.runs[runs], place.id, done, &source, scratch);
        else
            write_in_buffers(relation, (PageRun){P_NEW, place.runs[runs].pages}, place.id, done, &source);
    }
    return place;
}

bool stream_write_below(Relation relation, Bytes bytes, BlockNumber below, StreamPlace *place)
{
    int runs = take_free_runs(relation, stream_page_count(bytes.length), below, place);
    bool fits = stream_bytes(place) / BLCKSZ == stream_page_count(bytes.length);

    if (fits)
        reuse_runs(relation, place, runs, &(Source){&bytes, 0, bytes.length});
    for (int run = 0; run < runs && !fits; run++)
        space_give_back(relation, place->runs[run]);
    return fits;
}
