/*
 * table.c
 *    Freezes collected rows into compact columns, since a join's probes read them at random.
 */
#include "engine/hash.h"
#include "engine/runtime/pool.h"
#include "engine/step/table.h"

#define MAX_TABLE_ROWS (UINT32_MAX - 2 * VECTOR_ROWS)
#define MAX_DISTINCT_STRINGS UINT16_MAX
#define ROWS_FOR_THREADS 16384

/* Past this many strings, a column that is mostly distinct so far is not worth coding by value. */
#define DISTINCT_TRIAL_STRINGS 8192

typedef struct Freeze {
    Table *table;
    Arena *arena;
    Chunk *chunks;
    Collector *const *collectors;
    int collector_count;
    bool padded;
} Freeze;

typedef struct StringCodes {
    Arena *scratch;
    uint16_t *slots; /* a code plus 1 */
    int shift;
    Bytes *entries;
    uint32_t count;
    uint32_t limit;
    uint64_t serial;
    uint16_t *translation; /* for each entry of the dictionary with that serial, a code plus 1 */
    uint32_t translation_capacity;
} StringCodes;

/* The string's code plus 1, or 0 when there are too many. */
static uint16_t find_code(StringCodes *codes, Bytes value)
{
    size_t mask = UINT64_MAX >> codes->shift;
    size_t slot = hash_bytes(value) >> codes->shift;

    while (codes->slots[slot] && !bytes_equal(codes->entries[codes->slots[slot] - 1], value))
        slot = (slot + 1) & mask;
    if (!codes->slots[slot] && codes->count < codes->limit) {
        codes->entries[codes->count++] = value;
        codes->slots[slot] = (uint16_t)codes->count;
    }
    return codes->slots[slot];
}

static bool code_chunk(StringCodes *codes, const Vector *vector, uint32_t count, uint16_t *out)
{
    const Dictionary *source = vector->dictionary;

    if (source && (!codes->translation || source->serial != codes->serial)) {
        if (!codes->translation || source->count > codes->translation_capacity) {
            codes->translation_capacity = source->count * 2;
            codes->translation = ARENA_ARRAY(codes->scratch, uint16_t, codes->translation_capacity);
        }
        memset(codes->translation, 0, source->count * sizeof(uint16_t));
        codes->serial = source->serial;
    }
    for (uint32_t row = 0; row < count; row++) {
        uint16_t code = source ? codes->translation[vector->ints[row]] : 0;

        if (UNLIKELY(code == 0)) {
            code = find_code(codes, vector_bytes(vector, row));
            if (code == 0)
                return false;
            if (source)
                codes->translation[vector->ints[row]] = code;
        }
        out[row] = code - 1;
    }
    return true;
}

static void set_dictionary(TableColumn *column, Arena *arena, const Bytes *entries, uint32_t count)
{
    column->dictionary = ARENA_NEW(arena, Dictionary);
    *column->dictionary = (Dictionary){dictionary_serial(), count, entries};
    column->bounds = (IntRange){0, count - 1};
}

static bool code_by_value(const Freeze *freeze, int index, Arena *arena, Arena *scratch)
{
    TableColumn *column = &freeze->table->columns[index];
    StringCodes codes = {.scratch = scratch, .limit = LESSER(freeze->table->rows, MAX_DISTINCT_STRINGS)};
    uint16_t *items = ARENA_ARRAY(arena, uint16_t, freeze->table->rows + 1);
    uint32_t first = 1;

    codes.shift = 63 - bit_width(codes.limit);
    codes.slots = ARENA_ZEROS(scratch, uint16_t, 1 << (64 - codes.shift));
    codes.entries = ARENA_ARRAY(scratch, Bytes, codes.limit + 1);
    codes.entries[0] = EMPTY_BYTES;
    items[0] = 0;
    for (const Chunk *chunk = freeze->chunks; chunk; first += chunk->count, chunk = chunk->next) {
        pool_checkpoint();
        if (!code_chunk(&codes, &chunk->vectors[index], chunk->count, items + first) ||
            (codes.count > DISTINCT_TRIAL_STRINGS && codes.count > first / 4 * 3))
            return false;
    }
    codes.count = GREATER(codes.count, 1);
    set_dictionary(column, arena,
                   memcpy(ARENA_ARRAY(arena, Bytes, codes.count), codes.entries, codes.count * sizeof(Bytes)),
                   codes.count);
    column->items = items;
    column->width = sizeof(uint16_t);
    return true;
}

static void code_by_row(const Freeze *freeze, int index, Arena *arena)
{
    Bytes *entries = ARENA_ARRAY(arena, Bytes, freeze->table->rows + 1);
    Bytes *next = entries;

    *next++ = EMPTY_BYTES;
    for (const Chunk *chunk = freeze->chunks; chunk; chunk = chunk->next) {
        pool_checkpoint();
        for (uint32_t row = 0; row < chunk->count; row++)
            *next++ = vector_bytes(&chunk->vectors[index], row);
    }
    set_dictionary(&freeze->table->columns[index], arena, entries, freeze->table->rows + 1);
}

#define NARROW_INTO(type)                                                                                    \
    for (uint32_t row = 0; row < count; row++)                                                               \
    ((type *)out)[row] = (type)((uint64_t)values[row] - low)

static void narrow_values(const int64_t *restrict values, uint32_t count, uint64_t low, int width,
                          void *restrict out)
{
    if (width == 1)
        NARROW_INTO(uint8_t);
    else if (width == 2)
        NARROW_INTO(uint16_t);
    else if (width == 4)
        NARROW_INTO(uint32_t);
    else
        memcpy(out, values, count * (size_t)width);
}

static void freeze_numbers(const Freeze *freeze, int index, Arena *arena)
{
    TableColumn *column = &freeze->table->columns[index];
    int bits = bit_width((uint64_t)column->bounds.high - (uint64_t)column->bounds.low);

    column->width = column->type == VALUE_WIDE ? 16 : bits <= 8 ? 1 : bits <= 16 ? 2 : bits <= 32 ? 4 : 8;
    column->items = arena_alloc(arena, (freeze->table->rows + (size_t)1) * (size_t)column->width);

    uint8_t *next = (uint8_t *)memset(column->items, 0, (size_t)column->width) + column->width;
    for (const Chunk *chunk = freeze->chunks; chunk; chunk = chunk->next) {
        pool_checkpoint();
        narrow_values(chunk->vectors[index].ints, chunk->count, (uint64_t)column->bounds.low, column->width,
                      next);
        next += chunk->count * (size_t)column->width;
    }
}

static void freeze_nulls(const Freeze *freeze, int index, Arena *arena)
{
    uint8_t *next = freeze->table->columns[index].nulls =
        ARENA_ZEROS(arena, uint8_t, freeze->table->rows + 1);

    *next++ = 1;
    for (const Chunk *chunk = freeze->chunks; chunk; next += chunk->count, chunk = chunk->next)
        if (chunk->vectors[index].nulls)
            memcpy(next, chunk->vectors[index].nulls, chunk->count);
}

static void freeze_column(void *argument, size_t position, int worker)
{
    const Freeze *freeze = argument;
    int index = (int)position;
    TableColumn *column = &freeze->table->columns[index];
    Arena *arena = worker == 0 ? freeze->arena : arena_create_child(freeze->arena);
    bool has_nulls = freeze->padded;

    *column = (TableColumn){.type = freeze->table->names->items[index]->shape.type,
                            .bounds = {INT64_MAX, INT64_MIN}};
    for (int i = 0; i < freeze->collector_count; i++) {
        const CollectedColumn *part = freeze->collectors[i] ? &freeze->collectors[i]->collected[index] : NULL;

        if (part) {
            has_nulls |= part->has_nulls;
            column->bounds.low = LESSER(column->bounds.low, part->bounds.low);
            column->bounds.high = GREATER(column->bounds.high, part->bounds.high);
        }
    }
    if (has_nulls)
        freeze_nulls(freeze, index, arena);
    if (column->type != VALUE_BYTES) {
        freeze_numbers(freeze, index, arena);
        return;
    }

    Arena *scratch = arena_create_child(arena);
    if (!code_by_value(freeze, index, arena, scratch))
        code_by_row(freeze, index, arena);
    arena_destroy(scratch);
}

Table *table_freeze(Arena *arena, const ColumnList *columns, Collector *const *collectors, int count,
                    int threads, bool padded)
{
    Freeze freeze = {ARENA_NEW(arena, Table), arena, NULL, collectors, count, padded};
    size_t rows = 0;

    for (int i = count - 1; i >= 0; i--) {
        if (collectors[i] && collectors[i]->first) {
            collectors[i]->last->next = freeze.chunks;
            freeze.chunks = collectors[i]->first;
            rows += collectors[i]->rows;
        }
    }
    if (rows > MAX_TABLE_ROWS)
        engine_fail(FAILURE_PROGRAM_LIMIT, "cannot join or sort more than %u rows in memory", MAX_TABLE_ROWS);

    *freeze.table = (Table){columns, ARENA_ARRAY(arena, TableColumn, columns->count), (uint32_t)rows};
    pool_for(rows < ROWS_FOR_THREADS ? 1 : threads, (size_t)columns->count, freeze_column, &freeze);
    for (int i = 0; i < count; i++)
        if (collectors[i])
            arena_destroy(collectors[i]->chunks);
    return freeze.table;
}

const Dictionary *table_fix_dictionary(TableColumn *column, Arena *lasting)
{
    if (!column->dictionary || column->width == 0)
        return NULL;
    return column->dictionary =
               memcpy(ARENA_NEW(lasting, Dictionary), column->dictionary, sizeof(Dictionary));
}

void table_save_dictionaries(const Table *table, const ColumnList *columns, Arena *lasting)
{
    for (int i = 0; i < table->names->count; i++) {
        Dictionary *dictionary = table->columns[i].dictionary;

        if (!dictionary || table->columns[i].width == 0 || !column_list_has(columns, table->names->items[i]))
            continue;

        Bytes *entries = ARENA_ARRAY(lasting, Bytes, dictionary->count);
        for (uint32_t code = 0; code < dictionary->count; code++)
            entries[code] = arena_copy_bytes(lasting, dictionary->entries[code]);
        dictionary->entries = entries;
    }
}

void column_describe(Column *column, const TableColumn *source)
{
    if (source->type == VALUE_INT && source->bounds.low <= source->bounds.high) {
        column->shape.low = source->bounds.low;
        column->shape.high = source->bounds.high;
    }
    column->fixed_dictionary = source->width > 0 ? source->dictionary : NULL;
}

const TableColumn *table_column(const Table *table, const Column *column)
{
    int index = 0;

    while (table->names->items[index] != column)
        index++;
    return &table->columns[index];
}

#define FETCH_ITEMS(type, base)                                                                              \
    _Pragma("GCC unroll 4") for (uint32_t i = 0; i < count; i++) buffer->ints[i] =                           \
        (int64_t)((base) + ((const type *)items)[rows ? rows[i] : first + (size_t)i])

/* `rows` is a constant NULL, for a run that begins at `first`, or known not to be. */
static ALWAYS_INLINE Vector fetch(const TableColumn *column, const uint32_t *restrict rows, uint32_t first,
                                  uint32_t count, VectorBuffer *restrict buffer)
{
    const void *items = column->items;
    const uint8_t *nulls = column->nulls;
    uint64_t low = (uint64_t)column->bounds.low;

    if (column->width == 1) {
        FETCH_ITEMS(uint8_t, low);
    } else if (column->width == 2) {
        FETCH_ITEMS(uint16_t, low);
    } else if (column->width == 4) {
        FETCH_ITEMS(uint32_t, low);
    } else if (column->width == 8) {
        FETCH_ITEMS(uint64_t, 0);
    } else if (column->width == 16) {
        for (uint32_t i = 0; i < count; i++)
            buffer->wides[i] = ((const Wide *)items)[rows ? rows[i] : first + i];
    } else {
        for (uint32_t i = 0; i < count; i++)
            buffer->ints[i] = rows ? rows[i] : first + i;
    }
    for (uint32_t i = 0; nulls && i < count; i++)
        buffer->nulls[i] = nulls[rows ? rows[i] : first + i];
    return (Vector){
        .values = buffer->ints, .nulls = nulls ? buffer->nulls : NULL, .dictionary = column->dictionary};
}

Vector table_fetch(const TableColumn *column, const uint32_t *rows, uint32_t count, VectorBuffer *buffer)
{
    if (!rows)
        __builtin_unreachable();
    return fetch(column, rows, 0, count, buffer);
}

Vector table_read(const TableColumn *column, uint32_t first, uint32_t count, VectorBuffer *buffer)
{
    return fetch(column, NULL, first, count, buffer);
}

void table_fetch_batch(const Table *table, const ColumnList *columns, const uint32_t *rows, uint32_t count,
                       Vector *batch, VectorBuffer *buffers)
{
    for (int i = 0; i < columns->count; i++)
        batch[columns->items[i]->slot] =
            table_fetch(table_column(table, columns->items[i]), rows, count, &buffers[i]);
}
