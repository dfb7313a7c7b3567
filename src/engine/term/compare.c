/*
 * compare.c
 *    Comparisons, membership of ranges, and hashes of join keys.
 */
#include "engine/hash.h"
#include "engine/term/kernels.h"

BINARY_KERNEL(less_wide, Wide, wides, ints, a < b)
BINARY_KERNEL(less_or_equal_wide, Wide, wides, ints, a <= b)
BINARY_KERNEL(equal_wide, Wide, wides, ints, a == b)
BINARY_KERNEL(not_equal_wide, Wide, wides, ints, a != b)
BINARY_KERNEL(less_bytes, Bytes, bytes, ints, bytes_compare(a, b) < 0)
BINARY_KERNEL(less_or_equal_bytes, Bytes, bytes, ints, bytes_compare(a, b) <= 0)
BINARY_KERNEL(equal_bytes, Bytes, bytes, ints, bytes_equal(a, b))
BINARY_KERNEL(not_equal_bytes, Bytes, bytes, ints, !bytes_equal(a, b))

Term *term_compare(Job *job, Comparison comparison, Term *left, Term *right)
{
    static const Kernel for_wide[] = {less_wide, less_or_equal_wide, equal_wide, not_equal_wide};
    static const Kernel for_bytes[] = {less_bytes, less_or_equal_bytes, equal_bytes, not_equal_bytes};
    Kernel kernel = ISA_PICK(term_kernels)->compare[comparison];

    if (left->shape.type == VALUE_BYTES) {
        kernel = for_bytes[comparison];
    } else if (left->shape.type == VALUE_WIDE || right->shape.type == VALUE_WIDE) {
        kernel = for_wide[comparison];
        left = term_widen(job, left);
        right = term_widen(job, right);
    }
    return term_kernel(job, kernel, int_shape(0, 1, false), (Term *[]){left, right}, 2);
}

Term *term_not(Job *job, Term *arg)
{
    return term_compare(job, EQUAL, arg, term_integer(job, 0));
}

const Term *term_under_not(const Term *term)
{
    return term->kernel == ISA_PICK(term_kernels)->compare[EQUAL] && term_is_constant(term->args[1]) &&
                   term->args[1]->integer == 0
               ? term->args[0]
               : NULL;
}

static bool in_int_ranges(const ValueSet *set, int64_t value)
{
    const IntRange *range = set->ranges;

    for (uint32_t count = set->range_count; count > 1; count -= count / 2)
        range += range[count / 2].low <= value ? count / 2 : 0;
    return set->range_count > 0 && (value >= range->low) & (value <= range->high);
}

static bool in_byte_ranges(const ValueSet *set, Bytes value)
{
    const ByteRange *range = set->byte_ranges;

    for (uint32_t count = set->range_count; count > 1; count -= count / 2)
        range += bytes_compare(range[count / 2].low, value) <= 0 ? count / 2 : 0;
    return set->range_count > 0 && bytes_compare(value, range->low) >= 0 &&
           (range->unbounded || bytes_compare(value, range->high) < 0);
}

UNARY_KERNEL(in_ranges, int64_t, ints, ints, in_int_ranges(term.data, a))
UNARY_KERNEL(in_ranges_bytes, Bytes, bytes, ints, in_byte_ranges(term.data, a))

Term *term_in_ranges(Job *job, Term *arg, const ValueSet *set)
{
    Term *term = term_kernel(job, in_ranges, int_shape(0, 1, false), &arg, 1);

    term->data = set;
    if (arg->shape.type == VALUE_BYTES) {
        term->kernel = in_ranges_bytes;
    } else if (set->range_count == 1) {
        term->kernel = ISA_PICK(term_kernels)->in_range;
        term->data = set->ranges;
    }
    return term;
}

UNARY_KERNEL(hash_of_int, int64_t, ints, ints, (int64_t)hash_int((uint64_t)a))
UNARY_KERNEL(hash_of_wide, Wide, wides, ints, (int64_t)hash_int((uint64_t)a ^ hash_int((uint64_t)(a >> 64))))
UNARY_KERNEL(hash_of_bytes, Bytes, bytes, ints, (int64_t)hash_bytes(a))
BINARY_KERNEL(combine, int64_t, ints, ints, (int64_t)hash_combine((uint64_t)a, (uint64_t)b))

Term *term_hash(Job *job, Term *const *args, int count)
{
    static const Kernel kernels[] = {hash_of_int, hash_of_wide, hash_of_bytes};
    Term *so_far = NULL;

    for (int i = 0; i < count; i++) {
        Term *hash = term_kernel(job, kernels[args[i]->shape.type], any_shape(VALUE_INT), &args[i], 1);

        so_far = so_far ? term_kernel(job, combine, any_shape(VALUE_INT), (Term *[]){so_far, hash}, 2) : hash;
    }
    return so_far;
}
