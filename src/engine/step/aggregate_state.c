/*
 * aggregate_state.c
 *    Updates, merges and reads the states of aggregates.
 */
#include <math.h>

#include "engine/codec/decimal.h"
#include "engine/runtime/pool.h"
#include "engine/step/aggregate_state.h"
#include "engine/step/moments.h"
#include "engine/term/kernels.h"

#define STATE(type, group, aggregate) (*(type *)((group) + (aggregate)->word))

static bool sums_floats(const Aggregate *aggregate)
{
    return aggregate->kind == AGGREGATE_SUM_DOUBLE || aggregate->kind == AGGREGATE_SUM_SINGLE;
}

static bool has_own_seen_word(const Aggregate *aggregate)
{
    return aggregate->kind == AGGREGATE_ANY || aggregate->state_type == VALUE_BYTES;
}

bool aggregate_needs_count(const Aggregate *aggregate)
{
    /* An outer join above may have made a count's column nullable, but the count of nothing is still 0. */
    return !aggregate->host && aggregate->kind != AGGREGATE_COUNT && aggregate->result->shape.nullable &&
           !has_own_seen_word(aggregate);
}

void aggregate_place(Aggregate *aggregate, GroupLayout *layout, uint64_t *new_states)
{
    ValueType type = aggregate->state_type;

    aggregate->word = layout->row_words;
    layout->row_words += aggregate->kind == AGGREGATE_MOMENTS   ? (int)(sizeof(Moments) / sizeof(uint64_t))
                         : aggregate->host || type == VALUE_INT ? 1
                                                                : 2;
    if (aggregate->host)
        return;
    if (has_own_seen_word(aggregate))
        aggregate->seen_word = layout->row_words++;

    if (type == VALUE_BYTES) {
        STATE(Bytes, new_states, aggregate) = EMPTY_BYTES;
    } else if (sums_floats(aggregate)) {
        STATE(double, new_states, aggregate) = -0.0;
    } else if (aggregate->kind == AGGREGATE_BIT_AND) {
        STATE(int64_t, new_states, aggregate) = -1;
    } else if (aggregate->kind == AGGREGATE_MIN || aggregate->kind == AGGREGATE_MAX) {
        Wide worst = aggregate->kind == AGGREGATE_MIN ? any_shape(type).high : any_shape(type).low;

        if (type == VALUE_INT)
            STATE(int64_t, new_states, aggregate) = (int64_t)worst;
        else
            STATE(Wide, new_states, aggregate) = worst;
    }
}

static double add_floats(const Aggregate *aggregate, double a, double b)
{
    double sum = aggregate->kind == AGGREGATE_SUM_SINGLE ? (float)(a + b) : a + b;

    if (UNLIKELY(isinf(sum)) && !isinf(a) && !isinf(b))
        engine_fail(FAILURE_OUT_OF_RANGE, "value out of range: overflow");
    return sum;
}

/* Whether the value should replace the state of a MIN, MAX or ANY of strings. */
static bool string_wins(const Aggregate *aggregate, Group group, Bytes value)
{
    if (!group[aggregate->seen_word] || aggregate->kind == AGGREGATE_ANY)
        return !group[aggregate->seen_word];

    int order = bytes_compare(value, STATE(Bytes, group, aggregate));
    return aggregate->kind == AGGREGATE_MIN ? order < 0 : order > 0;
}

/* A string's room is its length rounded up to a power of two, so that replacing it wastes little. */
static void keep_string(const Aggregate *aggregate, Group group, Bytes value, Arena *arena)
{
    Bytes *state = &STATE(Bytes, group, aggregate);
    uint64_t *room = &group[aggregate->seen_word];

    if (value.length >= *room) {
        *room = aggregate->kind == AGGREGATE_ANY ? value.length + 1 : (uint64_t)1 << bit_width(value.length);
        state->data = arena_alloc(arena, *room);
    }
    memcpy((uint8_t *)state->data, value.data, value.length);
    state->length = value.length;
}

static void fold_strings(const Aggregate *aggregate, const Group *groups, const Vector *values,
                         uint32_t count, Arena *arena)
{
    Arena *scratch = arena_create_child(arena);

    for (uint32_t row = 0; row < count; row++) {
        if (vector_is_null(values, row))
            continue;

        Bytes state = STATE(Bytes, groups[row], aggregate), value = vector_bytes(values, row);
        if (groups[row][aggregate->seen_word])
            value = aggregate->fold->combine(aggregate->fold, state, value, scratch);
        if (!groups[row][aggregate->seen_word] || value.data != state.data)
            keep_string(aggregate, groups[row], value, arena);
    }
    arena_destroy(scratch);
}

static void merge_folds(const Aggregate *aggregate, const Group *into, const Group *from, uint32_t count,
                        Arena *arena)
{
    VectorBuffer buffer;
    Vector states = aggregate_finish(aggregate, from, count, &buffer, NULL);

    /* A state that was read back from a spill has no room past its length. */
    for (uint32_t i = 0; i < count; i++)
        if (into[i][aggregate->seen_word])
            into[i][aggregate->seen_word] = STATE(Bytes, into[i], aggregate).length + 1;
    fold_strings(aggregate, into, &states, count, arena);
}

void aggregates_add(const Aggregate *aggregates, int aggregate_count, const Group *groups,
                    const Vector *batch, uint32_t count)
{
    enum {
        AT_ONCE = 4
    };
    static const int64_t ones[VECTOR_ROWS] = {[0 ... VECTOR_ROWS - 1] = 1};
    const TermKernels *kernels = ISA_PICK(term_kernels);
    int64_t room[AT_ONCE][VECTOR_ROWS] __attribute__((aligned(64)));
    const int64_t *columns[AT_ONCE];

    for (int first = 0; first < aggregate_count; first += AT_ONCE) {
        int taken = LESSER(AT_ONCE, aggregate_count - first);

        for (int i = 0; i < taken; i++) {
            const Aggregate *aggregate = &aggregates[first + i];
            const Vector arg = aggregate->arg ? batch[aggregate->arg->slot] : (Vector){0};

            columns[i] = aggregate->kind == AGGREGATE_SUM ? arg.ints : ones;
            if (arg.nulls) {
                kernels->fill_nulls(columns[i], arg.nulls, 0, count, room[i]);
                columns[i] = room[i];
            }
        }
        kernels->add_to_rows(groups, (size_t)aggregates[first].word, columns, taken, count);
    }
}

static void update_wide_sum(const Aggregate *aggregate, const Group *groups, Vector arg, uint32_t count)
{
    const size_t word = (size_t)aggregate->word;

    if (aggregate->arg->shape.type == VALUE_WIDE) {
        for (uint32_t row = 0; row < count; row++)
            *(Wide *)(groups[row] + word) += vector_is_null(&arg, row) ? 0 : arg.wides[row];
        return;
    }
#pragma GCC unroll 4
    for (uint32_t row = 0; row < count; row++)
        *(Wide *)(groups[row] + word) += arg.ints[row] & (arg.nulls ? (int64_t)arg.nulls[row] - 1 : -1);
}

static void update_extreme(const Aggregate *aggregate, const Group *groups, Vector arg, uint32_t count)
{
    const size_t word = (size_t)aggregate->word;
    const bool is_least = aggregate->kind == AGGREGATE_MIN;
    int64_t filled[VECTOR_ROWS] __attribute__((aligned(64)));
    const int64_t *values = arg.nulls ? filled : arg.ints;

    if (arg.nulls)
        ISA_PICK(term_kernels)
            ->fill_nulls(arg.ints, arg.nulls, is_least ? INT64_MAX : INT64_MIN, count, filled);
    if (is_least) {
#pragma GCC unroll 4
        for (uint32_t row = 0; row < count; row++)
            groups[row][word] = (uint64_t)LESSER((int64_t)groups[row][word], values[row]);
    } else {
#pragma GCC unroll 4
        for (uint32_t row = 0; row < count; row++)
            groups[row][word] = (uint64_t)GREATER((int64_t)groups[row][word], values[row]);
    }
}

static void update_wide_extreme(const Aggregate *aggregate, const Group *groups, Vector arg, uint32_t count)
{
    const size_t word = (size_t)aggregate->word;
    const bool is_least = aggregate->kind == AGGREGATE_MIN;

    for (uint32_t row = 0; row < count; row++) {
        Wide *state = (Wide *)(groups[row] + word);

        if (!vector_is_null(&arg, row) && (is_least ? arg.wides[row] < *state : arg.wides[row] > *state))
            *state = arg.wides[row];
    }
}

static ALWAYS_INLINE void fold_number(const Aggregate *aggregate, AggregateKind kind, ValueType type,
                                      Group group, Wide value)
{
    Wide state = type == VALUE_INT ? STATE(int64_t, group, aggregate) : STATE(Wide, group, aggregate);

    if (kind == AGGREGATE_MIN)
        state = type == VALUE_INT ? LESSER((int64_t)state, (int64_t)value) : LESSER(state, value);
    else if (kind == AGGREGATE_MAX)
        state = type == VALUE_INT ? GREATER((int64_t)state, (int64_t)value) : GREATER(state, value);
    else if (kind == AGGREGATE_BIT_AND || kind == AGGREGATE_BIT_OR)
        state = kind == AGGREGATE_BIT_AND ? state & value : state | value;
    else
        state = kind == AGGREGATE_ANY ? value : state + value;

    if (type == VALUE_INT)
        STATE(int64_t, group, aggregate) = (int64_t)state;
    else
        STATE(Wide, group, aggregate) = state;
}

static void mark_seen(const Aggregate *aggregate, Group group)
{
    if (has_own_seen_word(aggregate))
        group[aggregate->seen_word] |= 1;
}

static void update_others(const Aggregate *shared, const Group *groups, const Vector *vector, uint32_t count,
                          Arena *arena)
{
    const Aggregate aggregate = *shared;
    const Vector arg = *vector;
    ValueType type = aggregate.state_type;

    for (uint32_t row = 0; row < count; row++) {
        Group group = groups[row];

        if (vector_is_null(&arg, row))
            continue;
        if (type == VALUE_BYTES) {
            if (string_wins(&aggregate, group, vector_bytes(&arg, row)))
                keep_string(&aggregate, group, vector_bytes(&arg, row), arena);
        } else if (sums_floats(&aggregate)) {
            STATE(double, group, &aggregate) =
                add_floats(&aggregate, STATE(double, group, &aggregate), float_from_key(arg.ints[row]));
        } else if (aggregate.kind != AGGREGATE_ANY || !group[aggregate.seen_word]) {
            fold_number(&aggregate, aggregate.kind, type, group, vector_wide(&arg, type, row));
            mark_seen(&aggregate, group);
        }
    }
}

static void update_moments(const Aggregate *aggregate, const Group *groups, Vector arg, uint32_t count)
{
    const size_t word = (size_t)aggregate->word;
    const ValueType type = aggregate->arg->shape.type;

    for (uint32_t row = 0; row < count; row++)
        if (!vector_is_null(&arg, row))
            moments_add((Moments *)(groups[row] + word), &arg, type, row);
}

typedef struct HostWork {
    const Aggregate *aggregate;
    const Group *groups;
    uint32_t count;
    const Vector *batch; /* to update; else to finish */
    VectorBuffer *out;
    Arena *strings;
} HostWork;

static void work_on_host(void *argument)
{
    const HostWork *work = argument;
    const HostAggregate *host = work->aggregate->host;
    void **states[VECTOR_ROWS];

    for (uint32_t row = 0; row < work->count; row++)
        states[row] = &STATE(void *, work->groups[row], work->aggregate);
    if (work->batch)
        host->update(host, states, work->batch, work->count);
    else
        host->finish(host, states, work->count, work->out, work->strings);
}

void aggregate_update(const Aggregate *aggregate, const Group *groups, const Vector *batch, uint32_t count,
                      Arena *arena)
{
    if (aggregate->host) {
        pool_call_host(work_on_host,
                       &(HostWork){.aggregate = aggregate, .groups = groups, .count = count, .batch = batch});
        return;
    }

    const Vector *arg = &batch[aggregate->arg->slot];
    if (aggregate->kind == AGGREGATE_SUM)
        update_wide_sum(aggregate, groups, *arg, count);
    else if (aggregate->kind == AGGREGATE_MOMENTS)
        update_moments(aggregate, groups, *arg, count);
    else if (aggregate->fold)
        fold_strings(aggregate, groups, arg, count, arena);
    else if (aggregate->state_type != VALUE_BYTES &&
             (aggregate->kind == AGGREGATE_MIN || aggregate->kind == AGGREGATE_MAX))
        (aggregate->state_type == VALUE_INT ? update_extreme : update_wide_extreme)(aggregate, groups, *arg,
                                                                                    count);
    else
        update_others(aggregate, groups, arg, count, arena);
}

/* Folds in what is known of some values: how many, and their sum, least or greatest. */
static void fold_many(const Aggregate *aggregate, Group group, uint32_t values, Wide sum, IntRange bounds)
{
    AggregateKind kind = aggregate->kind;

    if (values == 0)
        return;
    fold_number(aggregate, kind, aggregate->state_type, group,
                kind == AGGREGATE_COUNT ? values
                : kind == AGGREGATE_SUM ? sum
                : kind == AGGREGATE_MIN ? bounds.low
                                        : bounds.high);
}

static bool folds_many(const Aggregate *aggregate)
{
    if (aggregate->host || sums_floats(aggregate) || aggregate->kind >= AGGREGATE_ANY)
        return false;
    return aggregate->kind == AGGREGATE_COUNT || (aggregate->arg && aggregate->arg->shape.type == VALUE_INT);
}

static void update_run(const Aggregate *aggregate, Group group, Vector arg, uint32_t count)
{
    const TermKernels *kernels = ISA_PICK(term_kernels);
    IntRange bounds = {INT64_MAX, INT64_MIN};
    uint32_t values = count;
    Wide sum = 0;

    for (uint32_t row = 0; arg.nulls && row < count; row++)
        values -= arg.nulls[row];
    if (aggregate->kind == AGGREGATE_SUM)
        sum = kernels->sum(arg.ints, arg.nulls, count);
    else if (aggregate->kind != AGGREGATE_COUNT)
        kernels->cover(arg.ints, arg.nulls, count, &bounds);
    fold_many(aggregate, group, values, sum, bounds);
}

bool aggregate_update_runs(const Aggregate *aggregate, const LongRuns *runs, const Vector *batch)
{
    if (!folds_many(aggregate) || (aggregate->kind == AGGREGATE_SUM &&
                                   shape_magnitude(aggregate->arg->shape) > INT64_MAX / VECTOR_ROWS))
        return false;
    for (uint32_t i = 0; i < runs->count; i++)
        update_run(aggregate, runs->groups[i],
                   aggregate->arg ? vector_from(&batch[aggregate->arg->slot], VALUE_INT, runs->starts[i])
                                  : (Vector){0},
                   runs->starts[i + 1] - runs->starts[i]);
    return true;
}

bool aggregate_update_from_summary(const Aggregate *aggregate, Group group, WholeExtent extent)
{
    ColumnView view = {0};
    const SegmentSummary *summary =
        aggregate->arg ? whole_extent_summary(extent, aggregate->arg, &view) : NULL;
    uint32_t values = extent.rows - (summary ? summary->nulls : 0);
    IntRange bounds = {0};
    Wide sum = 0;

    if (!folds_many(aggregate) || aggregate->distinct || (aggregate->arg && !summary) || view.packed)
        return false;
    if (summary && values > 0 && aggregate->kind != AGGREGATE_COUNT) {
        bounds = segment_range(summary, view);
        sum = summary->sum * decimal_power(view.kind == STORED_DECIMAL ? view.scale - summary->scale : 0);
    }
    if (group)
        fold_many(aggregate, group, values, sum, bounds);
    return true;
}

void aggregate_merge(const Aggregate *shared, const Group *into, const Group *from, uint32_t count,
                     Arena *arena)
{
    const Aggregate aggregate = *shared;
    ValueType type = aggregate.state_type;

    if (aggregate.fold) {
        merge_folds(shared, into, from, count, arena);
        return;
    }

    for (uint32_t i = 0; i < count; i++) {
        if (has_own_seen_word(&aggregate) && !from[i][aggregate.seen_word])
            continue;
        if (type == VALUE_BYTES) {
            if (string_wins(&aggregate, into[i], STATE(Bytes, from[i], &aggregate)))
                STATE(Bytes, into[i], &aggregate) = STATE(Bytes, from[i], &aggregate);
        } else if (sums_floats(&aggregate)) {
            STATE(double, into[i], &aggregate) = add_floats(&aggregate, STATE(double, into[i], &aggregate),
                                                            STATE(double, from[i], &aggregate));
        } else if (aggregate.kind == AGGREGATE_MOMENTS) {
            STATE(Moments, into[i], &aggregate) =
                moments_merge(STATE(Moments, into[i], &aggregate), STATE(Moments, from[i], &aggregate));
        } else {
            fold_number(&aggregate, aggregate.kind, type, into[i],
                        type == VALUE_INT ? STATE(int64_t, from[i], &aggregate)
                                          : STATE(Wide, from[i], &aggregate));
        }
        mark_seen(&aggregate, into[i]);
    }
}

Vector aggregate_finish(const Aggregate *aggregate, const Group *groups, uint32_t count, VectorBuffer *buffer,
                        Arena *strings)
{
    bool nullable = aggregate->result->shape.nullable && (aggregate->host || aggregate->seen_word);

    if (aggregate->host) {
        pool_call_host(work_on_host, &(HostWork){aggregate, groups, count, NULL, buffer, strings});
    } else {
        for (uint32_t i = 0; i < count; i++) {
            if (sums_floats(aggregate))
                buffer->ints[i] = float_to_key(STATE(double, groups[i], aggregate));
            else if (aggregate->kind == AGGREGATE_MOMENTS)
                buffer->ints[i] = float_to_key(STATE(Moments, groups[i], aggregate).products);
            else if (aggregate->state_type != VALUE_INT)
                buffer->bytes[i] = STATE(Bytes, groups[i], aggregate);
            else if (aggregate->result->shape.type == VALUE_INT)
                buffer->ints[i] = STATE(int64_t, groups[i], aggregate);
            else
                buffer->wides[i] = STATE(int64_t, groups[i], aggregate);
        }
        for (uint32_t i = 0; nullable && i < count; i++)
            buffer->nulls[i] = !groups[i][aggregate->seen_word];
    }
    return (Vector){.values = buffer->ints, .nulls = nullable ? buffer->nulls : NULL};
}
