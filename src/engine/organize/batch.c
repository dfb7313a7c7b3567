/*
 * batch.c
 *    Reads each extent's segment of a column on some thread, into that extent's part of one array.
 */
#include "engine/codec/decimal.h"
#include "engine/organize/batch.h"
#include "engine/organize/ranks.h"
#include "engine/runtime/pool.h"

typedef struct Decoding {
    const Batch *batch;
    int column;
    ColumnValues values;
    uint32_t *weights;
    Arena **outputs; /* for each worker */
    Arena *scratch;
} Decoding;

/* One segment's chosen rows, a vector at a time. */
typedef struct Pass {
    Arena *arena;
    SegmentReader *reader;
    ColumnView view;
    RowMask left;
    Vector vector;
    uint32_t first; /* of the vector's rows, in the batch */
    uint32_t count;
} Pass;

static void choose_rows(const Batch *batch, const BatchExtent *extent, RowMask *mask)
{
    uint32_t middle = extent->rows / 2;

    if (batch->middles_only) {
        mask->blocks = (uint64_t)1 << middle / BLOCK_ROWS;
        memset(mask->words[middle / BLOCK_ROWS], 0, sizeof mask->words[0]);
        mask->words[middle / BLOCK_ROWS][middle % BLOCK_ROWS / 64] = (uint64_t)1 << middle % 64;
        return;
    }
    row_mask_fill(mask, extent->rows, UINT64_MAX);
    for (uint32_t block = 0; extent->chosen && block < block_count(extent->rows); block++) {
        uint64_t any = 0;

        for (int word = 0; word < BLOCK_WORDS; word++)
            any |= mask->words[block][word] &= extent->chosen[block * BLOCK_WORDS + word];
        mask->blocks &= ~((uint64_t)(any == 0) << block);
    }
}

void batch_number_rows(Batch *batch)
{
    RowMask mask;

    batch->rows = 0;
    for (uint32_t i = 0; i < batch->extent_count; i++) {
        choose_rows(batch, &batch->extents[i], &mask);
        batch->extents[i].first = batch->rows;
        batch->rows += row_mask_count(&mask);
    }
}

typedef struct Locating {
    const Batch *batch;
    uint32_t *places; /* by number */
    uint32_t *rows;
} Locating;

static void list_places(void *argument, size_t index, int worker)
{
    const Locating *locating = argument;
    const BatchExtent *extent = &locating->batch->extents[index];
    uint32_t *place = locating->places + extent->first;
    uint16_t rows[VECTOR_ROWS + 64];
    RowMask mask;

    choose_rows(locating->batch, extent, &mask);
    for (uint32_t count; (count = row_mask_take(&mask, rows)) > 0;)
        for (uint32_t i = 0; i < count; i++)
            *place++ = (uint32_t)index * EXTENT_ROWS + rows[i];
}

static void look_places_up(void *argument, size_t slice, int worker)
{
    const Locating *locating = argument;

    for (size_t i = slice * SLICE_ROWS, end = slice_end(slice, locating->batch->rows); i < end; i++)
        locating->rows[i] = locating->places[locating->rows[i]];
}

void batch_locate_rows(const Batch *batch, uint32_t *rows, Arena *scratch)
{
    const BatchExtent *last = &batch->extents[batch->extent_count - 1];

    if (batch->rows == (batch->extent_count - 1) * EXTENT_ROWS + last->rows)
        return;

    Locating locating = {batch, ARENA_ARRAY(scratch, uint32_t, batch->rows), rows};

    pool_for(batch->workers, batch->extent_count, list_places, &locating);
    pool_for(batch->workers, slice_count(batch->rows), look_places_up, &locating);
}

static void pass_begin(Pass *pass, const Decoding *decoding, const BatchExtent *extent, int column)
{
    const Segment *segment = &extent->segments[column];

    pass->arena = arena_create_child(decoding->scratch);
    pass->view = column_view_of(decoding->batch->kinds[column], segment, 1, 1);
    pass->reader = segment_reader_create(pass->arena, pass->view);
    choose_rows(decoding->batch, extent, &pass->left);
    pass->first = extent->first;
    pass->count = 0;
    segment_open(pass->reader, segment);
    if (pass->left.blocks != 0)
        segment_load(pass->reader, pass->left.blocks);
}

static bool pass_next(Pass *pass)
{
    uint16_t rows[VECTOR_ROWS + 64];

    pass->first += pass->count;
    pass->count = row_mask_take(&pass->left, rows);
    if (pass->count == 0)
        arena_destroy(pass->arena);
    else
        pass->vector = segment_gather(pass->reader, rows, pass->count);
    return pass->count > 0;
}

static void copy_strings(const Bytes *strings, uint32_t count, Bytes *copies, Arena *arena)
{
    size_t length = 0;

    for (uint32_t i = 0; i < count; i++)
        length += strings[i].length;

    uint8_t *next = arena_alloc(arena, length + 1);

    for (uint32_t i = 0; i < count; next += strings[i++].length)
        copies[i] = (Bytes){memcpy(next, strings[i].data, strings[i].length), strings[i].length};
}

/* `entries` keeps the copy of the segment's dictionary from one vector to the next. */
static void keep_bytes(const Pass *pass, Bytes **entries, Bytes *kept, Arena *arena)
{
    const Dictionary *dictionary = pass->vector.dictionary;

    if (!dictionary) {
        copy_strings(pass->vector.bytes, pass->count, kept, arena);
        return;
    }
    if (!*entries) {
        *entries = ARENA_ARRAY(arena, Bytes, dictionary->count);
        copy_strings(dictionary->entries, dictionary->count, *entries, arena);
    }
    for (uint32_t i = 0; i < pass->count; i++)
        kept[i] = (*entries)[pass->vector.ints[i]];
}

static void keep_scales(const Pass *pass, ColumnValues *values)
{
    if (pass->view.kind == STORED_DECIMAL && !pass->view.packed) {
        memset(values->scales + pass->first, pass->view.scale, pass->count);
        return;
    }
    for (uint32_t i = 0, row = pass->first; i < pass->count; i++, row++) {
        if (vector_is_null(&pass->vector, i)) {
            values->ints[row] = values->scales[row] = 0;
        } else if (pass->view.kind == STORED_BYTES) {
            decimal_set_numeric(values, row, values->bytes[row]);
        } else {
            values->scales[row] = values->ints[row] & ((1 << DECIMAL_PACK_BITS) - 1);
            values->ints[row] = (values->ints[row] >> DECIMAL_PACK_BITS) /
                                (int64_t)decimal_power(pass->view.scale - values->scales[row]);
        }
    }
}

static void decode_extent(void *argument, size_t index, int worker)
{
    Decoding *decoding = argument;
    ColumnValues *values = &decoding->values;
    Bytes *entries = NULL;
    Pass pass;

    pass_begin(&pass, decoding, &decoding->batch->extents[index], decoding->column);
    while (pass_next(&pass)) {
        if (pass.vector.nulls)
            memcpy(values->nulls + pass.first, pass.vector.nulls, pass.count);
        if (pass.view.kind == STORED_BYTES)
            keep_bytes(&pass, &entries, values->bytes + pass.first, decoding->outputs[worker]);
        else
            memcpy(values->ints + pass.first, pass.vector.ints, pass.count * sizeof(int64_t));
        if (values->kind == STORED_DECIMAL)
            keep_scales(&pass, values);
    }
}

ColumnValues batch_decode(void *source, int column, Arena *arena)
{
    const Batch *batch = source;
    StoredKind kind = batch->kinds[column];
    bool has_nulls = false, has_bytes = false;

    for (uint32_t i = 0; i < batch->extent_count; i++) {
        const Segment *segment = &batch->extents[i].segments[column];

        has_nulls |= segment->summary.nulls > 0;
        has_bytes |= column_view_of(kind, segment, 1, 1).kind == STORED_BYTES;
    }

    Decoding decoding = {
        .batch = batch,
        .column = column,
        .values = {.kind = kind,
                   .rows = batch->rows,
                   .nulls = has_nulls ? ARENA_ZEROS(arena, uint8_t, batch->rows) : NULL,
                   .ints = kind != STORED_BYTES ? ARENA_ARRAY(arena, int64_t, batch->rows) : NULL,
                   .scales = kind == STORED_DECIMAL ? ARENA_ARRAY(arena, uint8_t, batch->rows) : NULL,
                   .bytes = has_bytes ? ARENA_ARRAY(arena, Bytes, batch->rows) : NULL},
        .outputs = arena_create_children(arena, batch->workers),
        .scratch = arena,
    };

    pool_for(batch->workers, batch->extent_count, decode_extent, &decoding);
    return decoding.values;
}

static void weigh_extent(void *argument, size_t index, int worker)
{
    const Decoding *decoding = argument;
    const BatchExtent *extent = &decoding->batch->extents[index];
    Pass pass;

    for (int column = 0; column < decoding->batch->column_count; column++) {
        if (extent->segments[column].summary.kind != STORED_BYTES)
            continue;
        pool_checkpoint();
        pass_begin(&pass, decoding, extent, column);
        while (pass_next(&pass))
            for (uint32_t i = 0; i < pass.count; i++)
                if (!vector_is_null(&pass.vector, i))
                    decoding->weights[pass.first + i] += (uint32_t)vector_bytes(&pass.vector, i).length;
    }
}

uint32_t *batch_weigh(const Batch *batch, Arena *arena)
{
    Decoding decoding = {.batch = batch, .scratch = arena};
    bool has_bytes = false;

    for (uint32_t i = 0; i < batch->extent_count; i++)
        for (int column = 0; column < batch->column_count; column++)
            has_bytes |= batch->extents[i].segments[column].summary.kind == STORED_BYTES;
    if (!has_bytes)
        return NULL;
    decoding.weights = ARENA_ZEROS(arena, uint32_t, batch->rows);
    pool_for(batch->workers, batch->extent_count, weigh_extent, &decoding);
    return decoding.weights;
}
