/*
 * integer.c
 *    Exact integer arithmetic.  Bounds decide between 64 and 128 bits, so no kernel checks for overflow;
 *    an SQL type's limits are a separate step, which bounds usually make needless.
 */
#include "engine/term/kernels.h"

typedef unsigned __int128 Unsigned;

BINARY_KERNEL(add_wide, Wide, wides, wides, (Wide)((Unsigned)a + (Unsigned)b))
BINARY_KERNEL(subtract_wide, Wide, wides, wides, (Wide)((Unsigned)a - (Unsigned)b))
BINARY_KERNEL(multiply_wide, Wide, wides, wides, (Wide)((Unsigned)a *(Unsigned)b))
BINARY_KERNEL(multiply_to_wide, int64_t, ints, wides, (Wide)a *b)
UNARY_KERNEL(absolute, int64_t, ints, ints, a < 0 ? (int64_t) - (uint64_t)a : a)
UNARY_KERNEL(absolute_wide, Wide, wides, wides, a < 0 ? (Wide) - (Unsigned)a : a)
UNARY_KERNEL(widen, int64_t, ints, wides, a)
UNARY_KERNEL(narrow, Wide, wides, ints, (int64_t)a)

#define FLOOR_DIVIDE(a, divisor) ((a) / (divisor) - ((a) % (divisor) < 0))
#define FLOOR_MODULO(a, divisor) ((a) % (divisor) + ((a) % (divisor) < 0 ? (divisor) : 0))
#define ROUND_DIVIDE(a, divisor)                                                                             \
    ((a) / (divisor) + ((a) % (divisor) >= (divisor) - (divisor) / 2) -                                      \
     (-((a) % (divisor)) >= (divisor) - (divisor) / 2))

/* For a of at least 0, and 2 <= divisor, the quotient is the top of one product. */
typedef struct Reciprocal {
    uint64_t multiplier;
    int shift;
} Reciprocal;

static ALWAYS_INLINE int64_t floor_quotient(int64_t a, Reciprocal reciprocal)
{
    uint64_t sign = (uint64_t)(a >> 63);

    return (int64_t)((uint64_t)((Unsigned)((uint64_t)a ^ sign) * reciprocal.multiplier >> 64) >>
                         reciprocal.shift ^
                     sign);
}

static ALWAYS_INLINE void divide_by_constant(const KernelCall *call, bool for_remainder)
{
    const uint64_t divisor = (uint64_t)call->term->integer;
    const int bits = bit_width(divisor - 1);
    const Reciprocal reciprocal = {(uint64_t)((((Unsigned)1 << (63 + bits)) + divisor - 1) / divisor),
                                   bits - 1};
    const int64_t *restrict values = call->args[0].ints;
    int64_t *restrict out = call->out->ints;

#pragma GCC unroll 4
    for (uint32_t row = 0, count = call->count; row < count; row++) {
        int64_t quotient = floor_quotient(values[row], reciprocal);

        out[row] = for_remainder ? (int64_t)((uint64_t)values[row] - (uint64_t)quotient * divisor) : quotient;
    }
}

static void floor_divide(const KernelCall *call)
{
    divide_by_constant(call, false);
}

static void floor_modulo(const KernelCall *call)
{
    divide_by_constant(call, true);
}

UNARY_KERNEL(floor_divide_wide, Wide, wides, wides, FLOOR_DIVIDE(a, term.integer))
UNARY_KERNEL(floor_modulo_wide, Wide, wides, wides, FLOOR_MODULO(a, term.integer))
UNARY_KERNEL(round_divide, int64_t, ints, ints, ROUND_DIVIDE(a, (int64_t)term.integer))
UNARY_KERNEL(round_divide_wide, Wide, wides, wides, ROUND_DIVIDE(a, term.integer))

static bool fits_int(Wide low, Wide high)
{
    return low >= INT64_MIN && high <= INT64_MAX;
}

static bool fits_32_bits(const Term *term)
{
    return term->shape.low >= INT32_MIN && term->shape.high <= INT32_MAX;
}

static bool is_constant(const Term *term, Wide value)
{
    return term_is_constant(term) && term->integer == value;
}

Term *term_widen(Job *job, Term *arg)
{
    if (arg->shape.type == VALUE_WIDE)
        return arg;

    Term *wide = arg->form == TERM_CONSTANT ? term_integer(job, arg->integer)
                                            : term_kernel(job, widen, arg->shape, &arg, 1);
    wide->shape = arg->shape;
    wide->shape.type = VALUE_WIDE;
    return wide;
}

static Term *narrowed(Job *job, Term *arg)
{
    if (arg->shape.type == VALUE_INT || !fits_int(arg->shape.low, arg->shape.high))
        return arg;
    return term_kernel(job, narrow, int_shape((int64_t)arg->shape.low, (int64_t)arg->shape.high, false), &arg,
                       1);
}

/* Applies the narrow kernel if the arguments and the result allow, else the wide one. */
static Term *apply(Job *job, Kernel for_int, Kernel for_wide, Term **args, int count, Wide low, Wide high,
                   Wide parameter)
{
    Shape most = any_shape(VALUE_WIDE);
    bool wide = !fits_int(low, high) || parameter > INT64_MAX;
    bool constant = low == high;

    if (low < most.low || high > most.high)
        return NULL;
    for (int i = 0; i < count; i++) {
        wide |= args[i]->shape.type == VALUE_WIDE;
        constant &= term_is_constant(args[i]);
    }
    if (constant)
        return term_integer(job, low);
    for (int i = 0; wide && i < count; i++)
        args[i] = term_widen(job, args[i]);

    Term *term = term_kernel(job, wide ? for_wide : for_int,
                             (Shape){wide ? VALUE_WIDE : VALUE_INT, false, low, high}, args, count);
    term->integer = parameter;
    return narrowed(job, term);
}

Term *term_add(Job *job, Term *left, Term *right)
{
    Wide low, high;

    if (is_constant(right, 0))
        return left;
    if (__builtin_add_overflow(left->shape.low, right->shape.low, &low) ||
        __builtin_add_overflow(left->shape.high, right->shape.high, &high))
        return NULL;
    return apply(job, ISA_PICK(term_kernels)->add, add_wide, (Term *[]){left, right}, 2, low, high, 0);
}

Term *term_subtract(Job *job, Term *left, Term *right)
{
    Wide low, high;

    if (is_constant(right, 0))
        return left;
    if (__builtin_sub_overflow(left->shape.low, right->shape.high, &low) ||
        __builtin_sub_overflow(left->shape.high, right->shape.low, &high))
        return NULL;
    return apply(job, ISA_PICK(term_kernels)->subtract, subtract_wide, (Term *[]){left, right}, 2, low, high,
                 0);
}

Term *term_multiply(Job *job, Term *left, Term *right)
{
    const TermKernels *kernels = ISA_PICK(term_kernels);
    Term *args[] = {left, right};
    Wide low = 0, high = 0;

    if (is_constant(right, 1))
        return left;
    for (int corner = 0; corner < 4; corner++) {
        Wide product;

        if (__builtin_mul_overflow(corner & 1 ? left->shape.low : left->shape.high,
                                   corner & 2 ? right->shape.low : right->shape.high, &product))
            return NULL;
        low = corner == 0 ? product : LESSER(low, product);
        high = corner == 0 ? product : GREATER(high, product);
    }
    if (!fits_int(low, high) && low != high && left->shape.type == VALUE_INT &&
        right->shape.type == VALUE_INT)
        return term_kernel(job, multiply_to_wide, (Shape){VALUE_WIDE, false, low, high}, args, 2);

    Kernel kernel = fits_32_bits(left) && fits_32_bits(right) ? kernels->multiply_narrow : kernels->multiply;
    return apply(job, kernel, multiply_wide, args, 2, low, high, 0);
}

Term *term_without_offset(const Term *term, Wide *offset)
{
    const TermKernels *kernels = ISA_PICK(term_kernels);

    if ((term->kernel != kernels->add && term->kernel != kernels->subtract) ||
        !term_is_constant(term->args[1]))
        return NULL;
    *offset = term->kernel == kernels->add ? term->args[1]->integer : -term->args[1]->integer;
    return term->args[0];
}

Term *term_absolute(Job *job, Term *arg)
{
    return arg->shape.low >= 0
               ? arg
               : apply(job, absolute, absolute_wide, &arg, 1, 0, shape_magnitude(arg->shape), 0);
}

INT_KERNEL(clamp,
           (int64_t)LESSER(GREATER(integer_arg(call, 0, row), call->term->shape.low), call->term->shape.high))

Term *term_clamp(Job *job, Term *arg, int64_t low, int64_t high)
{
    return term_kernel(job, clamp, int_shape(low, high, false), &arg, 1);
}

BINARY_KERNEL(bit_and, int64_t, ints, ints, a &b)
BINARY_KERNEL(bit_or, int64_t, ints, ints, a | b)
BINARY_KERNEL(bit_xor, int64_t, ints, ints, a ^ b)

static Term *bitwise(Job *job, Kernel kernel, Term *left, Term *right)
{
    Shape a = left->shape, b = right->shape;
    uint64_t most = (uint64_t)GREATER(GREATER(a.high, ~a.low), GREATER(b.high, ~b.low));
    int64_t high = (int64_t)(((uint64_t)1 << bit_width(most)) - 1), low = a.low < 0 || b.low < 0 ? ~high : 0;

    if (kernel == bit_and && (a.low >= 0 || b.low >= 0)) {
        low = 0;
        high = (int64_t)LESSER(a.low >= 0 ? a.high : high, b.low >= 0 ? b.high : high);
    }
    return term_kernel(job, kernel, int_shape(low, high, false), (Term *[]){left, right}, 2);
}

Term *term_bit_and(Job *job, Term *left, Term *right)
{
    return bitwise(job, bit_and, left, right);
}

Term *term_bit_or(Job *job, Term *left, Term *right)
{
    return bitwise(job, bit_or, left, right);
}

Term *term_bit_xor(Job *job, Term *left, Term *right)
{
    return bitwise(job, bit_xor, left, right);
}

/* The argument of a skipped row may be the least integer, which -1 must not divide. */
#define DIVISION_KERNEL(name, type, field, result)                                                           \
    static void name(const KernelCall *call)                                                                 \
    {                                                                                                        \
        for (uint32_t row = 0; row < call->count; row++) {                                                   \
            type a = call->args[0].field[row];                                                               \
            type b = call_skips(call, row) ? 1 : call->args[1].field[row];                                   \
                                                                                                             \
            if (UNLIKELY(b == 0))                                                                            \
                engine_fail(FAILURE_DIVISION_BY_ZERO, "division by zero");                                   \
            call->out->field[row] = (result);                                                                \
        }                                                                                                    \
    }

DIVISION_KERNEL(divide, int64_t, ints, a / b)
DIVISION_KERNEL(divide_wide, Wide, wides, a / b)
DIVISION_KERNEL(modulo, int64_t, ints, b == -1 ? 0 : a % b)
DIVISION_KERNEL(modulo_wide, Wide, wides, a % b)

Term *term_divide(Job *job, Term *left, Term *right)
{
    Term *args[] = {left, right};
    Shape a = left->shape, b = right->shape;

    if (a.low >= 0 && term_is_constant(right) && b.low > 0)
        return term_floor_divide(job, left, b.low);
    if (b.low > 0)
        return apply(job, divide, divide_wide, args, 2, LESSER(a.low / b.low, a.low / b.high),
                     GREATER(a.high / b.low, a.high / b.high), 0);

    /* Bounds that are never one point keep a division by zero from being folded away. */
    Wide most = GREATER(shape_magnitude(a), 1);
    return apply(job, divide, divide_wide, args, 2, -most, most, 0);
}

Term *term_modulo(Job *job, Term *left, Term *right)
{
    Wide most = GREATER(LESSER(shape_magnitude(left->shape), shape_magnitude(right->shape) - 1), 1);

    if (left->shape.low >= 0 && term_is_constant(right) && right->integer > 0)
        return term_floor_modulo(job, left, right->integer);
    return apply(job, modulo, modulo_wide, (Term *[]){left, right}, 2, left->shape.low < 0 ? -most : 0, most,
                 0);
}

static bool is_small_power_of_two(const Term *arg, Wide divisor)
{
    return arg->shape.type == VALUE_INT && divisor <= INT64_MAX && (divisor & (divisor - 1)) == 0;
}

Term *term_floor_divide(Job *job, Term *arg, Wide divisor)
{
    Wide low = FLOOR_DIVIDE(arg->shape.low, divisor), high = FLOOR_DIVIDE(arg->shape.high, divisor);

    if (divisor == 1)
        return arg;
    if (is_small_power_of_two(arg, divisor))
        return apply(job, ISA_PICK(term_kernels)->shift_right, NULL, &arg, 1, low, high,
                     bit_width((uint64_t)divisor) - 1);
    return apply(job, floor_divide, floor_divide_wide, &arg, 1, low, high, divisor);
}

Term *term_floor_modulo(Job *job, Term *arg, Wide divisor)
{
    if (is_small_power_of_two(arg, divisor))
        return apply(job, ISA_PICK(term_kernels)->low_bits, NULL, &arg, 1, 0, divisor - 1, divisor - 1);
    return apply(job, floor_modulo, floor_modulo_wide, &arg, 1, 0, divisor - 1, divisor);
}

Term *term_round_divide(Job *job, Term *arg, Wide divisor)
{
    if (divisor == 1)
        return arg;
    return apply(job, round_divide, round_divide_wide, &arg, 1, ROUND_DIVIDE(arg->shape.low, divisor),
                 ROUND_DIVIDE(arg->shape.high, divisor), divisor);
}

typedef struct Limits {
    Wide low;
    Wide high;
    const char *message;
} Limits;

static void check_limits(const KernelCall *call)
{
    const Limits limits = *(const Limits *)call->term->data;
    ValueType from = call->term->args[0]->shape.type;

    for (uint32_t row = 0; row < call->count; row++) {
        Wide value = vector_wide(&call->args[0], from, row);

        if (UNLIKELY(value < limits.low || value > limits.high) && !call_skips(call, row))
            engine_fail(FAILURE_OUT_OF_RANGE, "%s", limits.message);
        if (call->term->shape.type == VALUE_INT)
            call->out->ints[row] = (int64_t)value;
        else
            call->out->wides[row] = value;
    }
}

Term *term_within(Job *job, Term *arg, Wide low, Wide high, const char *message)
{
    if (arg->shape.low >= low && arg->shape.high <= high)
        return narrowed(job, arg);

    Limits *limits = ARENA_NEW(job->arena, Limits);
    Shape shape = {.low = LESSER(GREATER(low, arg->shape.low), high),
                   .high = GREATER(LESSER(high, arg->shape.high), low)};

    *limits = (Limits){low, high, message};
    shape.type = fits_int(shape.low, shape.high) ? VALUE_INT : VALUE_WIDE;

    Term *term = term_kernel(job, check_limits, shape, &arg, 1);
    term->data = limits;
    return term;
}

bool term_may_overflow(const Term *term)
{
    for (int i = 0; i < term->arg_count; i++)
        if (term_may_overflow(term->args[i]))
            return true;
    return term->kernel == check_limits || term->form == TERM_HOST;
}

typedef struct Pieces {
    const int64_t *starts;
    const int64_t *offsets;
    uint32_t count;
} Pieces;

static int64_t offset_at(const Pieces *pieces, int64_t value)
{
    uint32_t piece = 0;

    for (uint32_t count = pieces->count; count > 1; count -= count / 2)
        piece += pieces->starts[piece + count / 2] <= value ? count / 2 : 0;
    return pieces->offsets[piece];
}

UNARY_KERNEL(piecewise, int64_t, ints, ints, offset_at(term.data, a))

Term *term_add_piecewise(Job *job, Term *arg, const int64_t *starts, const int64_t *offsets, uint32_t count)
{
    Column *value = column_create(job, arg->shape);
    Term *offset = term_kernel(job, piecewise, int_shape(offsets[0], offsets[0], false),
                               (Term *[]){term_column(job, value)}, 1);
    Pieces *pieces = ARENA_NEW(job->arena, Pieces);

    if (count == 1)
        return term_add(job, arg, term_integer(job, offsets[0]));
    *pieces = (Pieces){starts, offsets, count};
    offset->data = pieces;
    for (uint32_t i = 1; i < count; i++) {
        offset->shape.low = LESSER(offset->shape.low, offsets[i]);
        offset->shape.high = GREATER(offset->shape.high, offsets[i]);
    }
    return term_let(job, value, arg, term_add(job, term_column(job, value), offset));
}
