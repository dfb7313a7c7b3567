/*
 * spool.c
 *    A block is its columns, one after another.  Each is a header, the nulls if there are any, and then
 *    integers in the fewest bytes that their range needs.  Strings are their lengths and then their bytes.
 */
#include "engine/step/spool.h"
#include "engine/term/kernels.h"

/* Rows with long strings make shorter blocks, so that reading many spools at once takes little memory. */
#define BLOCK_STRING_BYTES ((size_t)128 * 1024)

typedef struct ColumnHeader {
    int64_t low;
    uint32_t width;
    uint32_t has_nulls;
} ColumnHeader;

struct SpoolWriter {
    const SpoolFormat *format;
    Arena *arena;
    Arena *block_arena;
    Arena *lists;
    uint8_t *block;
    size_t capacity;
    uint32_t in_order[VECTOR_ROWS];
};

SpoolFormat *spool_format(Step *step, const ColumnList *columns, bool keeps_codes)
{
    Arena *arena = step_arena(step);
    SpoolFormat *format = ARENA_NEW(arena, SpoolFormat);

    *format =
        (SpoolFormat){&step->file, columns, ARENA_ZEROS(arena, const Dictionary *, columns->count), arena};
    for (int i = 0; keeps_codes && i < columns->count; i++)
        format->dictionaries[i] = columns->items[i]->fixed_dictionary;
    return format;
}

SpoolWriter *spool_writer_create(const SpoolFormat *format, Arena *lists)
{
    Arena *arena = arena_create_child(format->arena);
    SpoolWriter *writer = ARENA_NEW(arena, SpoolWriter);

    *writer = (SpoolWriter){format, arena, arena_create_child(arena), lists};
    for (uint32_t row = 0; row < VECTOR_ROWS; row++)
        writer->in_order[row] = row;
    return writer;
}

void spool_writer_destroy(SpoolWriter *writer)
{
    arena_destroy(writer->arena);
}

static ValueType stored_type(const SpoolFormat *format, int column)
{
    return format->dictionaries[column] ? VALUE_INT : format->columns->items[column]->shape.type;
}

static Bytes string_at(const Vector *vector, uint32_t row)
{
    return vector_is_null(vector, row) ? EMPTY_BYTES : vector_bytes(vector, row);
}

#define NARROW(type)                                                                                         \
    for (uint32_t i = 0; i < count; i++)                                                                     \
    ((type *)out)[i] = (type)((uint64_t)values[i] - low)

static uint8_t *put_integers(uint8_t *restrict out, ColumnHeader *header, const int64_t *restrict values,
                             const uint8_t *nulls, uint32_t count)
{
    IntRange bounds = {INT64_MAX, INT64_MIN};

    ISA_PICK(term_kernels)->cover(values, nulls, count, &bounds);
    if (bounds.low > bounds.high)
        bounds.low = bounds.high = 0;

    uint64_t low = (uint64_t)bounds.low;
    int bits = bit_width((uint64_t)bounds.high - low);

    header->low = bounds.low;
    header->width = bits <= 8 ? 1 : bits <= 16 ? 2 : bits <= 32 ? 4 : 8;
    if (header->width == 1)
        NARROW(uint8_t);
    else if (header->width == 2)
        NARROW(uint16_t);
    else if (header->width == 4)
        NARROW(uint32_t);
    else
        NARROW(uint64_t);
    return out + spilled_size((size_t)count * header->width);
}

static uint8_t *put_column(uint8_t *out, ValueType type, Vector vector, const uint32_t *rows, uint32_t count)
{
    ColumnHeader *header = (ColumnHeader *)out;
    uint8_t *nulls = out += sizeof *header;
    int64_t integers[VECTOR_ROWS];

    integers[0] = 0;
    *header = (ColumnHeader){0};
    for (uint32_t i = 0; vector.nulls && i < count; i++)
        nulls[i] = vector.nulls[rows[i]];
    header->has_nulls = vector.nulls && memchr(nulls, 1, count);
    out += header->has_nulls ? spilled_size(count) : 0;

    if (type == VALUE_WIDE) {
        for (uint32_t i = 0; i < count; i++)
            ((Wide *)out)[i] = vector.wides[rows[i]];
        return out + count * sizeof(Wide);
    }
    if (type == VALUE_INT) {
        /* A code under a null is kept, since it too must be within its dictionary. */
        for (uint32_t i = 0; i < count; i++)
            integers[i] = vector.ints[rows[i]];
        return put_integers(out, header, integers, header->has_nulls && !vector.dictionary ? nulls : NULL,
                            count);
    }

    size_t total = 0;
    for (uint32_t i = 0; i < count; i++)
        integers[i] = (int64_t)string_at(&vector, rows[i]).length;
    out = put_integers(out, header, integers, NULL, count);
    for (uint32_t i = 0; i < count; total += (size_t)integers[i++])
        memcpy(out + total, string_at(&vector, rows[i]).data, (size_t)integers[i]);
    return out + spilled_size(total);
}

/* How many of the rows make the next block.  Sets the bytes that they take as vectors. */
static uint32_t measure_block(const SpoolFormat *format, const Vector *batch, const uint32_t *rows,
                              uint32_t count, size_t *bytes)
{
    for (count = LESSER(count, VECTOR_ROWS);; count /= 2) {
        size_t strings = 0;

        *bytes = 0;
        for (int column = 0; column < format->columns->count; column++) {
            const Vector *vector = &batch[format->columns->items[column]->slot];

            *bytes += count * (value_size(stored_type(format, column)) + (vector->nulls != NULL));
            for (uint32_t i = 0; stored_type(format, column) == VALUE_BYTES && i < count; i++)
                strings += string_at(vector, rows[i]).length;
        }
        *bytes += strings;
        if (strings <= BLOCK_STRING_BYTES || count == 1)
            return count;
    }
}

static void add_block(Spool *spool, SpoolBlock block, Arena *lists)
{
    spool->blocks = ARENA_GROW(lists, SpoolBlock, spool->blocks, spool->count, &spool->capacity);
    spool->blocks[spool->count++] = block;
    spool->rows += block.rows;
    spool->bytes += block.bytes;
}

void spool_write(SpoolWriter *writer, Spool *spool, const Vector *batch, const uint32_t *rows, uint32_t count)
{
    const SpoolFormat *format = writer->format;
    const ColumnList *columns = format->columns;

    for (rows = rows ? rows : writer->in_order; count > 0;) {
        SpoolBlock block;

        block.rows = measure_block(format, batch, rows, count, &block.bytes);

        size_t most = block.bytes + (size_t)columns->count * (sizeof(ColumnHeader) + 3 * sizeof(int64_t)) + 1;

        if (most > writer->capacity) {
            arena_reset(writer->block_arena);
            writer->capacity = most + most / 4;
            writer->block = arena_alloc_zero(writer->block_arena, writer->capacity);
        }

        uint8_t *end = writer->block;
        for (int i = 0; i < columns->count; i++)
            end = put_column(end, stored_type(format, i), batch[columns->items[i]->slot], rows, block.rows);
        block.size = (size_t)(end - writer->block);
        block.offset = spill_file_reserve(format->file, block.size);
        spill_file_write(format->file, block.offset, writer->block, block.size);
        add_block(spool, block, writer->lists);

        rows += block.rows;
        count -= block.rows;
    }
}

void spool_write_collected(SpoolWriter *writer, Spool *spool, const Collector *collector, int column_count)
{
    Vector *batch = ARENA_ARRAY(writer->arena, Vector, column_count);

    for (const Chunk *chunk = collector->first; chunk; chunk = chunk->next) {
        chunk_to_batch(chunk, collector->columns, batch);
        spool_write(writer, spool, batch, NULL, chunk->count);
    }
}

void spool_append(Spool *spool, const Spool *other, Arena *lists)
{
    if (spool->count + other->count > spool->capacity) {
        SpoolBlock *before = spool->blocks;

        spool->capacity = GREATER(spool->count + other->count, spool->count * 2);
        spool->blocks = ARENA_ARRAY(lists, SpoolBlock, spool->capacity);
        if (before)
            memcpy(spool->blocks, before, sizeof(SpoolBlock) * (size_t)spool->count);
    }
    for (int i = 0; i < other->count; i++)
        add_block(spool, other->blocks[i], lists);
}

#define WIDEN(type)                                                                                          \
    for (uint32_t i = 0; i < count; i++)                                                                     \
    values[i] = (int64_t)(low + ((const type *)in)[i])

static uint8_t *get_integers(uint8_t *restrict in, const ColumnHeader *header, int64_t *restrict values,
                             uint32_t count)
{
    uint64_t low = (uint64_t)header->low;

    if (header->width == 1)
        WIDEN(uint8_t);
    else if (header->width == 2)
        WIDEN(uint16_t);
    else if (header->width == 4)
        WIDEN(uint32_t);
    else
        WIDEN(uint64_t);
    return in + spilled_size((size_t)count * header->width);
}

static uint8_t *get_column(uint8_t *in, ValueType type, Vector *vector, uint32_t count, Arena *arena)
{
    const ColumnHeader *header = (ColumnHeader *)in;
    int64_t lengths[VECTOR_ROWS];
    size_t total = 0;

    in += sizeof *header;
    vector->nulls = header->has_nulls ? in : NULL;
    in += header->has_nulls ? spilled_size(count) : 0;
    if (type == VALUE_WIDE) {
        vector->values = in;
        return in + count * sizeof(Wide);
    }
    vector->values = arena_alloc(arena, count * value_size(type));
    if (type == VALUE_INT)
        return get_integers(in, header, vector->ints, count);

    in = get_integers(in, header, lengths, count);
    for (uint32_t i = 0; i < count; total += (size_t)lengths[i++])
        vector->bytes[i] = (Bytes){in + total, (size_t)lengths[i]};
    return in + spilled_size(total);
}

uint32_t spool_read(const SpoolFormat *format, const SpoolBlock *block, Vector *batch, Arena *arena)
{
    uint8_t *in = spill_file_read(format->file, block->offset, arena_alloc(arena, block->size), block->size);

    for (int i = 0; i < format->columns->count; i++) {
        Vector *vector = &batch[format->columns->items[i]->slot];

        vector->dictionary = format->dictionaries[i];
        in = get_column(in, stored_type(format, i), vector, block->rows, arena);
    }
    return block->rows;
}
