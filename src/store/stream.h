/*
 * stream.h
 *    An immutable sequence of bytes in pages of its own, which any thread can read.
 */
#pragma once

#include "postgres.h"

#include "engine/runtime/arena.h"
#include "store/page.h"

#define STREAM_RUNS 4

/* Stored in facts.  Unused runs are empty. */
typedef struct StreamPlace {
    uint64 id; /* random; every page repeats it */
    PageRun runs[STREAM_RUNS];
} StreamPlace;

static inline uint32 stream_page_count(uint64 bytes)
{
    return (uint32)((bytes + STREAM_PAGE_BYTES - 1) / STREAM_PAGE_BYTES);
}

static inline uint64 stream_bytes(const StreamPlace *place)
{
    uint64 pages = 0;

    for (int run = 0; run < STREAM_RUNS; run++)
        pages += place->runs[run].pages;
    return pages * BLCKSZ;
}

/*
 * Writes the parts back to back.  The pages are logged when it returns, and unless they are few, in the file.
 * So are a few new ones that are for threads.  The caller holds the extension lock until a fact leads to
 * them.
 */
StreamPlace stream_write(Relation relation, const Bytes *parts, int count, bool is_for_threads,
                         Arena *scratch);

/* The same, but only into free pages before this block.  False if they lack the room. */
bool stream_write_below(Relation relation, Bytes bytes, BlockNumber below, StreamPlace *place);

/* A table's files, open for as long as the memory context that was current. */
typedef struct TableFiles TableFiles;

TableFiles *table_files_create(Relation relation);

/* What a Segment's `stream` points to. */
typedef struct PageStream {
    const TableFiles *files;
    StreamPlace place;
} PageStream;

/* Host thread only, and while no other thread reads from these files. */
PageStream stream_open(TableFiles *files, const StreamPlace *place);

/* A ReadPages. */
void stream_read_pages(const void *stream, uint32_t first_page, uint32_t count, uint8_t *dest);
void stream_foresee_pages(const void *stream, uint32_t first_page, uint32_t count);

/* Reads bytes once, through shared buffers, into the current memory context. */
void *stream_copy(Relation relation, const StreamPlace *place, uint64 offset, size_t length);
void stream_copy_page(Relation relation, const StreamPlace *place, uint32 page, uint8 *payload);

const uint8 *stream_read(const PageStream *stream, uint64 offset, size_t length, Arena *arena);
Bytes stream_read_all(const PageStream *stream, Arena *arena);
