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
    struct {
        BlockNumber first;
        uint32 pages;
    } runs[STREAM_RUNS];
} StreamPlace;

/* Writes the parts back to back.  The pages are in the file, and logged, when it returns. */
StreamPlace stream_write(Relation relation, const Bytes *parts, int count, Arena *scratch);

/* A table's files, open for as long as the memory context that was current. */
typedef struct TableFiles TableFiles;

TableFiles *table_files_create(Relation relation);

/* What a Segment's `stream` points to. */
typedef struct Stream {
    const TableFiles *files;
    StreamPlace place;
} Stream;

/* Host thread only, and while no other thread reads from these files. */
Stream stream_open(TableFiles *files, const StreamPlace *place);

/* A ReadPages. */
void stream_read_pages(const void *stream, uint32_t first_page, uint32_t count, uint8_t *dest);

const uint8 *stream_read(const Stream *stream, uint64 offset, size_t length, Arena *arena);
