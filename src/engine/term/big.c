/*
 * big.c
 *    Schoolbook arithmetic in base 10000, directly on the stored form.
 */
#include "engine/codec/decimal.h"
#include "engine/codec/numeric_format.h"
#include "engine/runtime/pool.h"
#include "engine/term/big.h"

#define QUOTIENT_DIGITS 16
#define QUOTIENT_MAX_SCALE 1000
#define GUESS_GROUPS 3
#define WIDE_DIVISOR_GROUPS 8
#define GUESS_BITS 48
#define GROUPS_BETWEEN_CHECKS 256

static Big special(BigKind kind)
{
    return (Big){.kind = kind};
}

static int sign_of(Big value)
{
    return (value.kind > BIG_ZERO) - (value.kind < BIG_ZERO);
}

/* The power of 10000 of the last group. */
static int least_weight(Big value)
{
    return value.weight - value.count + 1;
}

static int group_at(Big value, int weight)
{
    int index = value.weight - weight;

    return index >= 0 && index < value.count ? value.groups[index] : 0;
}

Big big_of_groups(const BigGroup *groups, int count, int weight, int scale, bool negative)
{
    for (; count > 0 && groups[0] == 0; groups++, count--)
        weight--;
    while (count > 0 && groups[count - 1] == 0)
        count--;
    if (count == 0)
        return (Big){.scale = scale, .kind = BIG_ZERO};
    return (Big){groups, count, weight, scale, negative ? BIG_NEGATIVE : BIG_POSITIVE};
}

Big big_read(Bytes numeric)
{
    const BigGroup *words = (const BigGroup *)numeric.data;
    int count = (int)(numeric.length / sizeof(BigGroup)), header = count > 0 ? words[0] : KIND_SPECIAL;

    if ((header & KIND_MASK) == KIND_SHORT)
        return big_of_groups(words + 1, count - 1,
                             (header & SHORT_WEIGHT_MASK) - (header & SHORT_WEIGHT_SIGN),
                             header >> SHORT_SCALE_SHIFT & SHORT_SCALE_MASK, header & SHORT_NEGATIVE);
    if ((header & KIND_MASK) != KIND_SPECIAL && count >= 2)
        return big_of_groups(words + 2, count - 2, (int16_t)words[1], header & LONG_SCALE_MASK,
                             header & KIND_NEGATIVE);
    if (!(header & SPECIAL_INFINITE))
        return special(BIG_NAN);
    return special(header & SPECIAL_NEGATIVE ? BIG_MINUS_INFINITY : BIG_INFINITY);
}

Bytes big_write(Arena *arena, Big value)
{
    BigGroup *words = ARENA_ARRAY(arena, BigGroup, value.count + 2);
    bool negative = value.kind < BIG_ZERO;
    size_t length = 1;

    if (value.weight != (int16_t)value.weight)
        engine_fail(FAILURE_OUT_OF_RANGE, "value overflows numeric format");
    if (!big_is_finite(value)) {
        words[0] =
            KIND_SPECIAL | (value.kind != BIG_NAN ? SPECIAL_INFINITE : 0) | (negative ? SPECIAL_NEGATIVE : 0);
    } else if (value.scale <= SHORT_SCALE_MASK && value.weight <= SHORT_WEIGHT_MASK &&
               value.weight >= -SHORT_WEIGHT_SIGN) {
        words[0] = KIND_SHORT | (negative ? SHORT_NEGATIVE : 0) | value.scale << SHORT_SCALE_SHIFT |
                   (value.weight & (SHORT_WEIGHT_SIGN | SHORT_WEIGHT_MASK));
    } else {
        words[0] = (negative ? KIND_NEGATIVE : 0) | value.scale;
        words[length++] = (uint16_t)value.weight;
    }
    for (int i = 0; i < value.count; i++)
        words[length++] = value.groups[i];
    return (Bytes){(const uint8_t *)words, length * sizeof(BigGroup)};
}

Bytes big_text(Arena *arena, Big value)
{
    static const uint8_t words[48] = "-InfinityNaN";
    int top = GREATER(value.weight, 0), decimal_groups = (value.scale + GROUP_DIGITS - 1) / GROUP_DIGITS;

    if (value.kind == BIG_NAN)
        return (Bytes){words + strlen("-Infinity"), strlen("NaN")};
    if (!big_is_finite(value))
        return (Bytes){words + (value.kind == BIG_INFINITY),
                       strlen("Infinity") + (value.kind != BIG_INFINITY)};

    uint8_t *start = (uint8_t *)arena_alloc(arena, (size_t)(top + 1 + decimal_groups) * GROUP_DIGITS + 2) + 1;
    uint8_t *point = start + (size_t)(top + 1) * GROUP_DIGITS, *next = start;

    for (int weight = top; weight >= -decimal_groups; weight--) {
        if (next == point)
            *next++ = '.';
        next = (uint8_t *)write_group((char *)next, group_at(value, weight));
    }
    while (start + 1 < point && *start == '0')
        start++;
    if (value.kind == BIG_NEGATIVE)
        *--start = '-';
    return (Bytes){start, (size_t)(point - start) + (value.scale > 0 ? 1 + (size_t)value.scale : 0)};
}

/* The kind, then big-endian words.  A negative's are inverted, and end in a byte above any group's first. */
Bytes big_key(Arena *arena, Big value)
{
    uint8_t *key = arena_alloc(arena, (size_t)value.count * sizeof(BigGroup) + 4);
    int flip = value.kind == BIG_NEGATIVE ? 0x7fff : 0;
    int weight = (value.weight - INT16_MIN) ^ (flip ? 0xffff : 0);
    size_t length = 0;

    key[length++] = (uint8_t)value.kind;
    for (int i = -1; i < value.count; i++) {
        int word = i < 0 ? weight : value.groups[i] ^ flip;

        key[length++] = (uint8_t)(word >> 8);
        key[length++] = (uint8_t)word;
    }
    key[length] = 0xff;
    return (Bytes){key, length + (flip != 0)};
}

/* Of two values that are not zero. */
static int compare_magnitudes(Big a, Big b)
{
    if (a.weight != b.weight)
        return a.weight - b.weight;
    for (int i = 0; i < a.count && i < b.count; i++)
        if (a.groups[i] != b.groups[i])
            return a.groups[i] - b.groups[i];
    return a.count - b.count;
}

int big_compare(Big a, Big b)
{
    return a.kind != b.kind ? (int)a.kind - (int)b.kind : compare_magnitudes(a, b) * sign_of(a);
}

Big big_negate(Big value)
{
    if (value.kind != BIG_NAN)
        value.kind = BIG_INFINITY - value.kind;
    return value;
}

Big big_absolute(Big value)
{
    return value.kind < BIG_ZERO ? big_negate(value) : value;
}

Big big_add(Arena *arena, Big a, Big b)
{
    if (!big_is_finite(a) && !big_is_finite(b))
        return a.kind == b.kind ? a : special(BIG_NAN);
    if (!big_is_finite(a) || !big_is_finite(b))
        return big_is_finite(a) ? b : a;
    a.scale = b.scale = GREATER(a.scale, b.scale);
    if (a.kind == BIG_ZERO || b.kind == BIG_ZERO)
        return a.kind == BIG_ZERO ? b : a;

    bool a_is_larger = compare_magnitudes(a, b) >= 0;
    Big larger = a_is_larger ? a : b, smaller = a_is_larger ? b : a;
    int top = larger.weight + 1, count = top - LESSER(least_weight(a), least_weight(b)) + 1;
    int direction = a.kind == b.kind ? 1 : -1, carry = 0;
    BigGroup *groups = ARENA_ARRAY(arena, BigGroup, count);

    for (int i = count - 1; i >= 0; i--) {
        int sum = group_at(larger, top - i) + direction * group_at(smaller, top - i) + carry;

        carry = (sum >= GROUP_BASE) - (sum < 0);
        groups[i] = (uint16_t)(sum - carry * GROUP_BASE);
    }
    return big_of_groups(groups, count, top, a.scale, larger.kind == BIG_NEGATIVE);
}

Big big_subtract(Arena *arena, Big a, Big b)
{
    return big_add(arena, a, big_negate(b));
}

Big big_round(Arena *arena, Big value, int scale, Rounding rounding)
{
    if (!big_is_finite(value))
        return value;

    /* The last digit to keep is worth `unit` in the group of weight `last`. */
    int last = scale > 0 ? -((scale + GROUP_DIGITS - 1) / GROUP_DIGITS) : -scale / GROUP_DIGITS;
    int unit = (int)decimal_power(-scale - last * GROUP_DIGITS);
    int dropped = group_at(value, last) % unit;
    bool negative = value.kind == BIG_NEGATIVE;

    value.scale = GREATER(scale, 0);
    if (value.kind == BIG_ZERO || (dropped == 0 && least_weight(value) >= last))
        return value;

    bool away = rounding == ROUND_HALF_AWAY
                    ? dropped * GROUP_BASE + group_at(value, last - 1) >= unit * (GROUP_BASE / 2)
                    : rounding == (negative ? ROUND_DOWN : ROUND_UP);
    int top = GREATER(value.weight, last) + 1, count = top - last + 1, carry = (away ? unit : 0) - dropped;
    BigGroup *groups = ARENA_ARRAY(arena, BigGroup, count);

    for (int i = count - 1; i >= 0; i--) {
        int sum = group_at(value, top - i) + carry;

        carry = sum >= GROUP_BASE;
        groups[i] = (uint16_t)(sum - carry * GROUP_BASE);
    }
    return big_of_groups(groups, count, top, value.scale, negative);
}

static Big infinity_of_sign(int sign)
{
    return special(sign == 0 ? BIG_NAN : sign > 0 ? BIG_INFINITY : BIG_MINUS_INFINITY);
}

Big big_multiply(Arena *arena, Big a, Big b)
{
    if (a.kind == BIG_NAN || b.kind == BIG_NAN)
        return special(BIG_NAN);
    if (!big_is_finite(a) || !big_is_finite(b))
        return infinity_of_sign(sign_of(a) * sign_of(b));

    int count = a.count + b.count;
    BigGroup *groups = ARENA_ARRAY(arena, BigGroup, count);
    uint64_t carry = 0;

    for (int at = count - 1; at >= 0; at--) {
        if (at % GROUPS_BETWEEN_CHECKS == GROUPS_BETWEEN_CHECKS - 1)
            pool_checkpoint();
        for (int i = GREATER(at - b.count, 0); i < LESSER(at, a.count); i++)
            carry += (uint64_t)a.groups[i] * b.groups[at - 1 - i];
        groups[at] = (uint16_t)(carry % GROUP_BASE);
        carry /= GROUP_BASE;
    }

    Big product = big_of_groups(groups, count, a.weight + b.weight + 1, a.scale + b.scale, a.kind != b.kind);
    return product.scale > BIG_MAX_SCALE ? big_round(arena, product, BIG_MAX_SCALE, ROUND_HALF_AWAY)
                                         : product;
}

static Wide leading_groups(const BigGroup *groups, int count)
{
    Wide value = 0;

    for (int i = 0; i < count; i++)
        value = value * GROUP_BASE + groups[i];
    return value;
}

/* Each group is guessed from the leading bits, and is then at most one too low. */
static void divide_by_wide(BigGroup *groups, int count, Big b)
{
    Wide divisor = leading_groups(b.groups, b.count), rest = leading_groups(groups, b.count);
    int shift = bit_width((uint64_t)(divisor >> GUESS_BITS));
    uint64_t leading = (uint64_t)(divisor >> shift) + (shift > 0);

    for (int i = 0; i < count; i++) {
        rest = rest * GROUP_BASE + groups[i + b.count];

        // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): callers have refused a zero divisor
        uint64_t guess = (uint64_t)(rest >> shift) / leading;
        for (rest -= divisor * guess; rest >= divisor; rest -= divisor)
            guess++;
        groups[i] = (uint16_t)guess;
    }
}

/* Adds a multiple of the divisor to a window that is one group longer.  False if that leaves it negative. */
static bool add_multiple(BigGroup *window, Big divisor, int factor, int *top)
{
    int carry = 0;

    for (int i = divisor.count; i > 0; i--) {
        int sum = window[i] + factor * divisor.groups[i - 1] + carry;

        carry = sum / GROUP_BASE - (sum % GROUP_BASE < 0);
        window[i] = (uint16_t)(sum - carry * GROUP_BASE);
    }
    *top += carry;
    return *top >= 0;
}

/* The quotient of finite values, cut off after this many groups of decimals. */
static Big truncated_quotient(Arena *arena, Big a, Big b, int decimal_groups)
{
    int top = a.weight - b.weight, count = GREATER(top + decimal_groups + 1, 0);
    BigGroup *groups = ARENA_ARRAY(arena, BigGroup, count + b.count);

    /* Each group of the quotient replaces the first of the window that gave it. */
    for (int i = 0; i < count + b.count; i++)
        groups[i] = (uint16_t)group_at(a, a.weight + 1 - i);
    if (b.count <= WIDE_DIVISOR_GROUPS)
        divide_by_wide(groups, count, b);
    for (int i = 0; b.count > WIDE_DIVISOR_GROUPS && i < count; i++) {
        int guess = (int)((uint64_t)leading_groups(groups + i, GUESS_GROUPS + 1) /
                          (uint64_t)leading_groups(b.groups, GUESS_GROUPS)),
            first = groups[i];

        if (i % GROUPS_BETWEEN_CHECKS == GROUPS_BETWEEN_CHECKS - 1)
            pool_checkpoint();
        for (int factor = -guess; !add_multiple(groups + i, b, factor, &first); factor = 1)
            guess--;
        groups[i] = (uint16_t)guess;
    }
    return big_of_groups(groups, count, top, decimal_groups * GROUP_DIGITS, a.kind != b.kind);
}

int quotient_scale(Leading dividend, Leading divisor)
{
    int weight = dividend.weight - divisor.weight - (dividend.group <= divisor.group);
    int scale = GREATER(QUOTIENT_DIGITS - weight * GROUP_DIGITS, GREATER(dividend.scale, divisor.scale));

    return LESSER(scale, QUOTIENT_MAX_SCALE);
}

static Leading leading_of(Big value)
{
    return (Leading){value.weight, group_at(value, value.weight), value.scale};
}

/* Whether the result is NaN. */
static bool check_division(Big a, Big b)
{
    if (a.kind != BIG_NAN && b.kind == BIG_ZERO)
        engine_fail(FAILURE_DIVISION_BY_ZERO, "division by zero");
    return a.kind == BIG_NAN || b.kind == BIG_NAN;
}

Big big_divide(Arena *arena, Big a, Big b)
{
    if (check_division(a, b))
        return special(BIG_NAN);
    if (!big_is_finite(b))
        return special(big_is_finite(a) ? BIG_ZERO : BIG_NAN);
    if (!big_is_finite(a))
        return infinity_of_sign(sign_of(a) * sign_of(b));

    int scale = quotient_scale(leading_of(a), leading_of(b));
    return big_round(arena, truncated_quotient(arena, a, b, scale / GROUP_DIGITS + 1), scale,
                     ROUND_HALF_AWAY);
}

Big big_modulo(Arena *arena, Big a, Big b)
{
    if (check_division(a, b) || !big_is_finite(a))
        return special(BIG_NAN);
    if (!big_is_finite(b))
        return a;
    return big_subtract(arena, a, big_multiply(arena, truncated_quotient(arena, a, b, 0), b));
}

/* Newton's method, from above, falls until it reaches the root cut off after the decimals that it keeps. */
Big big_square_root(Arena *arena, Big value)
{
    static const BigGroup small[] = {1, 2};
    const Big two = {small + 1, 1, .kind = BIG_POSITIVE};
    int decimal_groups = value.scale / GROUP_DIGITS + 1;
    Big root = {small, 1, value.weight / 2 + 1, .kind = BIG_POSITIVE};

    for (;;) {
        Big sum = big_add(arena, root, truncated_quotient(arena, value, root, decimal_groups));
        Big next = truncated_quotient(arena, sum, two, decimal_groups);

        if (big_compare(next, root) >= 0)
            return big_round(arena, root, value.scale, ROUND_HALF_AWAY);
        root = next;
    }
}
