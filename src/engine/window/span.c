/*
 * span.c
 *    Reads a span's columns in order, and finds each row's frame.
 */
#include "engine/window/span.h"

LongVector span_vector(const Span *span, ValueType type, bool all_null, Arena *arena)
{
    Filling filling = type == VALUE_BYTES ? FILL_STRINGS : all_null ? FILL_ZEROS : FILL_ANYTHING;

    return (LongVector){strip_create(span->paging, arena, span->count, value_size(type), filling),
                        all_null ? strip_create(span->paging, arena, span->count, 1, FILL_ONES) : (Strip){0},
                        value_size(type)};
}

bool span_is_null(const Span *span, const Column *name, uint32_t place)
{
    if (span->paging)
        return long_is_null(paged_column(span, name), place);

    const uint8_t *nulls = table_column(span->table, name)->nulls;
    return nulls && nulls[span->rows[place]];
}

static Vector fetch_paged(const LongVector *column, ValueType type, const uint32_t *picks, uint32_t count,
                          VectorBuffer *buffer, Arena *arena)
{
    for (uint32_t i = 0; i < count; i++) {
        bool is_null = picks[i] == 0 || long_is_null(column, picks[i] - 1);

        buffer->nulls[i] = is_null;
        if (type == VALUE_INT)
            buffer->ints[i] = is_null ? 0 : STRIP_GET(int64_t, column->values, picks[i] - 1);
        else if (type == VALUE_WIDE)
            buffer->wides[i] = is_null ? 0 : STRIP_GET(Wide, column->values, picks[i] - 1);
        else if (i > 0 && picks[i] == picks[i - 1])
            buffer->bytes[i] = buffer->bytes[i - 1];
        else
            buffer->bytes[i] = is_null
                                   ? EMPTY_BYTES
                                   : arena_copy_bytes(arena, STRIP_GET(Bytes, column->values, picks[i] - 1));
    }
    return (Vector){.values = buffer->ints, .nulls = buffer->nulls};
}

Vector span_fetch(const Span *span, const Column *name, const uint32_t *picks, uint32_t count,
                  VectorBuffer *buffer, Arena *arena)
{
    if (span->paging)
        return fetch_paged(paged_column(span, name), name->shape.type, picks, count, buffer, arena);

    Vector vector = table_fetch(table_column(span->table, name), picks, count, buffer);
    for (uint32_t i = 0; !vector.nulls && i < count; i++)
        buffer->nulls[i] = picks[i] == 0;
    vector.nulls = memchr(buffer->nulls, 1, count) ? buffer->nulls : NULL;
    return vector;
}

LongVector span_column(const Span *span, const Column *name, Arena *arena)
{
    if (span->paging)
        return *paged_column(span, name);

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
    return long_vector_of(vector, column->type);
}

typedef struct EdgeSearch {
    const Span *span;
    const Edge *edge;
    bool is_end;
    Strip frames;
    LongVector values;
} EdgeSearch;

static ALWAYS_INLINE void set_edge(const EdgeSearch *search, uint32_t place, uint32_t edge)
{
    Range *frame = &STRIP_PUT(Range, search->frames, place);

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
            for (owed += mark_at(span, place) != MARK_EQUAL; owed > 0 && edge < partition.end; owed--)
                edge = peers_end(span, edge);
            set_edge(search, place, edge);
        }
    }
}

static bool host_finds_past(const EdgeSearch *search, uint32_t row, uint32_t current)
{
    const LongVector *values = &search->values;
    Wide pair[2];

    memcpy(pair, long_from(values, row).values, values->stride);
    memcpy((uint8_t *)pair + values->stride, long_from(values, current).values, values->stride);
    return search->edge->host->is_past(search->edge->host,
                                       &(Vector){.values = pair, .dictionary = values->dictionary}, 0, 1);
}

/* A null is infinitely far from any value, and no distance from another null. */
static ALWAYS_INLINE bool is_past(const EdgeSearch *search, uint32_t row, uint32_t current)
{
    const OrderKey *key = search->span->first_order_key;
    const LongVector *values = &search->values;
    bool row_is_null = long_is_null(values, row), current_is_null = long_is_null(values, current);

    if (UNLIKELY(row_is_null || current_is_null))
        return row_is_null == current_is_null ? !search->is_end : current_is_null == key->nulls_first;
    if (search->edge->host)
        return host_finds_past(search, row, current);

    ValueType type = key->column->shape.type;
    Wide distance = long_wide(values, type, row) - long_wide(values, type, current);
    return (key->descending ? -distance : distance) >= search->edge->offset + search->is_end;
}

static void find_by_values(void *argument)
{
    const EdgeSearch *search = argument;

    FOR_EACH_PARTITION (partition, search->span) {
        for (uint32_t place = partition.start, edge = place; place < partition.end; place++) {
            checkpoint_at(place);
            while (mark_at(search->span, place) != MARK_EQUAL && edge < partition.end &&
                   !is_past(search, edge, place))
                edge++;
            set_edge(search, place, edge);
        }
    }
}

Strip span_frames(const Span *span, const Frame *frame, Arena *arena)
{
    EdgeSearch search = {
        .span = span, .frames = strip_create(span->paging, arena, span->count, sizeof(Range), FILL_ANYTHING)};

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
