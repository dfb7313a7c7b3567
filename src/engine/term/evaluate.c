/*
 * evaluate.c
 *    Interprets terms a vector at a time.
 *
 * Every part of a term runs on all rows.  Rows that AND, OR, CASE or COALESCE have already settled are
 * marked in a skip mask, which keeps them from failing and from costing a call to the host.
 */
#include "engine/runtime/pool.h"
#include "engine/term/evaluate.h"
#include "engine/term/kernels.h"

/* Clearing a large memo takes longer than computing a few rows without it. */
#define MEMO_FREE_ENTRIES 2048
#define MEMO_ENTRIES_A_ROW 64

/* The results so far for each value of a memo's input.  The entry after the last is for a null. */
typedef struct Memo {
    uint64_t serial;
    uint64_t rows_seen;
    uint32_t capacity;
    uint32_t unknown; /* how many values have no result yet */
    uint8_t *known;
    Vector results;
    bool has_null_result;
    Dictionary dictionary;
    int64_t entries[VECTOR_ROWS];
    uint16_t missing[VECTOR_ROWS];
} Memo;

struct Evaluator {
    const Term *term;
    Arena *arena;
    Evaluator **args;
    Vector *arg_values;
    VectorBuffer *out;
    VectorBuffer *decoded; /* for this term's parent */
    uint8_t *skip;
    Arena *scratch;
    uint32_t constant_rows;
    Memo *memo;
};

static Vector evaluate_unless(Evaluator *self, Vector *batch, uint32_t count, const uint8_t *skip);

Evaluator *evaluator_create(Arena *arena, const Term *term)
{
    Evaluator *self = ARENA_NEW(arena, Evaluator);

    self->term = term;
    self->arena = arena;
    if (term->form == TERM_COLUMN)
        return self;
    self->args = evaluators_create(arena, term->args, term->arg_count);
    self->arg_values = ARENA_ARRAY(arena, Vector, term->arg_count);
    self->out = ARENA_ARRAY(arena, VectorBuffer, 1);
    self->skip = ARENA_ARRAY(arena, uint8_t, VECTOR_ROWS);
    if (term->form == TERM_STRICT || term->form == TERM_HOST || term->form == TERM_MEMO)
        self->scratch = arena_create_child(arena);
    if (term->form == TERM_MEMO)
        self->memo = ARENA_NEW(arena, Memo);
    return self;
}

Evaluator **evaluators_create(Arena *arena, Term *const *terms, int count)
{
    Evaluator **evaluators = ARENA_ARRAY(arena, Evaluator *, count);

    for (int i = 0; i < count; i++)
        evaluators[i] = evaluator_create(arena, terms[i]);
    return evaluators;
}

static Vector evaluate_decoded(Evaluator *self, Vector *batch, uint32_t count, const uint8_t *skip)
{
    Vector vector = evaluate_unless(self, batch, count, skip);

    if (!vector.dictionary)
        return vector;
    if (!self->decoded)
        self->decoded = ARENA_ARRAY(self->arena, VectorBuffer, 1);
    return vector_decode(&vector, count, self->decoded);
}

static Vector own_result(const Evaluator *self, bool has_nulls)
{
    return (Vector){.values = self->out->ints, .nulls = has_nulls ? self->out->nulls : NULL};
}

static bool any_set(const uint8_t *flags, uint32_t count)
{
    return memchr(flags, 1, count) != NULL;
}

/* Either mask may be NULL, and so may the result.  `room` may be one of them. */
static uint8_t *mask_union(const uint8_t *a, const uint8_t *b, uint32_t count, uint8_t *room)
{
    if (!a || !b)
        return (uint8_t *)(a ? a : b);
    for (uint32_t row = 0; row < count; row++)
        room[row] = a[row] | b[row];
    return room;
}

static void mask_copy(uint8_t *to, const uint8_t *mask, uint32_t count)
{
    if (mask)
        memcpy(to, mask, count);
    else
        memset(to, 0, count);
}

static Vector evaluate_constant(Evaluator *self, uint32_t count)
{
    const Term *term = self->term;

    for (uint32_t row = self->constant_rows; row < count; row++) {
        if (term->shape.type == VALUE_INT)
            self->out->ints[row] = (int64_t)term->integer;
        else if (term->shape.type == VALUE_WIDE)
            self->out->wides[row] = term->integer;
        else
            self->out->bytes[row] = term->bytes;
        self->out->nulls[row] = 1;
    }
    self->constant_rows = GREATER(self->constant_rows, count);
    return own_result(self, term->shape.nullable);
}

static void run_kernel(void *call)
{
    ((const KernelCall *)call)->term->kernel(call);
}

/* Not inlined, so that its array is not in every frame of a deep term. */
static __attribute__((noinline)) void run_with_fallback(KernelCall call)
{
    uint8_t accepted[VECTOR_ROWS];

    call.accepted = memset(accepted, 1, call.count);
    run_kernel(&call);
    if (memchr(accepted, 0, call.count)) {
        call.term = call.term->fallback;
        call.skip = accepted;
        pool_call_host(run_kernel, &call);
    }
}

static Vector evaluate_call(Evaluator *self, Vector *batch, uint32_t count, const uint8_t *skip)
{
    const Term *term = self->term;
    KernelCall call = {term, self->arg_values, count, skip, self->out, self->scratch};
    uint8_t *nulls = NULL;

    for (int i = 0; i < term->arg_count; i++)
        self->arg_values[i] = evaluate_decoded(self->args[i], batch, count, skip);
    arena_reset(self->scratch);

    if (term->form == TERM_HOST) {
        /* The kernel writes only the rows that it runs on. */
        memset(self->out->nulls, 1, count);
        for (uint32_t row = 0; term->shape.type == VALUE_BYTES && row < count; row++)
            self->out->bytes[row] = EMPTY_BYTES;
        if (term->shape.type != VALUE_BYTES)
            memset(self->out->ints, 0, count * value_size(term->shape.type));
        if (!skip || memchr(skip, 0, count))
            pool_call_host(run_kernel, &call);
        return own_result(self, any_set(self->out->nulls, count));
    }

    for (int i = 0; i < term->arg_count; i++)
        nulls = mask_union(nulls, self->arg_values[i].nulls, count, self->out->nulls);
    call.skip = mask_union(skip, nulls, count, self->skip);
    if (term->gives_nulls && nulls != self->out->nulls)
        mask_copy(self->out->nulls, nulls, count);
    if (term->fallback)
        run_with_fallback(call);
    else
        run_kernel(&call);
    if (term->gives_nulls)
        return own_result(self, any_set(self->out->nulls, count));
    return (Vector){.values = self->out->ints, .nulls = nulls};
}

static Vector evaluate_is_null(Evaluator *self, Vector *batch, uint32_t count, const uint8_t *skip)
{
    const uint8_t *nulls = evaluate_unless(self->args[0], batch, count, skip).nulls;

    for (uint32_t row = 0; row < count; row++)
        self->out->ints[row] = nulls ? nulls[row] : 0;
    return own_result(self, false);
}

static Vector evaluate_junction(Evaluator *self, Vector *batch, uint32_t count, const uint8_t *skip)
{
    const TermKernels *kernels = ISA_PICK(term_kernels);
    uint8_t decisive = self->term->form == TERM_OR;
    uint8_t *settled = self->skip;
    uint8_t *unknown = NULL;

    mask_copy(settled, skip, count);
    for (int i = 0; i < self->term->arg_count && memchr(settled, 0, count); i++) {
        Vector arg = evaluate_unless(self->args[i], batch, count, settled);

        kernels->mark_truth(arg.ints, arg.nulls, decisive, count, settled);
        if (arg.nulls && !unknown)
            unknown = memcpy(self->out->nulls, arg.nulls, count);
        else
            unknown = mask_union(unknown, arg.nulls, count, unknown);
    }
    for (uint32_t row = 0; unknown && row < count; row++)
        unknown[row] &= settled[row] ^ 1;
    for (uint32_t row = 0; row < count; row++)
        self->out->ints[row] = settled[row] ^ decisive ^ 1;
    return own_result(self, unknown != NULL);
}

/* Makes the value the result of the rows that are not excluded. */
static void choose(Evaluator *self, const Vector *value, const uint8_t *excluded, uint32_t count)
{
    VectorBuffer *out = self->out;

    if (self->term->shape.type == VALUE_INT) {
        ISA_PICK(term_kernels)->blend(value->ints, excluded, count, out->ints);
    } else {
        for (uint32_t row = 0; row < count; row++)
            out->bytes[row] = *(excluded[row] ? &out->bytes[row] : &value->bytes[row]);
    }
    for (uint32_t row = 0; row < count; row++)
        out->nulls[row] &= excluded[row] | (value->nulls ? value->nulls[row] : 0);
}

/* COALESCE of an INT and a constant. */
static Vector evaluate_default(Evaluator *self, Vector *batch, uint32_t count, const uint8_t *skip)
{
    Vector value = evaluate_unless(self->args[0], batch, count, skip);

    if (!value.nulls)
        return value;
    ISA_PICK(term_kernels)
        ->fill_nulls(value.ints, value.nulls, (int64_t)self->term->args[1]->integer, count, self->out->ints);
    return own_result(self, false);
}

/* CASE and COALESCE. */
static Vector evaluate_choice(Evaluator *self, Vector *batch, uint32_t count, const uint8_t *skip)
{
    const Term *term = self->term;
    uint8_t *settled = self->skip;
    uint8_t excluded[VECTOR_ROWS];

    if (term->form == TERM_COALESCE && term->shape.type == VALUE_INT && term->arg_count > 1 &&
        term_is_constant(term->args[1]))
        return evaluate_default(self, batch, count, skip);
    mask_copy(settled, skip, count);
    memset(self->out->nulls, 1, count);
    if (term->shape.type == VALUE_BYTES)
        for (uint32_t row = 0; row < count; row++)
            self->out->bytes[row] = EMPTY_BYTES;

    for (int i = 0; i < term->arg_count && memchr(settled, 0, count); i++) {
        memcpy(excluded, settled, count);
        if (term->form == TERM_CASE && i < term->arg_count - 1) {
            Vector condition = evaluate_unless(self->args[i++], batch, count, settled);

            ISA_PICK(term_kernels)->mark_truth(condition.ints, condition.nulls, 1, count, settled);
            for (uint32_t row = 0; row < count; row++)
                excluded[row] |= settled[row] ^ 1;
            if (!memchr(excluded, 0, count))
                continue;
        }

        Vector value = evaluate_decoded(self->args[i], batch, count, excluded);
        choose(self, &value, excluded, count);
        for (uint32_t row = 0; term->form == TERM_COALESCE && row < count; row++)
            settled[row] |= self->out->nulls[row] ^ 1;
    }
    return own_result(self, any_set(self->out->nulls, count));
}

static Vector evaluate_body(Evaluator *self, Vector *batch, Vector value, uint32_t count, const uint8_t *skip)
{
    Vector *bound = &batch[self->term->column->slot];
    Vector outer = *bound;

    *bound = value;
    Vector result = evaluate_unless(self->args[1], batch, count, skip);
    *bound = outer;
    return result;
}

static void memo_restart(Evaluator *self, uint64_t serial, uint32_t entries)
{
    Memo *memo = self->memo;
    ValueType type = self->term->shape.type;

    if (entries > memo->capacity) {
        memo->capacity = GREATER(entries, memo->capacity * 2);
        memo->known = ARENA_ARRAY(self->arena, uint8_t, memo->capacity);
        memo->results.nulls = ARENA_ARRAY(self->arena, uint8_t, memo->capacity);
        memo->results.values = arena_alloc(self->arena, memo->capacity * value_size(type));
    }
    memo->serial = serial;
    memo->unknown = entries - 1;
    memo->has_null_result = false;
    memset(memo->known, 0, entries);
    memset(memo->results.nulls, 0, entries);
    if (type == VALUE_BYTES) {
        arena_reset(self->scratch);
        for (uint32_t entry = 0; entry < entries; entry++)
            memo->results.bytes[entry] = EMPTY_BYTES;
        memo->dictionary = (Dictionary){dictionary_serial(), entries, memo->results.bytes};
    }
}

static bool all_known(const Memo *memo, uint32_t count)
{
    uint8_t all = 1;

#pragma GCC unroll 8
    for (uint32_t row = 0; row < count; row++)
        all &= memo->known[memo->entries[row]];
    return all;
}

/* Evaluates the body for the first row of each entry that is new. */
static void memo_learn(Evaluator *self, Vector *batch, const Vector *input, uint32_t count,
                       const uint8_t *skip)
{
    Memo *memo = self->memo;
    ValueType type = self->term->shape.type;
    uint8_t *restrict known = memo->known;
    uint32_t missing = 0;

    if ((memo->unknown == 0 && !input->nulls) || all_known(memo, count))
        return;
    for (uint32_t row = 0; row < count; row++) {
        uint8_t is_new = (known[memo->entries[row]] | (skip ? skip[row] : 0)) ^ 1;

        known[memo->entries[row]] |= is_new;
        memo->missing[missing] = (uint16_t)row;
        missing += is_new;
    }
    if (missing == 0)
        return;

    Vector firsts = vector_take(input, self->term->args[0]->shape.type, memo->missing, missing, self->out);
    Vector results = evaluate_body(self, batch, firsts, missing, NULL);

    for (uint32_t i = 0; i < missing; i++) {
        int64_t entry = memo->entries[memo->missing[i]];

        memo->unknown -= !vector_is_null(input, memo->missing[i]);
        if (vector_is_null(&results, i)) {
            memo->results.nulls[entry] = 1;
            memo->has_null_result = true;
        } else if (type == VALUE_INT) {
            memo->results.ints[entry] = results.ints[i];
        } else if (type == VALUE_WIDE) {
            memo->results.wides[entry] = results.wides[i];
        } else {
            memo->results.bytes[entry] = arena_copy_bytes(self->scratch, vector_bytes(&results, i));
        }
    }
    if (type == VALUE_BYTES)
        memo->dictionary.serial = dictionary_serial();
}

static Vector memo_look_up(Evaluator *self, uint32_t count)
{
    const Memo *memo = self->memo;
    const Vector results = memo->results;
    Vector result = own_result(self, memo->has_null_result);

    for (uint32_t row = 0; result.nulls && row < count; row++)
        result.nulls[row] = results.nulls[memo->entries[row]];
    if (self->term->shape.type == VALUE_BYTES) {
        result.ints = self->memo->entries;
        result.dictionary = &memo->dictionary;
    } else if (self->term->shape.type == VALUE_INT) {
#pragma GCC unroll 8
        for (uint32_t row = 0; row < count; row++)
            result.ints[row] = results.ints[memo->entries[row]];
    } else {
        for (uint32_t row = 0; row < count; row++)
            result.wides[row] = results.wides[memo->entries[row]];
    }
    return result;
}

static Vector evaluate_memo(Evaluator *self, Vector *batch, uint32_t count, const uint8_t *skip)
{
    Vector input = evaluate_unless(self->args[0], batch, count, skip);
    Shape shape = self->term->args[0]->shape;
    Wide values = input.dictionary ? input.dictionary->count : shape.high - shape.low + 1;

    self->memo->rows_seen += count;
    if (values > LESSER(MEMO_MAX_ENTRIES, MEMO_FREE_ENTRIES + self->memo->rows_seen * MEMO_ENTRIES_A_ROW) ||
        (shape.type != VALUE_INT && !input.dictionary))
        return evaluate_body(self, batch, input, count, skip);

    uint64_t serial = input.dictionary ? input.dictionary->serial : UINT64_MAX;
    if (serial != self->memo->serial)
        memo_restart(self, serial, (uint32_t)values + 1);

    /* A skipped row's integer may be out of bounds; it then shares the null's entry. */
    ISA_PICK(term_kernels)
        ->number_values(input.ints, input.nulls, input.dictionary ? 0 : (int64_t)shape.low, (uint32_t)values,
                        count, self->memo->entries);
    memo_learn(self, batch, &input, count, skip);
    return memo_look_up(self, count);
}

static Vector evaluate_unless(Evaluator *self, Vector *batch, uint32_t count, const uint8_t *skip)
{
    switch (self->term->form) {
    case TERM_COLUMN:
        return batch[self->term->column->slot];
    case TERM_CONSTANT:
        return evaluate_constant(self, count);
    case TERM_STRICT:
    case TERM_HOST:
        return evaluate_call(self, batch, count, skip);
    case TERM_IS_NULL:
        return evaluate_is_null(self, batch, count, skip);
    case TERM_AND:
    case TERM_OR:
        return evaluate_junction(self, batch, count, skip);
    case TERM_CASE:
    case TERM_COALESCE:
        return evaluate_choice(self, batch, count, skip);
    case TERM_LET:
        return evaluate_body(self, batch, evaluate_unless(self->args[0], batch, count, skip), count, skip);
    case TERM_MEMO:
        break;
    }
    return evaluate_memo(self, batch, count, skip);
}

Vector evaluate(Evaluator *evaluator, Vector *batch, uint32_t count)
{
    return evaluate_unless(evaluator, batch, count, NULL);
}
