/*
 * rebuild.c
 *    Finds the order, and then decodes, permutes and encodes one column after another.
 *
 * So a batch holds its order, one column and its compressed output, however wide the table is.
 */
#include "engine/codec/format.h"
#include "engine/codec/symbol_table.h"
#include "engine/organize/rebuild.h"
#include "engine/runtime/pool.h"

/* A word, its rank, its dealt copy and its place in the order, with room for a key's numbering and the
 * caller's map. */
#define SORT_BYTES_PER_ROW 32
#define LZ4_GREATEST_RATIO 255

typedef struct Encoding {
    const Rebuilt *rebuilt;
    int column;
    ColumnValues values;
    Arena **outputs; /* these two have one for each worker */
    Arena **scratches;
} Encoding;

static uint32_t *present_order(uint32_t rows, Arena *arena)
{
    uint32_t *order = ARENA_ARRAY(arena, uint32_t, rows);

    for (uint32_t row = 0; row < rows; row++)
        order[row] = row;
    return order;
}

static uint32_t rows_that_fit(const uint32_t *order, uint32_t count, const uint32_t *weights, size_t bytes)
{
    size_t weight = 0;
    uint32_t taken = 0;

    while (taken < count && weight < bytes)
        weight += weights[order[taken++]];
    return taken;
}

static Rebuilt cut_extents(const Batch *batch, const uint32_t *order, size_t extent_bytes, Arena *arena)
{
    Arena *scratch = arena_create_child(arena);
    const uint32_t *weights = batch_weigh(batch, scratch);
    uint32_t heaviest = 0;
    Rebuilt rebuilt = {0};
    int capacity = 0;

    for (uint32_t row = 0; weights && row < batch->rows; row++)
        heaviest = GREATER(heaviest, weights[row]);
    for (uint32_t first = 0, rows; first < batch->rows; first += rows) {
        rows = LESSER(batch->rows - first, EXTENT_ROWS);
        if (weights && (size_t)heaviest * rows > extent_bytes)
            rows = rows_that_fit(order + first, rows, weights, extent_bytes);
        rebuilt.extents = ARENA_GROW(arena, RebuiltExtent, rebuilt.extents, rebuilt.count, &capacity);
        rebuilt.extents[rebuilt.count++] =
            (RebuiltExtent){rows, order + first, ARENA_ARRAY(arena, EncodedSegment, batch->column_count)};
    }
    arena_destroy(scratch);
    return rebuilt;
}

static void encode_extent(void *argument, size_t index, int worker)
{
    const Encoding *encoding = argument;
    const RebuiltExtent *extent = &encoding->rebuilt->extents[index];
    Arena *scratch = encoding->scratches[worker];
    ColumnValues values = column_values_take(&encoding->values, extent->origins, extent->rows, scratch);

    segment_encode(&values, encoding->outputs[worker], scratch, &extent->segments[encoding->column]);
    arena_reset(scratch);
}

Rebuilt rebuild_batch(Batch *batch, const OrderKeys *keys, size_t extent_bytes, Arena *arena)
{
    batch_number_rows(batch);
    if (batch->rows == 0)
        return (Rebuilt){0};

    uint32_t *order = keys->count == 0
                          ? present_order(batch->rows, arena)
                          : order_rows(keys, batch_decode, batch, batch->rows, batch->workers, arena);
    Rebuilt rebuilt = cut_extents(batch, order, extent_bytes, arena);
    Encoding encoding = {.rebuilt = &rebuilt, .outputs = arena_create_children(arena, batch->workers)};

    for (; encoding.column < batch->column_count; encoding.column++) {
        Arena *scratch = arena_create_child(arena);

        encoding.scratches = arena_create_children(scratch, batch->workers);
        encoding.values = batch_decode(batch, encoding.column, scratch);
        pool_for(batch->workers, (size_t)rebuilt.count, encode_extent, &encoding);
        arena_destroy(scratch);
    }
    batch_locate_rows(batch, order, arena);
    return rebuilt;
}

static size_t decoded_bytes(const SegmentSummary *summary, size_t extent_bytes)
{
    size_t ratio = summary->encodings & USES_LZ4       ? LZ4_GREATEST_RATIO
                   : summary->encodings & USES_SYMBOLS ? SYMBOL_BYTES / 2
                                                       : 1;

    if (summary->kind != STORED_BYTES)
        return 0;
    return summary->rows * sizeof(Bytes) +
           LESSER(summary->bytes * ratio, GREATER(summary->bytes, extent_bytes));
}

size_t rebuild_footprint(const Segment *segments, int count, uint32_t rows, size_t extent_bytes)
{
    size_t output = 0, widest = 0;

    for (int i = 0; i < count; i++) {
        const SegmentSummary *summary = &segments[i].summary;

        output += summary->bytes + sizeof(EncodedSegment);
        widest = GREATER(widest, decoded_bytes(summary, extent_bytes));
    }
    return output + widest + (size_t)rows * SORT_BYTES_PER_ROW;
}
