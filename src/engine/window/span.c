/*
 * span.c
 *    Reads a span's columns in order, and finds each row's frame.
 */
#include "engine/window/span.h"

Vector span_vector(const Span *span, ValueType type, bool all_null, Arena *arena)
{
    Vector vector = {.values = arena_alloc(arena, span->count * value_size(type))};

    if (all_null) {
        vector.nulls = memset(ARENA_ARRAY(arena, uint8_t, span->count), 1, span->count);
        for (uint32_t place = 0; type == VALUE_BYTES && place < span->count; place++)
            vector.bytes[place] = EMPTY_BYTES;
        if (type != VALUE_BYTES)
            memset(vector.values, 0, span->count * value_size(type));
    }
    return vector;
}

Vector span_column(const Span *span, const Column *name, Arena *arena)
{
    const TableColumn *column = table_column(span->table, name);
    Vector vector = {.dictionary = column->dictionary};
    size_t stride = vector_stride(&vector, column->type);
    VectorBuffer buffer;

    vector.values = arena_alloc(arena, span->count * stride);
    vector.nulls = column->nulls ? ARENA_ARRAY(arena, uint8_t, span->count) : NULL;
    for (uint32_t done = 0; done < span->count; done += VECTOR_ROWS) {
        uint32_t count = LESSER(VECTOR_ROWS, span->count - done);

        checkpoint_at(done);
        table_fetch(column, span->rows + done, count, &buffer);
        memcpy((uint8_t *)vector.values + done * stride, buffer.ints, count * stride);
        if (vector.nulls)
            memcpy(vector.nulls + done, buffer.nulls, count);
    }
    return vector;
}

typedef struct EdgeSearch {
    const Span *span;
    const Edge *edge;
    bool is_end;
    Range *frames;
    Vector values;
} EdgeSearch;

static ALWAYS_INLINE void set_edge(const EdgeSearch *search, uint32_t place, uint32_t edge)
{
    Range *frame = &search->frames[place];

    if (search->is_end)
        frame->end = GREATER(edge, frame->start);
    else
        frame->start = edge;
}

/* No partition is longer, so a greater offset means the same. */
static int64_t steps_of(const EdgeSearch *search)
{
    return (int64_t)GREATER(LESSER(search->edge->offset, UINT32_MAX), -(Wide)UINT32_MAX) + search->is_end;
}

static void find_by_rows(const EdgeSearch *search)
{
    int64_t steps = search->edge->unit == EDGE_ROWS ? steps_of(search)
                    : search->is_end                ? UINT32_MAX
                                                    : -(int64_t)UINT32_MAX;

    FOR_EACH_PARTITION (partition, search->span)
        for (uint32_t place = partition.start; place < partition.end; place++)
            set_edge(search, place, (uint32_t)GREATER(LESSER(place + steps, partition.end), partition.start));
}

static void find_by_groups(const EdgeSearch *search)
{
    const Span *span = search->span;

    FOR_EACH_PARTITION (partition, span) {
        int64_t owed = steps_of(search) - 1; /* how many groups the edge has still to pass */
        uint32_t edge = partition.start;

        for (uint32_t place = partition.start; place < partition.end; place++) {
            for (owed += span->marks[place] != MARK_EQUAL; owed > 0 && edge < partition.end; owed--)
                edge = peers_end(span, edge);
            set_edge(search, place, edge);
        }
    }
}

/* A null is infinitely far from any value, and no distance from another null. */
static ALWAYS_INLINE bool is_past(const EdgeSearch *search, uint32_t row, uint32_t current)
{
    const OrderKey *key = search->span->first_order_key;
    const Vector *values = &search->values;
    bool row_is_null = vector_is_null(values, row), current_is_null = vector_is_null(values, current);

    if (UNLIKELY(row_is_null || current_is_null))
        return row_is_null == current_is_null ? !search->is_end : current_is_null == key->nulls_first;
    if (search->edge->host)
        return search->edge->host->is_past(search->edge->host, values, row, current);

    ValueType type = key->column->shape.type;
    Wide distance = vector_wide(values, type, row) - vector_wide(values, type, current);
    return (key->descending ? -distance : distance) >= search->edge->offset + search->is_end;
}

static void find_by_values(void *argument)
{
    const EdgeSearch *search = argument;

    FOR_EACH_PARTITION (partition, search->span) {
        for (uint32_t place = partition.start, edge = place; place < partition.end; place++) {
            checkpoint_at(place);
            while (search->span->marks[place] != MARK_EQUAL && edge < partition.end &&
                   !is_past(search, edge, place))
                edge++;
            set_edge(search, place, edge);
        }
    }
}

Range *span_frames(const Span *span, const Frame *frame, Arena *arena)
{
    EdgeSearch search = {.span = span, .frames = ARENA_ARRAY(arena, Range, span->count)};

    for (int side = 0; side < 2; side++) {
        const Edge *edge = search.edge = side ? &frame->end : &frame->start;

        pool_checkpoint();
        search.is_end = side;
        if (edge->unit == EDGE_VALUES) {
            Arena *scratch = arena_create_child(arena);

            search.values =
                span_column(span, edge->host ? edge->host->column : span->first_order_key->column, scratch);
            if (edge->host)
                pool_call_host(find_by_values, &search);
            else
                find_by_values(&search);
            arena_destroy(scratch);
        } else {
            (edge->unit == EDGE_GROUPS ? find_by_groups : find_by_rows)(&search);
        }
    }
    return search.frames;
}
