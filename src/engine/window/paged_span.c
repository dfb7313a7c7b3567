/*
 * paged_span.c
 *    Makes one span of a pile that memory cannot hold.  The sort step orders it, by way of its own file, and
 *    its columns and marks go to paged strips.
 */
#include "engine/step/sort.h"
#include "engine/window/span.h"

#define LEAST_PAGE_BITS 4
#define MOST_PAGE_BITS 12

typedef struct Loader {
    Span *span;
    LongVector *columns;
    SortRequest order;
    uint32_t done;
} Loader;

static void put_column(const Loader *loader, int index, const Vector *values, uint32_t count)
{
    const LongVector *column = &loader->columns[index];
    bool holds_strings = loader->span->names->items[index]->shape.type == VALUE_BYTES;

    for (uint32_t row = 0, run; row < count; row += run) {
        uint32_t place = loader->done + row;
        void *items = strip_item(column->values, place, column->stride, true);
        Arena *strings = strip_strings(column->values, place, NULL);

        run = LESSER(count - row, span_run(loader->span, place));
        if (strip_exists(column->nulls)) {
            uint8_t *nulls = &STRIP_PUT(uint8_t, column->nulls, place);

            for (uint32_t i = 0; i < run; i++)
                nulls[i] = vector_is_null(values, row + i);
        }
        if (!holds_strings)
            memcpy(items, (const uint8_t *)values->values + row * column->stride, run * column->stride);
        for (uint32_t i = 0; holds_strings && i < run; i++)
            if (!vector_is_null(values, row + i))
                ((Bytes *)items)[i] = arena_copy_bytes(strings, vector_bytes(values, row + i));
    }
}

static Mark mark_of(const Loader *loader, const Vector *batch, uint32_t row)
{
    if (loader->done + row == 0)
        return MARK_LEADING;
    for (int i = 0; i < loader->order.key_count; i++) {
        const OrderKey *key = &loader->order.keys[i];
        const Vector *values = &batch[key->column->slot];
        Vector before =
            row > 0 ? *values : long_from(paged_column(loader->span, key->column), loader->done - 1);

        if (order_compare(key, &before, row > 0 ? row - 1 : 0, values, row) != 0)
            return i < loader->order.leading_keys ? MARK_LEADING : MARK_LATER;
    }
    return MARK_EQUAL;
}

static void load(void *context, int worker, Stream *stream, uint32_t count)
{
    Loader *loader = context;
    const ColumnList *names = loader->span->names;

    for (uint32_t row = 0; row < count; row++)
        STRIP_PUT(uint8_t, loader->span->marks, loader->done + row) =
            mark_of(loader, stream->worker->batch, row);
    for (int i = 0; i < names->count; i++)
        put_column(loader, i, &stream->worker->batch[names->items[i]->slot], count);
    loader->done += count;
}

Span paged_span_create(Step *step, Pile pile, SortRequest order, size_t bytes_a_row)
{
    const ColumnList *names = &pile.scan->columns;
    size_t page_rows =
        step_share(step) / 2 / PAGES_AT_HAND / (pile.spool.bytes / pile.spool.rows + bytes_a_row);
    Paging *paging = ARENA_NEW(pile.arena, Paging);
    LongVector *columns = ARENA_ARRAY(pile.arena, LongVector, names->count);
    Step *rows = pile.scan;

    if (pile.spool.rows > UINT32_MAX - 2 * VECTOR_ROWS)
        engine_fail(FAILURE_PROGRAM_LIMIT, "cannot compute a window over a partition of %zu rows",
                    pile.spool.rows);
    *paging =
        (Paging){&step->file, GREATER(LESSER(bit_width(page_rows) - 1, MOST_PAGE_BITS), LEAST_PAGE_BITS)};

    Span span = {.paging = paging,
                 .names = names,
                 .columns = columns,
                 .count = (uint32_t)pile.spool.rows,
                 .first_order_key = order.keys + order.leading_keys};
    span.marks = strip_create(paging, pile.arena, span.count + 1, 1, FILL_ANYTHING);
    for (int i = 0; i < names->count; i++)
        columns[i] =
            span_vector(&span, names->items[i]->shape.type, names->items[i]->shape.nullable, pile.arena);
    if (order.key_count > 0) {
        rows = sort_create(step->job, rows, order.keys, order.key_count, UINT64_MAX);
        step_prepare(rows, names);
    }
    step_drain(rows, 1, load, &(Loader){&span, columns, order});
    STRIP_PUT(uint8_t, span.marks, span.count) = MARK_LEADING;
    return span;
}

const LongVector *paged_column(const Span *span, const Column *name)
{
    int index = 0;

    while (span->names->items[index] != name)
        index++;
    return &span->columns[index];
}
