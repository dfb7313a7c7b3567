/*
 * segment_reader.c
 *    Opens a segment, and reads its pages as they are needed.
 *
 * A page is read at most once, to its own place in one buffer, so the rest of the reader addresses a
 * segment as if it were all in memory.
 */
#include "engine/codec/bits.h"
#include "engine/codec/decimal.h"
#include "engine/codec/prover.h"
#include "engine/codec/reader.h"
#include "engine/hash.h"

/* A call costs a little more than copying one page. */
#define BRIDGED_PAGES 1

/* To read more blocks than one in this many takes a disk as long as to read them all. */
#define FEW_BLOCKS_SHARE 16

/* A short segment is read with its head, in one call, if the one before was wanted nearly whole. */
#define SHORT_SEGMENT_BYTES (256 * 1024)
#define NEARLY_ALL_BLOCKS (EXTENT_BLOCKS * 7 / 8)

#define COPIED_DICTIONARY_BYTES 32768
#define LARGE_BUFFER_BYTES ((size_t)4 * 1024 * 1024)

/* Pages that are wanted and not yet read, counted from the segment's first. */
typedef struct PageRun {
    uint32_t first;
    uint32_t end;
} PageRun;

SegmentReader *segment_reader_create(Arena *arena, ColumnView view)
{
    SegmentReader *reader = ARENA_NEW(arena, SegmentReader);

    reader->arena = arena;
    reader->view = view;
    return reader;
}

void *reader_reserve(SegmentReader *reader, Buffer *buffer, size_t size)
{
    if (LIKELY(size <= buffer->size && buffer->data))
        return buffer->data;
    if (size < LARGE_BUFFER_BYTES) {
        size = GREATER(size, 2 * buffer->size);
    } else if (buffer->arena) {
        buffer->data = NULL;
        arena_reset(buffer->arena);
    } else {
        buffer->arena = arena_create_child(reader->arena);
    }
    buffer->data = arena_alloc(buffer->arena ? buffer->arena : reader->arena, size);
    buffer->size = size;
    return buffer->data;
}

void segment_open(SegmentReader *reader, const Segment *segment)
{
    reader->reads_whole = __builtin_popcountll(reader->wanted_blocks) >= NEARLY_ALL_BLOCKS &&
                          segment->summary.bytes <= SHORT_SEGMENT_BYTES &&
                          !(segment->summary.encodings & USES_BLOOM);
    reader->wanted_blocks = 0;
    reader->segment = segment;
    reader->source = (IntBlocks){.rows = segment->summary.rows};
    reader->dictionary_ready = false;
    reader->table_loaded = segment->memory || segment->summary.bytes == 0;
    reader->loaded_blocks = reader->table_loaded ? UINT64_MAX : 0;
}

static uint32_t pages_reached(const Segment *segment, size_t bytes)
{
    return (uint32_t)((segment->offset % STREAM_PAGE_BYTES + bytes + STREAM_PAGE_BYTES - 1) /
                      STREAM_PAGE_BYTES);
}

static void read_run(SegmentReader *reader, PageRun *run)
{
    const Segment *segment = reader->segment;

    if (run->first < run->end) {
        segment->read_pages(segment->stream, segment->offset / STREAM_PAGE_BYTES + run->first,
                            run->end - run->first,
                            (uint8_t *)reader->pages.data + (size_t)run->first * STREAM_PAGE_BYTES);
        memset((bool *)reader->page_is_read.data + run->first, true, run->end - run->first);
    }
    *run = (PageRun){0, 0};
}

/* Adds the pages of these bytes to the run, reading it first if they are too far on.  Calls ascend. */
static void want_bytes(SegmentReader *reader, PageRun *run, size_t start, size_t end)
{
    const bool *is_read = reader->page_is_read.data;
    size_t lead = reader->segment->offset % STREAM_PAGE_BYTES;

    if (start == end)
        return;
    for (uint32_t page = GREATER((lead + start) / STREAM_PAGE_BYTES, run->end);
         page <= (lead + end - 1) / STREAM_PAGE_BYTES; page++) {
        if (is_read[page])
            continue;
        if (run->first == run->end || page > run->end + BRIDGED_PAGES || is_read[run->end]) {
            read_run(reader, run);
            run->first = page;
        }
        run->end = page + 1;
    }
}

static void read_bytes(SegmentReader *reader, size_t start, size_t end)
{
    PageRun run = {0, 0};

    if (reader->segment->memory)
        return;
    want_bytes(reader, &run, start, end);
    read_run(reader, &run);
}

/* A segment without bytes reads as blocks of width 0. */
static const uint8_t *make_constant_head(SegmentReader *reader)
{
    const SegmentSummary *summary = &reader->segment->summary;
    SegmentHead *head = reader_reserve(reader, &reader->constant_head, head_bytes(summary->rows));
    int64_t stored = summary->kind == STORED_BYTES || summary->nulls > 0 ? 0 : summary->low;

    *head = (SegmentHead){.step = 1,
                          .low = stored,
                          .high = stored,
                          .null_blocks = summary->nulls > 0 ? all_blocks(summary->rows) : 0};
    for (uint32_t block = 0; block < block_count(summary->rows); block++)
        head->blocks[block] =
            (BlockEntry){.low = stored,
                         .high = stored,
                         .nulls = summary->nulls > 0 ? rows_in_block(summary->rows, block) : 0};
    return (const uint8_t *)head;
}

static const uint8_t *read_head(SegmentReader *reader)
{
    const Segment *segment = reader->segment;
    const SegmentSummary *summary = &segment->summary;
    const uint8_t *start = segment->memory;

    if (summary->rows > EXTENT_ROWS || summary->bytes < head_bytes(summary->rows))
        engine_fail(FAILURE_DAMAGED_DATA, "segment of %u bytes cannot hold %u rows", summary->bytes,
                    summary->rows);
    if (!start) {
        size_t lead = segment->offset % STREAM_PAGE_BYTES;
        size_t pages = pages_reached(segment, summary->bytes);

        /* One page more, because the next segment may straddle one more. */
        start = (uint8_t *)reader_reserve(reader, &reader->pages,
                                          (pages + (reader->pages.size == 0)) * STREAM_PAGE_BYTES) +
                lead;
        memset(reader_reserve(reader, &reader->page_is_read, pages), false, pages);
        read_bytes(reader, 0, reader->reads_whole ? summary->bytes : head_bytes(summary->rows));
    }

    const SegmentHead *head = (const SegmentHead *)start;

    if (head->version != SEGMENT_VERSION)
        engine_fail(FAILURE_DAMAGED_DATA, "segment has format version %d, not %d", head->version,
                    SEGMENT_VERSION);
    if (head->table_end < head_bytes(summary->rows) || head->table_end > head->blocks_end ||
        head->blocks_end > summary->bytes || head->form > FORM_SINGLE || head->exponent > DECIMAL_MAX_SCALE)
        engine_fail(FAILURE_DAMAGED_DATA, "segment's head does not match its summary");
    return start;
}

static ValueMap map_to_view(const SegmentReader *reader)
{
    const SegmentSummary *summary = &reader->segment->summary;
    const SegmentHead *head = reader->source.head;
    ValueMap map = {.form = head->form, .base = head->base, .step = head->step};
    Rescaling to_view =
        summary->nulls < summary->rows ? decimal_rescaling(summary, reader->view) : (Rescaling){1, 0};

    if (summary->kind != STORED_BYTES && summary->encodings & USES_DICTIONARY)
        map.dictionary = (const int64_t *)(reader->source.segment + head_bytes(summary->rows));
    if (map.form == FORM_ITSELF) {
        map.base = map.base * to_view.factor + to_view.addend;
        map.step *= to_view.factor;
    } else if (map.form != FORM_MIXED_SCALES) {
        map.divisor = (double)(int64_t)decimal_power(head->exponent);
    } else if (reader->view.kind == STORED_BYTES) {
        map.form = FORM_ITSELF; /* left packed, for the display scales */
    } else {
        map.factor = to_view.factor;
        map.scale_mask = reader->view.packed ? (1 << DECIMAL_PACK_BITS) - 1 : 0;
    }
    map.is_identity = !map.dictionary && map.form == FORM_ITSELF && map.base == 0 && map.step == 1;
    return map;
}

const SegmentHead *reader_head(SegmentReader *reader)
{
    if (!reader->source.head) {
        reader->source.segment =
            reader->segment->summary.bytes == 0 ? make_constant_head(reader) : read_head(reader);
        reader->source.head = (const SegmentHead *)reader->source.segment;
        reader->map = map_to_view(reader);
    }
    return reader->source.head;
}

const uint8_t *reader_table(SegmentReader *reader)
{
    const SegmentHead *head = reader_head(reader);

    if (!reader->table_loaded)
        read_bytes(reader, head_bytes(reader->source.rows), head->table_end);
    reader->table_loaded = true;
    return reader->source.segment + head_bytes(reader->source.rows);
}

static size_t block_start(const IntBlocks *source, uint32_t block)
{
    if (block == block_count(source->rows))
        return source->head->blocks_end;

    const BlockEntry *entry = &source->head->blocks[block];

    return entry->offset - lead_bytes(entry, rows_in_block(source->rows, block));
}

void segment_load(SegmentReader *reader, uint64_t blocks)
{
    uint64_t missing = blocks & all_blocks(reader->source.rows) & ~reader->loaded_blocks;
    PageRun run = {0, 0};

    reader->wanted_blocks |= blocks;
    if (!missing)
        return;

    const SegmentHead *head = reader_head(reader);

    if (!reader->table_loaded)
        want_bytes(reader, &run, head_bytes(reader->source.rows), head->table_end);
    for (uint64_t rest = missing; rest;) {
        uint64_t after = rest + (rest & -rest); /* the carry clears the first run of blocks */
        uint32_t end = after ? __builtin_ctzll(after) : EXTENT_BLOCKS;

        want_bytes(reader, &run, block_start(&reader->source, __builtin_ctzll(rest)),
                   block_start(&reader->source, end));
        rest &= after;
    }
    read_run(reader, &run);
    reader->table_loaded = true;
    reader->loaded_blocks |= missing;

    /* Scattered blocks often bring all the pages, which spares each gather a search for its blocks. */
    if (!memchr(reader->page_is_read.data, false, pages_reached(reader->segment, head->blocks_end)))
        reader->loaded_blocks = UINT64_MAX;
}

SegmentPart segment_part_read(const SegmentReader *reader)
{
    if (!reader->source.head)
        return PART_NOTHING;
    return __builtin_popcountll(reader->loaded_blocks) * FEW_BLOCKS_SHARE >
                   (int)block_count(reader->source.rows)
               ? PART_MOST
               : PART_HEAD;
}

void segment_foresee(const Segment *segment, SegmentPart part)
{
    size_t bytes = part == PART_MOST ? segment->summary.bytes : head_bytes(segment->summary.rows);

    if (part != PART_NOTHING && segment->foresee_pages && segment->summary.bytes > 0)
        segment->foresee_pages(segment->stream, segment->offset / STREAM_PAGE_BYTES,
                               pages_reached(segment, bytes));
}

bool reader_bloom_may_hold(SegmentReader *reader, uint64_t hash)
{
    const SegmentHead *head = reader_head(reader);
    size_t word = head->blocks_end + (hash >> head->bloom_shift) * sizeof(uint64_t);

    read_bytes(reader, word, word + sizeof(uint64_t));
    return bloom_may_hold((const uint64_t *)(reader->source.segment + head->blocks_end), head->bloom_shift,
                          hash);
}

static void list_entries(SegmentReader *reader, const uint8_t *table, uint32_t count)
{
    const DictionaryFrame *frame = (const DictionaryFrame *)table;
    const uint8_t *lengths = table + sizeof *frame, *next = lengths + packed_bytes(count, (int)frame->width);
    Bytes *entries = reader_reserve(reader, &reader->entries, count * sizeof(Bytes));

    for (uint32_t code = 0; code < count; next += entries[code++].length)
        entries[code] = (Bytes){next, frame->shortest + packed_at(lengths, frame->width, code)};
    reader->dictionary = (Dictionary){dictionary_serial(), count, entries};
}

static void adopt_dictionary(SegmentReader *reader, const uint8_t *table, size_t size, uint32_t count)
{
    if (size == reader->dictionary_copy_bytes && count == reader->dictionary.count &&
        memcmp(table, reader->dictionary_copy.data, size) == 0)
        return;
    reader->dictionary_copy_bytes = 0;
    if (size > COPIED_DICTIONARY_BYTES) {
        list_entries(reader, table, count);
        return;
    }
    list_entries(reader, memcpy(reader_reserve(reader, &reader->dictionary_copy, size), table, size), count);
    reader->dictionary_copy_bytes = size;
}

const Dictionary *reader_dictionary(SegmentReader *reader)
{
    const SegmentSummary *summary = &reader->segment->summary;

    if (reader->dictionary_ready)
        return &reader->dictionary;
    if (summary->bytes > 0) {
        const uint8_t *table = reader_table(reader);
        const SegmentHead *head = reader->source.head;

        adopt_dictionary(reader, table, head->table_end - head_bytes(summary->rows), head->table_count);
    } else {
        struct {
            DictionaryFrame frame;
            uint8_t value[BOUND_BYTES];
        } table = {.frame.shortest = summary->nulls > 0 ? 0 : summary->low_bytes.length};

        memcpy(table.value, summary->low_bytes.data, table.frame.shortest);
        adopt_dictionary(reader, (const uint8_t *)&table, sizeof table, 1);
    }
    reader->dictionary_ready = true;
    return &reader->dictionary;
}
