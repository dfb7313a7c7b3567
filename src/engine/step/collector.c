/*
 * collector.c
 *    Copies batches out of a pipeline.
 */
#include "engine/step/table.h"
#include "engine/term/kernels.h"

/* A dictionary is copied whole only if it has at most this many entries for each row of the batch. */
#define ENTRIES_A_ROW 4

Collector *collector_create(Arena *parent, const ColumnList *columns)
{
    Arena *strings = arena_create_child(parent);
    Collector *collector = ARENA_NEW(strings, Collector);

    *collector = (Collector){.columns = columns, .strings = strings, .chunks = arena_create_child(strings)};
    collector->collected = ARENA_ZEROS(strings, CollectedColumn, columns->count);
    for (int i = 0; i < columns->count; i++)
        collector->collected[i].bounds = (IntRange){INT64_MAX, INT64_MIN};
    return collector;
}

void collector_destroy(Collector *collector)
{
    arena_destroy(collector->strings);
}

static void *copy_of(Arena *arena, const void *source, size_t size)
{
    return memcpy(arena_alloc(arena, size), source, size);
}

static Bytes *copy_strings(Collector *collector, Arena *for_array, const Vector *vector, uint32_t count)
{
    Bytes *copies = ARENA_ARRAY(for_array, Bytes, count);
    size_t total = 0;

    for (uint32_t row = 0; row < count; row++) {
        copies[row] = vector_is_null(vector, row) ? EMPTY_BYTES : vector_bytes(vector, row);
        total += copies[row].length;
    }

    uint8_t *data = arena_alloc(collector->strings, total);
    collector->bytes += total;
    for (uint32_t row = 0; row < count; row++) {
        copies[row].data = memcpy(data, copies[row].data, copies[row].length);
        data += copies[row].length;
    }
    return copies;
}

/* The collector's own copy of the vector's dictionary, or NULL if the values are cheaper to copy. */
static const Dictionary *own_dictionary(Collector *collector, CollectedColumn *collected,
                                        const Vector *vector, uint32_t count)
{
    const Dictionary *source = vector->dictionary;

    if (source && collected->dictionary && collected->dictionary->serial == source->serial)
        return collected->dictionary;
    if (!source || source->count > count * ENTRIES_A_ROW)
        return NULL;

    Dictionary *copy = copy_of(collector->strings, source, sizeof *source);
    copy->entries = copy_strings(collector, collector->strings, &(Vector){.bytes = (Bytes *)source->entries},
                                 source->count);
    return collected->dictionary = copy;
}

static Vector copy_vector(Collector *collector, int index, const Vector *vector, uint32_t count)
{
    CollectedColumn *collected = &collector->collected[index];
    ValueType type = collector->columns->items[index]->shape.type;
    Vector copy = {.dictionary = own_dictionary(collector, collected, vector, count)};

    if (vector->nulls && memchr(vector->nulls, 1, count)) {
        copy.nulls = copy_of(collector->chunks, vector->nulls, count);
        collected->has_nulls = true;
    }
    if (type == VALUE_INT)
        ISA_PICK(term_kernels)->cover(vector->ints, copy.nulls, count, &collected->bounds);
    if (type == VALUE_BYTES && !copy.dictionary)
        copy.bytes = copy_strings(collector, collector->chunks, vector, count);
    else
        copy.values = copy_of(collector->chunks, vector->values, count * vector_stride(vector, type));
    return copy;
}

void collector_add(Collector *collector, const Vector *batch, uint32_t count)
{
    const ColumnList *columns = collector->columns;
    Chunk *chunk = arena_alloc(collector->chunks, sizeof(Chunk) + (size_t)columns->count * sizeof(Vector));

    *chunk = (Chunk){.count = count};
    for (int i = 0; i < columns->count; i++)
        chunk->vectors[i] = copy_vector(collector, i, &batch[columns->items[i]->slot], count);
    *(collector->last ? &collector->last->next : &collector->first) = chunk;
    collector->last = chunk;
    collector->rows += count;
}

void chunk_to_batch(const Chunk *chunk, const ColumnList *columns, Vector *batch)
{
    for (int i = 0; i < columns->count; i++)
        batch[columns->items[i]->slot] = chunk->vectors[i];
}
