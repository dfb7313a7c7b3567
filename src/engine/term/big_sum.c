/*
 * big_sum.c
 *    The state of a sum of NUMERIC is a value, or a tally: a total for each power of 10000, whose carries
 *    wait until it is read.  A tally's length is odd, as no value's is.
 */
#include "engine/codec/numeric_format.h"
#include "engine/term/kernels.h"
#include "engine/term/numeric.h"

/* A 64-bit total carries into at most so many more groups. */
#define CARRY_GROUPS 5
#define SPARE_GROUPS 2

typedef struct __attribute__((packed)) Tally {
    int32_t weight; /* of the first total */
    int32_t count;
    int32_t scale;
    uint8_t padding;
    int64_t totals[];
} Tally;

static bool is_tally(Bytes state)
{
    return state.length % 2;
}

/* False if the totals, taken with this sign, come to less than zero. */
static bool carry_through(const Tally *tally, int sign, BigGroup *groups)
{
    int64_t carry = 0;

    for (int i = tally->count + CARRY_GROUPS - 1; i >= 0; i--) {
        int64_t sum = carry + (i < CARRY_GROUPS ? 0 : sign * tally->totals[i - CARRY_GROUPS]);

        carry = sum / GROUP_BASE - (sum % GROUP_BASE < 0);
        groups[i] = (uint16_t)(sum - carry * GROUP_BASE);
    }
    return carry == 0;
}

static Big value_of(Bytes state, Arena *arena)
{
    if (!is_tally(state))
        return big_read(state);

    const Tally *tally = (const Tally *)state.data;
    BigGroup *groups = ARENA_ARRAY(arena, BigGroup, tally->count + CARRY_GROUPS);
    bool negative = !carry_through(tally, 1, groups);

    if (negative)
        carry_through(tally, -1, groups);
    return big_of_groups(groups, tally->count + CARRY_GROUPS, tally->weight + CARRY_GROUPS, tally->scale,
                         negative);
}

/* False, with nothing changed, if the tally has no place for the value. */
static bool add_to(Tally *tally, Big value)
{
    int first = tally->weight - value.weight, sign = value.kind == BIG_NEGATIVE ? -1 : 1;

    if (!big_is_finite(value) || (value.count > 0 && (first < 0 || first + value.count > tally->count)))
        return false;
    for (int i = 0; i < value.count; i++)
        tally->totals[first + i] += (int64_t)sign * value.groups[i];
    tally->scale = GREATER(tally->scale, value.scale);
    return true;
}

static Bytes fold_sum(const Fold *self, Bytes state, Bytes next, Arena *scratch)
{
    Big value = value_of(next, scratch);

    if (is_tally(state) && add_to((Tally *)state.data, value))
        return state;

    Big sum = big_add(scratch, value_of(state, scratch), value);
    if (!big_is_finite(sum))
        return big_write(scratch, sum);

    int weight = GREATER(GREATER(sum.weight, value.weight), 0) + SPARE_GROUPS;
    int count = weight + 1 + (sum.scale + GROUP_DIGITS - 1) / GROUP_DIGITS;
    size_t size = sizeof(Tally) + sizeof(int64_t) * (size_t)count;
    Tally *tally = memset(arena_alloc(scratch, size), 0, size);

    *tally = (Tally){weight, count};
    add_to(tally, sum);
    return (Bytes){(const uint8_t *)tally, size};
}

const Fold sum_fold = {fold_sum};

BYTES_KERNEL(total, big_write(call->scratch, value_of(call->args[0].bytes[row], call->scratch)))

Term *term_numeric_total(Job *job, Term *state)
{
    return term_kernel(job, total, any_shape(VALUE_BYTES), &state, 1);
}
