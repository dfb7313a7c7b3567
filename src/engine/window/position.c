/*
 * position.c
 *    Functions that follow from where a row is: ranks and tiles, and the values of other rows.
 */
#include "engine/window/span.h"

typedef struct Parameter {
    LongVector values; /* absent for a constant */
    int64_t constant;
} Parameter;

static Parameter parameter_of(const SpanCall *call)
{
    const Column *column = call->function->parameter;
    Parameter parameter = {.constant = call->function->constant};

    if (column)
        parameter.values = span_column(call->span, column, call->scratch);
    return parameter;
}

static int64_t parameter_at(const Parameter *parameter, uint32_t place)
{
    return strip_exists(parameter->values.values) ? STRIP_GET(int64_t, parameter->values.values, place)
                                                  : parameter->constant;
}

static void number_rows(const Span *span, WindowKind kind, Strip out)
{
    int64_t row_number = 0, rank = 0;

    for (uint32_t place = 0, count = span->count; place < count; place++) {
        Mark mark = mark_at(span, place);
        int64_t continues = -(int64_t)(mark != MARK_LEADING);
        bool rises = mark != MARK_EQUAL;

        row_number = (row_number & continues) + 1;
        if (kind == WINDOW_DENSE_RANK)
            rank = (rank & continues) + rises;
        else
            rank = rises ? row_number : rank;
        STRIP_PUT(int64_t, out, place) = kind == WINDOW_ROW_NUMBER ? row_number : rank;
    }
}

static void find_shares(const Span *span, WindowKind kind, Strip out)
{
    FOR_EACH_PARTITION (partition, span) {
        double rows = partition.end - partition.start;

        for (uint32_t place = partition.start; place < partition.end;) {
            uint32_t end = peers_end(span, place);
            int64_t share =
                float_to_key(kind == WINDOW_CUME_DIST ? (end - partition.start) / rows
                                                      : (place - partition.start) / GREATER(rows - 1, 1));

            while (place < end)
                STRIP_PUT(int64_t, out, place++) = share;
        }
    }
}

/* As in PostgreSQL, the first number of tiles that is not null counts, and the tiles begin at its row. */
static LongVector find_tiles(const SpanCall *call)
{
    Parameter parameter = parameter_of(call);
    LongVector out = span_vector(call->span, VALUE_INT, strip_exists(parameter.values.nulls), call->arena);

    FOR_EACH_PARTITION (partition, call->span) {
        uint32_t place = partition.start, rows = partition.end - partition.start;

        while (place < partition.end && long_is_null(&parameter.values, place))
            place++;
        if (place == partition.end)
            continue;

        int64_t tiles = parameter_at(&parameter, place);
        if (tiles <= 0)
            engine_fail(FAILURE_NTILE_ARGUMENT, "argument of ntile must be greater than zero");
        for (uint32_t rest = place; strip_exists(out.nulls) && rest < partition.end; rest++)
            STRIP_PUT(uint8_t, out.nulls, rest) = 0;

        int64_t size = rows / tiles, larger = rows % tiles;
        for (int64_t tile = 1; place < partition.end; tile++)
            for (int64_t left = size + (tile <= larger); left > 0 && place < partition.end; left--)
                STRIP_PUT(int64_t, out.values, place++) = tile;
    }
    return out;
}

Answers window_number(const SpanCall *call)
{
    WindowKind kind = call->function->kind;

    if (kind == WINDOW_NTILE)
        return (Answers){.values = find_tiles(call)};

    LongVector out = span_vector(call->span, VALUE_INT, false, call->arena);
    (kind <= WINDOW_DENSE_RANK ? number_rows : find_shares)(call->span, kind, out.values);
    return (Answers){.values = out};
}

static uint32_t nth_row(const Span *span, Pieces pieces, int64_t nth)
{
    const Range ranges[] = {pieces.before, pieces.own, pieces.after};

    if (nth <= 0)
        engine_fail(FAILURE_NTH_VALUE_ARGUMENT, "argument of nth_value must be greater than zero");
    for (size_t i = 0; i < COUNT_OF(ranges); i++) {
        if (nth <= ranges[i].end - ranges[i].start)
            return span_row(span, (uint32_t)(ranges[i].start + nth - 1));
        nth -= ranges[i].end - ranges[i].start;
    }
    return 0;
}

static uint32_t last_row(const Span *span, Pieces pieces)
{
    Range last = pieces.after.start < pieces.after.end ? pieces.after
                 : pieces.own.start < pieces.own.end   ? pieces.own
                                                       : pieces.before;

    return last.start < last.end ? span_row(span, last.end - 1) : 0;
}

Answers window_pick(const SpanCall *call)
{
    const Span *span = call->span;
    WindowKind kind = call->function->kind;
    Parameter parameter = parameter_of(call);
    Strip picks = strip_create(span->paging, call->arena, span->count, sizeof(uint32_t), FILL_ANYTHING);
    Range peers = {0, 0};

    FOR_EACH_PARTITION (partition, span) {
        for (uint32_t place = partition.start; place < partition.end; place++) {
            bool is_null = long_is_null(&parameter.values, place);
            int64_t steps = is_null ? 1 : parameter_at(&parameter, place);
            uint32_t row;

            if (kind == WINDOW_LEAD)
                row = place + steps >= partition.start && place + steps < partition.end
                          ? span_row(span, (uint32_t)(place + steps))
                          : 0;
            else if (kind == WINDOW_NTH)
                row = nth_row(span, frame_pieces(call, place, &peers), steps);
            else
                row = last_row(span, frame_pieces(call, place, &peers));
            STRIP_PUT(uint32_t, picks, place) = is_null ? 0 : row;
        }
    }
    return (Answers){.picks = picks};
}
