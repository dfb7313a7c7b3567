/*
 * fold.c
 *    Aggregates over sliding frames, in constant time for each row, amortized.
 *
 * Counts and exact sums take back the rows that leave the frame.  For the others a frame has two parts: the
 * older rows, with the fold of each suffix, and one running fold of the newer.  When the older part runs out,
 * the whole frame becomes it.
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
    Vector values;
    ValueType type;
    Arena *scratch;
} Input;

typedef struct Slider {
    Range frame;
    uint32_t middle; /* where the newer part begins */
    Partial newer;
    void *suffixes; /* counted back from the middle */
    uint32_t capacity;
} Slider;

static ALWAYS_INLINE Partial nothing(Method method)
{
    return (Partial){.integer = method == BY_BEST ? INT64_MAX : method == BY_BIT_AND ? -1 : 0, .real = -0.0};
}

/* The rows of `a` come before those of `b`. */
static ALWAYS_INLINE Partial combine(Method method, Partial a, Partial b)
{
    double real = method == BY_SINGLE_SUM ? (float)(a.real + b.real) : a.real + b.real;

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
    Partial row = {.count = 1, .place = place};

    if (vector_is_null(&input->values, place))
        return partial;
    if (method == BY_MOMENTS) {
        moments_add(&partial.moments, &input->values, input->type, place);
        partial.count++;
        return partial;
    }
    if (method == BY_WIDE_SUM) {
        row.wide = vector_wide(&input->values, input->type, place);
    } else if (method != BY_COUNT) {
        row.integer = input->values.ints[place];
        row.real = float_from_key(row.integer);
    }
    return combine(method, partial, row);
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
        slider->suffixes = arena_alloc(
            input->scratch, slider->capacity * (method == BY_MOMENTS ? sizeof(Moments) : sizeof(Suffix)));
    }
    for (uint32_t back = 0; back < count; back++) {
        suffix = combine(method, with_row(method, input, nothing(method), frame.end - 1 - back), suffix);
        if (method == BY_MOMENTS)
            ((Moments *)slider->suffixes)[back] = suffix.moments;
        else if (is_float(method))
            ((Suffix *)slider->suffixes)[back] = (Suffix){suffix.count, 0, {.real = suffix.real}};
        else
            ((Suffix *)slider->suffixes)[back] = (Suffix){suffix.count, suffix.place, {suffix.integer}};
    }
    slider->middle = slider->frame.end = frame.end;
    slider->newer = nothing(method);
}

static ALWAYS_INLINE Partial older_part(Method method, const Slider *slider, uint32_t start)
{
    uint32_t back = slider->middle - 1 - start;

    if (method == BY_MOMENTS) {
        Moments moments = ((const Moments *)slider->suffixes)[back];

        return (Partial){.count = (uint32_t)moments.count, .moments = moments};
    }

    Suffix suffix = ((const Suffix *)slider->suffixes)[back];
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

        slider->newer = combine(method, slider->newer,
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
    return combine(method, older_part(method, slider, frame.start), slider->newer);
}

static ALWAYS_INLINE void set_answer(Method method, const Span *span, const Answers *answers, uint32_t place,
                                     Partial partial)
{
    if (method == BY_BEST) {
        answers->picks[place] = partial.count > 0 ? span->rows[partial.place] : 0;
        return;
    }
    if (method == BY_WIDE_SUM)
        answers->values.wides[place] = partial.wide;
    else if (is_float(method))
        answers->values.ints[place] =
            float_to_key(method == BY_MOMENTS ? partial.moments.products : partial.real);
    else
        answers->values.ints[place] = method == BY_COUNT ? partial.count : partial.integer;
    if (method != BY_COUNT)
        answers->values.nulls[place] = partial.count == 0;
}

static ALWAYS_INLINE Answers fold_frames(Method method, const SpanCall *call, const Input input)
{
    const Span span = *call->span;
    const Range *frames = call->frames;
    Slider before = {.newer = nothing(method), .suffixes = arena_alloc(input.scratch, 0)}, after = before;
    Answers answers = {0};
    Range peers = {0, 0};

    if (method == BY_BEST)
        answers.picks = ARENA_ARRAY(call->arena, uint32_t, span.count);
    else
        answers.values = span_vector(&span, call->result_type, false, call->arena);
    if (method != BY_BEST && method != BY_COUNT)
        answers.values.nulls = ARENA_ARRAY(call->arena, uint8_t, span.count);

    if (call->function->frame->exclusion == EXCLUDE_NOTHING) {
        for (uint32_t place = 0; place < span.count; place++) {
            checkpoint_at(place);
            set_answer(method, &span, &answers, place, slide(method, &input, &before, frames[place]));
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
                partial = combine(method, partial, slide(method, &input, &after, pieces.after));
            set_answer(method, &span, &answers, place, partial);
        }
    }
    if (answers.values.nulls && !memchr(answers.values.nulls, 1, span.count))
        answers.values.nulls = NULL;
    return answers;
}

/* Integers of which the least is the best. */
static Vector best_keys(const SpanCall *call)
{
    const Span *span = call->span;
    Vector keys = span_column(span, call->function->order.column, call->scratch);

    for (uint32_t place = 0; call->ranks && place < span->count; place++)
        keys.ints[place] = call->ranks[span->rows[place]];
    for (uint32_t place = 0; !call->ranks && call->function->order.descending && place < span->count; place++)
        keys.ints[place] = ~keys.ints[place];
    return keys;
}

Answers window_fold(const SpanCall *call)
{
    const WindowFunction *function = call->function;
    Input input = {.scratch = call->scratch};

    if (function->kind == WINDOW_BEST)
        return fold_frames(BY_BEST, call, (Input){best_keys(call), VALUE_INT, call->scratch});
    if (function->arg)
        input = (Input){span_column(call->span, function->arg, call->scratch), function->arg->shape.type,
                        call->scratch};
    if (!function->arg || function->aggregate == AGGREGATE_COUNT)
        return fold_frames(BY_COUNT, call, input);
    switch (function->aggregate) {
    case AGGREGATE_SUM:
        return call->result_type == VALUE_WIDE ? fold_frames(BY_WIDE_SUM, call, input)
                                               : fold_frames(BY_SUM, call, input);
    case AGGREGATE_SUM_DOUBLE:
        return fold_frames(BY_DOUBLE_SUM, call, input);
    case AGGREGATE_SUM_SINGLE:
        return fold_frames(BY_SINGLE_SUM, call, input);
    case AGGREGATE_BIT_AND:
        return fold_frames(BY_BIT_AND, call, input);
    case AGGREGATE_BIT_OR:
        return fold_frames(BY_BIT_OR, call, input);
    default:
        return fold_frames(BY_MOMENTS, call, input);
    }
}
