/*
 * reader.h
 *    What the parts of a segment reader share.
 */
#pragma once

#include "engine/codec/kernels.h"
#include "engine/codec/segment_reader.h"

/* Memory that is reused from one segment to the next, and forgets its contents when it grows. */
typedef struct Buffer {
    void *data;
    size_t size;
    Arena *arena; /* of its own once it is large, so that growing frees what it had */
} Buffer;

struct SegmentReader {
    Arena *arena;
    ColumnView view;

    const Segment *segment;
    IntBlocks source; /* its head is NULL until reader_head() */
    ValueMap map;
    uint64_t loaded_blocks;
    uint64_t wanted_blocks; /* those that were asked for */
    bool reads_whole;
    bool table_loaded;
    bool dictionary_ready;

    Buffer pages; /* each of the segment's pages at its own place, whether it has been read or not */
    Buffer page_is_read;
    Buffer constant_head;

    /* A small dictionary is copied, so that the next segment keeps its serial if it has the same. */
    Dictionary dictionary;
    Buffer entries;
    Buffer dictionary_copy;
    size_t dictionary_copy_bytes;

    Buffer ranges; /* a set, as stored integers */
    Buffer bitmap;
    Arena *tested; /* decompressed values */
    Arena *gathered;
    Buffer ints;
    Buffer bytes;
    Buffer nulls;
    Buffer numerics;
    Buffer wides;
};

void *reader_reserve(SegmentReader *reader, Buffer *buffer, size_t size);

/* Each reads what it returns, unless it has been read. */
const SegmentHead *reader_head(SegmentReader *reader);
const uint8_t *reader_table(SegmentReader *reader);
const Dictionary *reader_dictionary(SegmentReader *reader);
bool reader_bloom_may_hold(SegmentReader *reader, uint64_t hash);

/* Whether the blocks hold byte strings, and not stored integers. */
static inline bool reader_has_byte_blocks(const SegmentReader *reader)
{
    const SegmentSummary *summary = &reader->segment->summary;

    return summary->kind == STORED_BYTES && summary->bytes > 0 && !(summary->encodings & USES_DICTIONARY);
}

/* Plain values of one length, such as UUIDs, are found without their offsets. */
static inline bool values_lie_evenly(const BlockEntry *entry)
{
    return entry->width == 0 && entry->nulls == 0 && entry->encoding == BLOCK_PLAIN;
}

/* Ascending rows of one loaded block of byte strings.  Nulls come out empty. */
void reader_gather_bytes(SegmentReader *reader, const uint16_t *rows, uint32_t count, Arena **arena,
                         Bytes *values);

/* The same, but what is compressed value by value stays so. */
void reader_locate_bytes(SegmentReader *reader, const uint16_t *rows, uint32_t count, Arena **arena,
                         Bytes *values);
