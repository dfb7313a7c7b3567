/*
 * late_columns.c
 *    Reads one column at a time, so that a wide table needs just one reader's buffers for each thread.
 */
#include <stdlib.h>

#include "engine/runtime/pool.h"
#include "engine/step/late_columns.h"
#include "engine/step/scan.h"

#define COLUMNS_A_THREAD 16

struct LateColumns {
    const Step *scan;
    const Column *place;
    ColumnList columns;
    Arena *values;
};

typedef struct Fetch {
    const LateColumns *late;
    Vector *batch;
    uint32_t count;
    Arena **arenas;            /* for each worker */
    int64_t keys[VECTOR_ROWS]; /* a place and then its row in the batch, ascending */
} Fetch;

LateColumns *late_columns_plan(Step *input, ColumnList *carried, Column *place)
{
    Job *job = input->job;
    Step *scan = scan_at_source(input);
    ColumnList stored = scan ? scan_stored_columns(scan) : (ColumnList){0};
    LateColumns *late = ARENA_NEW(job->arena, LateColumns);

    *late = (LateColumns){scan, place, column_list_select(job, carried, &stored, true)};
    if (late->columns.count == 0)
        return NULL;
    *carried = column_list_select(job, carried, &stored, false);
    column_list_append(job, carried, place);
    for (Step *step = input; step != scan; step = step->input)
        column_list_append(job, &step->columns, place);
    scan_add_places(scan, place);
    return late;
}

static int64_t place_at(const Fetch *fetch, uint32_t index)
{
    return fetch->keys[index] / VECTOR_ROWS;
}

/* Fills the rows of one extent, from keys[first] on, and returns where they end.  A place may repeat. */
static uint32_t fetch_extent(const Fetch *fetch, uint32_t first, const Column *column, SegmentReader *reader,
                             Arena *arena)
{
    int64_t extent = place_at(fetch, first) / EXTENT_ROWS;
    Vector *values = &fetch->batch[column->slot];
    uint16_t rows[VECTOR_ROWS + 64], sources[VECTOR_ROWS];
    uint32_t end = first, distinct = 0;

    for (; end < fetch->count && place_at(fetch, end) / EXTENT_ROWS == extent; end++) {
        if (end == first || place_at(fetch, end) != place_at(fetch, end - 1))
            rows[distinct++] = (uint16_t)(place_at(fetch, end) % EXTENT_ROWS);
        sources[end] = (uint16_t)(distinct - 1);
    }
    segment_open(reader, scan_segment(fetch->late->scan, (uint32_t)extent, column));

    Vector found = scan_gather(column, reader, rows, distinct);
    for (uint32_t i = first; i < end; i++) {
        int64_t row = fetch->keys[i] % VECTOR_ROWS;

        if (values->nulls)
            values->nulls[row] = vector_is_null(&found, sources[i]);
        if (column->shape.type == VALUE_BYTES)
            values->bytes[row] = arena_copy_bytes(arena, vector_bytes(&found, sources[i]));
        else if (column->shape.type == VALUE_WIDE)
            values->wides[row] = found.wides[sources[i]];
        else
            values->ints[row] = found.ints[sources[i]];
    }
    return end;
}

static void fetch_column(void *argument, size_t index, int worker)
{
    const Fetch *fetch = argument;
    const Column *column = fetch->late->columns.items[index];

    if (!fetch->arenas[worker])
        fetch->arenas[worker] = arena_create_child(fetch->late->values);

    Arena *arena = fetch->arenas[worker], *buffers = arena_create_child(arena);
    SegmentReader *reader = segment_reader_create(buffers, scan_view(fetch->late->scan, column));

    fetch->batch[column->slot] =
        (Vector){.values = arena_alloc(arena, fetch->count * value_size(column->shape.type)),
                 .nulls = column->shape.nullable ? arena_alloc(arena, fetch->count) : NULL};
    for (uint32_t done = 0; done < fetch->count; pool_checkpoint())
        done = fetch_extent(fetch, done, column, reader, arena);
    arena_destroy(buffers);
}

static int compare_keys(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

void late_columns_fetch(LateColumns *late, Vector *batch, uint32_t count, Arena *arena)
{
    int threads = LESSER(late->scan->job->threads, 1 + late->columns.count / COLUMNS_A_THREAD);
    Fetch fetch = {late, batch, count};

    if (late->values)
        arena_destroy(late->values);
    late->values = arena_create_child(arena);
    fetch.arenas = ARENA_ZEROS(late->values, Arena *, threads);
    for (uint32_t row = 0; row < count; row++)
        fetch.keys[row] = batch[late->place->slot].ints[row] * VECTOR_ROWS + row;
    qsort(fetch.keys, count, sizeof *fetch.keys, compare_keys);
    pool_for(threads, (size_t)late->columns.count, fetch_column, &fetch);
}
