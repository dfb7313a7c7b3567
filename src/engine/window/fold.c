/*
 * fold.c
 *    Aggregates over sliding frames, in constant time for each row, amortized.
 *
 * Counts and exact sums take back the rows that leave the frame.  For the others a frame has two parts: the
 * older rows, with the fold of each suffix, and one running fold of the newer.  When the older part runs out,
 * the whole frame becomes it.
 *
 * Where every frame is a whole partition, rows may instead come unsorted, and are added to their partition's
 * total.
 */
#include "engine/step/moments.h"
#include "engine/window/span.h"

/* Up to here floats are folded afresh from left to right, which gives PostgreSQL's very digits. */
#define SHORT_FRAME_ROWS 32

typedef enum Method {
    BY_COUNT,
    BY_SUM,
    BY_WIDE_SUM,
    BY_DOUBLE_SUM,
    BY_SINGLE_SUM,
    BY_MOMENTS,
    BY_BEST,
    BY_ORDER, /* the best of values that are no integers, and have no ranks */
    BY_BIT_AND,
    BY_BIT_OR,
} Method;

/* Separate fields rather than a union, so that the compiler keeps those in use in registers. */
typedef struct Partial {
    uint32_t count; /* of values */
    uint32_t place; /* of the best */
    int64_t integer;
    Wide wide;
    double real;
    Moments moments;
} Partial;

/* A Partial of the methods that keep suffixes; BY_MOMENTS keeps Moments instead. */
typedef struct Suffix {
    uint32_t count;
    uint32_t place;
    union {
        int64_t integer;
        double real;
    };
} Suffix;

typedef struct Input {
    LongVector values;
    ValueType type;
    const OrderKey *order;
    int64_t flip;         /* BY_BEST: makes the best the least */
    uint32_t first_place; /* of the values */
    const Paging *paging;
    Arena *scratch;
} Input;

typedef struct Slider {
    Range frame;
    uint32_t middle; /* where the newer part begins */
    Partial newer;
    Strip suffixes; /* counted back from the middle */
    uint32_t capacity;
} Slider;

static ALWAYS_INLINE Partial nothing(Method method)
{
    return (Partial){.integer = method == BY_BEST ? INT64_MAX : method == BY_BIT_AND ? -1 : 0, .real = -0.0};
}

static bool sorts_before(const Input *input, uint32_t a, uint32_t b)
{
    Vector left = long_from(&input->values, a), right = long_from(&input->values, b);

    return order_compare(input->order, &left, 0, &right, 0) < 0;
}

/* The rows of `a` come before those of `b`. */
static ALWAYS_INLINE Partial combine(Method method, const Input *input, Partial a, Partial b)
{
    double real = method == BY_SINGLE_SUM ? (float)(a.real + b.real) : a.real + b.real;

    if (method == BY_ORDER && b.count > 0 && (a.count == 0 || !sorts_before(input, a.place, b.place)))
        a.place = b.place;
    a.count += b.count;
    if (method == BY_SUM)
        a.integer = (int64_t)((uint64_t)a.integer + (uint64_t)b.integer);
    if (method == BY_WIDE_SUM)
        a.wide += b.wide;
    if (method == BY_DOUBLE_SUM || method == BY_SINGLE_SUM)
        a.real = moments_checked(real, a.real, b.real);
    if (method == BY_MOMENTS)
        a.moments = moments_merge(a.moments, b.moments);
    if (method == BY_BEST) {
        a.place = b.count > 0 && b.integer <= a.integer ? b.place : a.place;
        a.integer = LESSER(a.integer, b.integer);
    }
    if (method == BY_BIT_AND || method == BY_BIT_OR)
        a.integer = method == BY_BIT_AND ? a.integer & b.integer : a.integer | b.integer;
    return a;
}

static ALWAYS_INLINE Partial with_row(Method method, const Input *input, Partial partial, uint32_t place)
{
    Partial row = {.count = 1, .place = input->first_place + place};

    if (long_is_null(&input->values, place))
        return partial;
    if (method == BY_MOMENTS) {
        Vector value = long_from(&input->values, place);

        moments_add(&partial.moments, &value, input->type, 0);
        partial.count++;
        return partial;
    }
    if (method == BY_WIDE_SUM) {
        row.wide = long_wide(&input->values, input->type, place);
    } else if (method != BY_COUNT && method != BY_ORDER) {
        row.integer = STRIP_GET(int64_t, input->values.values, place) ^ (method == BY_BEST ? input->flip : 0);
        row.real = float_from_key(row.integer);
    }
    return combine(method, input, partial, row);
}

static ALWAYS_INLINE Partial with_rows(Method method, const Input *input, Partial partial, Range range)
{
    for (uint32_t place = range.start; place < range.end; place++)
        partial = with_row(method, input, partial, place);
    return partial;
}

static ALWAYS_INLINE bool is_float(Method method)
{
    return method == BY_DOUBLE_SUM || method == BY_SINGLE_SUM || method == BY_MOMENTS;
}

static ALWAYS_INLINE void keep_suffixes(Method method, const Input *input, Slider *slider, Range frame)
{
    Partial suffix = nothing(method);
    uint32_t count = frame.end - frame.start;

    if (count > slider->capacity) {
        slider->capacity = GREATER(count, slider->capacity / 2 * 3);
        slider->suffixes =
            strip_create(input->paging, input->scratch, slider->capacity,
                         method == BY_MOMENTS ? sizeof(Moments) : sizeof(Suffix), FILL_ANYTHING);
    }
    for (uint32_t back = 0; back < count; back++) {
        suffix =
            combine(method, input, with_row(method, input, nothing(method), frame.end - 1 - back), suffix);
        if (method == BY_MOMENTS)
            STRIP_PUT(Moments, slider->suffixes, back) = suffix.moments;
        else if (is_float(method))
            STRIP_PUT(Suffix, slider->suffixes, back) = (Suffix){suffix.count, 0, {.real = suffix.real}};
        else
            STRIP_PUT(Suffix, slider->suffixes, back) =
                (Suffix){suffix.count, suffix.place, {suffix.integer}};
    }
    slider->middle = slider->frame.end = frame.end;
    slider->newer = nothing(method);
}

static ALWAYS_INLINE Partial older_part(Method method, const Slider *slider, uint32_t start)
{
    uint32_t back = slider->middle - 1 - start;

    if (method == BY_MOMENTS) {
        Moments moments = STRIP_GET(Moments, slider->suffixes, back);

        return (Partial){.count = (uint32_t)moments.count, .moments = moments};
    }

    Suffix suffix = STRIP_GET(Suffix, slider->suffixes, back);
    return (Partial){suffix.count, suffix.place, suffix.integer, 0, suffix.real};
}

static ALWAYS_INLINE Partial slide(Method method, const Input *input, Slider *slider, Range frame)
{
    bool takes_back = method <= BY_WIDE_SUM;

    if (frame.start >= slider->frame.end ||
        (is_float(method) && frame.start != slider->middle && frame.end - frame.start <= SHORT_FRAME_ROWS)) {
        slider->middle = slider->frame.start = slider->frame.end = frame.start;
        slider->newer = nothing(method);
    } else if (takes_back) {
        Partial gone = with_rows(method, input, nothing(method), (Range){slider->frame.start, frame.start});

        slider->newer = combine(method, input, slider->newer,
                                (Partial){.count = -gone.count,
                                          .integer = (int64_t) - (uint64_t)gone.integer,
                                          .wide = -gone.wide});
    } else if (frame.start > slider->middle) {
        keep_suffixes(method, input, slider, frame);
    }
    slider->newer = with_rows(method, input, slider->newer, (Range){slider->frame.end, frame.end});
    slider->frame = frame;
    if (takes_back || frame.start == slider->middle)
        return slider->newer;
    return combine(method, input, older_part(method, slider, frame.start), slider->newer);
}

static ALWAYS_INLINE void set_answer(Method method, const Span *span, const Answers *answers, uint32_t place,
                                     Partial partial)
{
    if (method == BY_BEST || method == BY_ORDER) {
        STRIP_PUT(uint32_t, answers->picks, place) = partial.count > 0 ? span_row(span, partial.place) : 0;
        return;
    }
    if (method == BY_WIDE_SUM)
        STRIP_PUT(Wide, answers->values.values, place) = partial.wide;
    else if (is_float(method))
        STRIP_PUT(int64_t, answers->values.values, place) =
            float_to_key(method == BY_MOMENTS ? partial.moments.products : partial.real);
    else
        STRIP_PUT(int64_t, answers->values.values, place) =
            method == BY_COUNT ? partial.count : partial.integer;
    if (method != BY_COUNT)
        STRIP_PUT(uint8_t, answers->values.nulls, place) = partial.count == 0;
}

static Answers answers_create(Method method, const SpanCall *call, const Span *span)
{
    if (method == BY_BEST || method == BY_ORDER)
        return (Answers){
            strip_create(span->paging, call->arena, span->count, sizeof(uint32_t), FILL_ANYTHING)};

    LongVector values = span_vector(span, call->result_type, false, call->arena);
    if (method != BY_COUNT)
        values.nulls = strip_create(span->paging, call->arena, span->count, 1, FILL_ANYTHING);
    return (Answers){.values = values};
}

static ALWAYS_INLINE Answers fold_frames(Method method, const SpanCall *call, const Input input)
{
    const Span span = *call->span;
    const Strip frames = call->frames;
    const Answers answers = answers_create(method, call, &span);
    Slider before = {.newer = nothing(method), .suffixes = {arena_alloc(input.scratch, 0)}}, after = before;
    Range peers = {0, 0};

    if (call->function->frame->exclusion == EXCLUDE_NOTHING) {
        for (uint32_t place = 0; place < span.count; place++) {
            checkpoint_at(place);
            set_answer(method, &span, &answers, place,
                       slide(method, &input, &before, STRIP_GET(Range, frames, place)));
        }
    } else {
        for (uint32_t place = 0; place < span.count; place++) {
            Pieces pieces = frame_pieces(call, place, &peers);
            Partial partial =
                with_rows(method, &input, slide(method, &input, &before, pieces.before), pieces.own);

            checkpoint_at(place);
            if (is_float(method) && pieces.after.end - pieces.after.start <= SHORT_FRAME_ROWS)
                partial = with_rows(method, &input, partial, pieces.after);
            else
                partial = combine(method, &input, partial, slide(method, &input, &after, pieces.after));
            set_answer(method, &span, &answers, place, partial);
        }
    }
    return answers;
}

static Method method_of(const SpanCall *call)
{
    const WindowFunction *function = call->function;

    if (function->kind == WINDOW_BEST)
        return call->ranks || function->order.column->shape.type == VALUE_INT ? BY_BEST : BY_ORDER;
    switch (function->arg ? function->aggregate : AGGREGATE_COUNT) {
    case AGGREGATE_COUNT:
        return BY_COUNT;
    case AGGREGATE_SUM:
        return call->result_type == VALUE_WIDE ? BY_WIDE_SUM : BY_SUM;
    case AGGREGATE_SUM_DOUBLE:
        return BY_DOUBLE_SUM;
    case AGGREGATE_SUM_SINGLE:
        return BY_SINGLE_SUM;
    case AGGREGATE_BIT_AND:
        return BY_BIT_AND;
    case AGGREGATE_BIT_OR:
        return BY_BIT_OR;
    default:
        return BY_MOMENTS;
    }
}

/* Cases that call the function with a constant for the method, so that each gets a loop of its own. */
#define CASE_OF(method, function, ...)                                                                       \
    case method:                                                                                             \
        function(method, __VA_ARGS__);                                                                       \
        break
#define CASES_OF_METHODS(...)                                                                                \
    CASE_OF(BY_COUNT, __VA_ARGS__);                                                                          \
    CASE_OF(BY_SUM, __VA_ARGS__);                                                                            \
    CASE_OF(BY_WIDE_SUM, __VA_ARGS__);                                                                       \
    CASE_OF(BY_DOUBLE_SUM, __VA_ARGS__);                                                                     \
    CASE_OF(BY_SINGLE_SUM, __VA_ARGS__);                                                                     \
    CASE_OF(BY_MOMENTS, __VA_ARGS__);                                                                        \
    CASE_OF(BY_BEST, __VA_ARGS__);                                                                           \
    CASE_OF(BY_ORDER, __VA_ARGS__);                                                                          \
    CASE_OF(BY_BIT_AND, __VA_ARGS__);                                                                        \
    CASE_OF(BY_BIT_OR, __VA_ARGS__)

/* NULL for count(*). */
static const Column *folded_column(const WindowFunction *function)
{
    return function->kind == WINDOW_BEST ? function->order.column : function->arg;
}

/* It has no values yet. */
static Input input_for(const SpanCall *call)
{
    const WindowFunction *function = call->function;
    const Column *column = folded_column(function);

    return (Input){.type = column ? column->shape.type : VALUE_INT,
                   .order = &function->order,
                   .flip = function->order.descending && !call->ranks ? -1 : 0,
                   .paging = call->span->paging,
                   .scratch = call->scratch};
}

typedef struct Totalling {
    const SpanCall *call;
    Partial **totals; /* for each slice of the rows, and each number */
} Totalling;

static ALWAYS_INLINE void add_to_totals(Method method, const Input input, const uint64_t *numbers,
                                        uint32_t count, Partial *totals)
{
    for (uint32_t row = 0; row < count; row++)
        totals[numbers[row]] = with_row(method, &input, totals[numbers[row]], row);
}

static void total_slice(void *argument, size_t slice, int worker)
{
    const Totalling *work = argument;
    const SpanCall *call = work->call;
    const Table *table = call->span->table;
    const Column *column = folded_column(call->function);
    size_t slices = (size_t)call->numbering->slices;
    uint32_t end = (uint32_t)(table->rows * (slice + 1) / slices);
    Method method = method_of(call);
    Input input = input_for(call);
    uint64_t numbers[VECTOR_ROWS];
    VectorBuffer buffer;

    for (uint32_t number = 0; number < call->numbering->count; number++)
        work->totals[slice][number] = nothing(method);
    for (input.first_place = (uint32_t)(table->rows * slice / slices); input.first_place < end;
         input.first_place += VECTOR_ROWS) {
        uint32_t count = LESSER(VECTOR_ROWS, end - input.first_place);

        pool_checkpoint();
        numbering_read(call->numbering, input.first_place, count, numbers);
        if (column)
            input.values = long_vector_of(
                table_read(table_column(table, column), input.first_place + 1, count, &buffer), input.type);
        switch (method) {
            CASES_OF_METHODS(add_to_totals, input, numbers, count, work->totals[slice]);
        }
    }
}

static Answers fold_unsorted(const SpanCall *call)
{
    const int slices = call->numbering->slices;
    const Span numbers = {.count = call->numbering->count};
    const Input input = input_for(call);
    const Method method = method_of(call);
    const Answers answers = answers_create(method, call, &numbers);
    Totalling work = {call, ARENA_ARRAY(call->scratch, Partial *, slices)};

    for (int slice = 0; slice < slices; slice++)
        work.totals[slice] = ARENA_ARRAY(call->scratch, Partial, numbers.count);
    pool_for(slices, (size_t)slices, total_slice, &work);
    for (uint32_t number = 0; number < numbers.count; number++) {
        Partial total = work.totals[0][number];

        checkpoint_at(number);
        for (int slice = 1; slice < slices; slice++)
            total = combine(method, &input, total, work.totals[slice][number]);
        set_answer(method, &numbers, &answers, number, total);
    }
    return answers;
}

Answers window_fold(const SpanCall *call)
{
    if (call->numbering)
        return fold_unsorted(call);

    const Column *column = folded_column(call->function);
    Input input = input_for(call);

    if (column)
        input.values = span_column(call->span, column, call->scratch);
    for (uint32_t place = 0; call->ranks && place < call->span->count; place++)
        STRIP_PUT(int64_t, input.values.values, place) = call->ranks[call->span->rows[place]];
    switch (method_of(call)) {
        CASES_OF_METHODS(return fold_frames, call, input);
    }
    __builtin_unreachable();
}
