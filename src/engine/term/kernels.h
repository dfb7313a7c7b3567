/*
 * kernels.h
 *    The loops over integer vectors that gain from wide registers.
 */
#pragma once

#include "engine/runtime/isa.h"
#include "engine/term/term.h"

typedef struct TermKernels {
    /* These wrap: the term's bounds prove that no row that counts overflows. */
    Kernel add;
    Kernel subtract;
    Kernel multiply;
    Kernel multiply_narrow; /* both arguments fit 32 bits */
    Kernel shift_right;     /* by term->integer */
    Kernel low_bits;        /* term->integer is the mask */
    Kernel compare[NOT_EQUAL + 1];
    Kernel in_range; /* term->data is an IntRange */

    /* Marks the rows where a boolean has this truth value. */
    void (*mark_truth)(const int64_t *values, const uint8_t *nulls, uint8_t truth, uint32_t count,
                       uint8_t *marks);

    /* Copies the rows that are not excluded. */
    void (*blend)(const int64_t *values, const uint8_t *excluded, uint32_t count, int64_t *out);

    /* value - low, or `limit` for a null and for anything that is not below it. */
    void (*number_values)(const int64_t *values, const uint8_t *nulls, int64_t low, uint32_t limit,
                          uint32_t count, int64_t *numbers);

    /* Appends a digit of base `radix` to each number: value - low, or radix - 1 for a null. */
    void (*append_digit)(const int64_t *values, const uint8_t *nulls, int64_t low, uint32_t radix,
                         uint32_t count, uint32_t *numbers);

    /* Marks each row that differs from the one before, unless both are null.  Without values, all differ. */
    void (*mark_changes)(const int64_t *values, const uint8_t *nulls, uint32_t count, uint8_t *marks);

    /* The values with `filler` for each null. */
    void (*fill_nulls)(const int64_t *values, const uint8_t *nulls, int64_t filler, uint32_t count,
                       int64_t *out);

    /* Adds each row's values in these columns to as many words of rows[row], from `word` on. */
    void (*add_to_rows)(uint64_t *const *rows, size_t word, const int64_t *const *columns, int column_count,
                        uint32_t count);

    /* Over the rows that are not null.  The sum wraps; the bounds are widened to cover the values. */
    int64_t (*sum)(const int64_t *values, const uint8_t *nulls, uint32_t count);
    void (*cover)(const int64_t *values, const uint8_t *nulls, uint32_t count, IntRange *bounds);
} TermKernels;

ISA_DECLARE(TermKernels, term_kernels);

/* Defines a kernel of two vectors.  `result` may use a and b. */
#define BINARY_KERNEL(name, type, field, out_field, result)                                                  \
    static void name(const KernelCall *call)                                                                 \
    {                                                                                                        \
        const type *restrict left = call->args[0].field;                                                     \
        const type *restrict right = call->args[1].field;                                                    \
        __typeof__(call->out->out_field[0]) *restrict out = call->out->out_field;                            \
                                                                                                             \
        for (uint32_t row = 0, count = call->count; row < count; row++) {                                    \
            type a = left[row], b = right[row];                                                              \
            out[row] = (result);                                                                             \
        }                                                                                                    \
    }

/* Defines a kernel of one vector.  `result` may use a and term. */
#define UNARY_KERNEL(name, type, field, out_field, result)                                                   \
    static void name(const KernelCall *call)                                                                 \
    {                                                                                                        \
        const Term term __attribute__((unused)) = *call->term;                                               \
        const type *restrict arg = call->args[0].field;                                                      \
        __typeof__(call->out->out_field[0]) *restrict out = call->out->out_field;                            \
                                                                                                             \
        for (uint32_t row = 0, count = call->count; row < count; row++) {                                    \
            type a = arg[row];                                                                               \
            out[row] = (result);                                                                             \
        }                                                                                                    \
    }

static inline bool call_skips(const KernelCall *call, uint32_t row)
{
    return call->skip && call->skip[row];
}

/* Defines a kernel that leaves skipped rows alone.  `result` may use call and row. */
#define ROW_KERNEL(name, field, if_skipped, result)                                                          \
    static void name(const KernelCall *call)                                                                 \
    {                                                                                                        \
        for (uint32_t row = 0; row < call->count; row++)                                                     \
            call->out->field[row] = call_skips(call, row) ? (if_skipped) : (result);                         \
    }
#define INT_KERNEL(name, result) ROW_KERNEL(name, ints, 0, result)
#define BYTES_KERNEL(name, result) ROW_KERNEL(name, bytes, EMPTY_BYTES, result)

static inline Wide integer_arg(const KernelCall *call, int index, uint32_t row)
{
    return vector_wide(&call->args[index], call->term->args[index]->shape.type, row);
}

/* Leaves a rare or failing row to the term's fallback.  The result is only a placeholder. */
static inline int64_t decline(const KernelCall *call, uint32_t row)
{
    call->accepted[row] = 0;
    return 0;
}

static inline Bytes decline_bytes(const KernelCall *call, uint32_t row)
{
    decline(call, row);
    return EMPTY_BYTES;
}

/* For a term that is made with_nulls().  The result is only a placeholder. */
static inline int64_t give_null(const KernelCall *call, uint32_t row)
{
    call->out->nulls[row] = 1;
    return 0;
}

static inline Bytes give_null_bytes(const KernelCall *call, uint32_t row)
{
    give_null(call, row);
    return EMPTY_BYTES;
}

/* Its kernel, or its fallback, may give null for arguments that are not. */
static inline Term *with_nulls(Term *term)
{
    term->gives_nulls = term->shape.nullable = true;
    return term;
}

static inline Term *with_data(Term *term, const void *data)
{
    term->data = data;
    return term;
}

static inline Term *with_integer(Term *term, Wide integer)
{
    term->integer = integer;
    return term;
}
