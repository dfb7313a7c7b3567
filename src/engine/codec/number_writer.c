/*
 * number_writer.c
 *    Finds the monotone map that makes a segment's numbers smallest: round floats as integers, a common
 *    step, or a sorted dictionary.
 */
#include "engine/codec/decimal.h"
#include "engine/codec/draft.h"
#include "engine/codec/key_sort.h"
#include "engine/hash.h"

#define FLOAT_SAMPLE 64
#define MOST_EXPONENT 15

/* A step costs a multiplication for each value read, so it must save at least two bits. */
#define LEAST_STEP 4

/* A dictionary costs a lookup for each value read, so it must shrink the segment to this. */
#define DICTIONARY_RATIO 0.7

#define NARROW_SPAN 4096

/* In a short range, marking the values that occur is cheaper than hashing each. */
static void sketch_narrow(Draft *draft, const int64_t *values, IntRange range, uint64_t factor)
{
    uint8_t seen[NARROW_SPAN] = {0};
    uint32_t rows = draft->rows, span = range.high - range.low;

    for (uint32_t first = 0; first < rows && memchr(seen, 0, span + 1); first += BLOCK_ROWS) {
        for (size_t row = first, end = LESSER(first + BLOCK_ROWS, rows); row < end; row++)
            seen[values[row] - range.low] = 1;
    }
    for (uint32_t offset = 0; offset <= span; offset++) {
        if (seen[offset])
            sketch_add(draft->sketch, hash_int((range.low + offset) * factor));
    }
}

/* Fills in the summary and the sketch, and returns the range of the values. */
static IntRange summarize(Draft *draft, const int64_t *values, const BlockSurvey *surveys, Wide fillers)
{
    SegmentSummary *summary = draft->summary;
    IntRange range = {INT64_MAX, INT64_MIN};
    Wide sum = -fillers;

    /* Equal decimals must hash alike at every scale. */
    uint64_t factor =
        summary->kind == STORED_DECIMAL ? (uint64_t)decimal_power(DECIMAL_MAX_SCALE - summary->scale) : 1;

    for (uint32_t block = 0; block < draft->blocks; block++) {
        range.low = LESSER(range.low, surveys[block].low);
        range.high = GREATER(range.high, surveys[block].high);
        sum += surveys[block].sum;
    }
    if (summary->mixed_scales) {
        summary->low = range.low >> DECIMAL_PACK_BITS;
        summary->high = range.high >> DECIMAL_PACK_BITS;
        for (uint32_t row = 0; row < draft->rows; row++) {
            int64_t digits = values[row] >> DECIMAL_PACK_BITS;

            summary->sum += draft_is_null(draft, row) ? 0 : digits;
            sketch_add(draft->sketch, hash_int(digits * factor));
        }
        return range;
    }
    summary->low = range.low;
    summary->high = range.high;
    summary->sum = summary->kind == STORED_FLOAT ? 0 : sum;
    if (draft->rows >= NARROW_SPAN && (uint64_t)range.high - (uint64_t)range.low < NARROW_SPAN)
        sketch_narrow(draft, values, range, factor);
    else
        draft->kernels->sketch(values, draft->rows, factor, draft->sketch);
    return range;
}

/* On failure the block that failed becomes the sample, so each wrong guess is found at once. */
static bool try_float_form(Draft *draft, const int64_t *keys, NumberForm form, int exponent,
                           uint32_t *hardest, int64_t *numbers)
{
    double divisor = (double)decimal_power(exponent);

    for (uint32_t first = *hardest, done = 0; done < draft->rows;) {
        uint32_t count = LESSER(draft->rows - first, done == 0 ? FLOAT_SAMPLE : BLOCK_ROWS);

        if (!draft->kernels->float_numbers(keys + first, count, form, divisor, numbers + first)) {
            *hardest = first;
            return false;
        }
        done += count;
        first = (first + count) % draft->rows;
    }
    draft->head->form = form;
    draft->head->exponent = exponent;
    return true;
}

static const int64_t *shrink_floats(Draft *draft, const int64_t *keys)
{
    int64_t *numbers = ARENA_ARRAY(draft->scratch, int64_t, draft->rows);
    uint32_t hardest = 0;

    /* A float has seven digits: past that, its own bits are smaller. */
    double greatest = GREATER(-float_from_key(draft->summary->low), float_from_key(draft->summary->high));

    for (int exponent = 0; exponent <= MOST_EXPONENT; exponent++) {
        if (try_float_form(draft, keys, FORM_ROUND_DOUBLE, exponent, &hardest, numbers) ||
            (greatest * (double)decimal_power(exponent) < 0x1p24 &&
             try_float_form(draft, keys, FORM_ROUND_SINGLE, exponent, &hardest, numbers)))
            return numbers;
    }
    return try_float_form(draft, keys, FORM_SINGLE, 0, &hardest, numbers) ? numbers : keys;
}

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
    while (b != 0) {
        uint64_t rest = a % b;

        a = b;
        b = rest;
    }
    return a;
}

/* Divides by multiplying.  Where there is a remainder, the result is above `most`. */
typedef struct ExactDivisor {
    uint64_t inverse;
    int shift;
    uint64_t most;
} ExactDivisor;

static ExactDivisor exact_divisor(uint64_t divisor)
{
    int shift = __builtin_ctzll(divisor);
    uint64_t odd = divisor >> shift, inverse = odd;

    for (int round = 0; round < 5; round++) /* Newton's method doubles the bits that are right */
        inverse *= 2 - odd * inverse;
    return (ExactDivisor){inverse, shift, UINT64_MAX / divisor};
}

static uint64_t divide_exactly(uint64_t value, ExactDivisor divisor)
{
    value *= divisor.inverse;
    return value >> divisor.shift | value << (-divisor.shift & 63);
}

/* Returns the numbers themselves if they have no common step.  Otherwise the surveys follow the result. */
static const int64_t *divide_by_step(Draft *draft, const int64_t *numbers, BlockSurvey *surveys)
{
    int64_t low = INT64_MAX;
    uint64_t step = 0;

    for (uint32_t block = 0; block < draft->blocks; block++)
        low = LESSER(low, surveys[block].low);
    for (uint32_t block = 0; block < draft->blocks && step != 1; block++)
        step = common_divisor((uint64_t)surveys[block].high - low, step);
    if (step < LEAST_STEP)
        return numbers;

    ExactDivisor divisor = exact_divisor(step);

    for (size_t row = 0, rows = draft->rows; row < rows; row++) {
        uint64_t offset = (uint64_t)numbers[row] - low;

        if (UNLIKELY(divide_exactly(offset, divisor) > divisor.most)) {
            step = common_divisor(offset, step);
            if (step < LEAST_STEP)
                return numbers;
            divisor = exact_divisor(step);
        }
    }

    int64_t *stored = ARENA_ARRAY(draft->scratch, int64_t, draft->rows);

    for (size_t row = 0, rows = draft->rows; row < rows; row++)
        stored[row] = (int64_t)divide_exactly((uint64_t)numbers[row] - low, divisor);
    for (uint32_t block = 0; block < draft->blocks; block++) {
        surveys[block].low = (int64_t)divide_exactly((uint64_t)surveys[block].low - low, divisor);
        surveys[block].high = (int64_t)divide_exactly((uint64_t)surveys[block].high - low, divisor);
    }
    draft->head->base = low;
    draft->head->step = step;
    return stored;
}

static bool dictionary_pays(const Draft *draft, const BlockSurvey *surveys, double distinct)
{
    int width = bit_width((uint64_t)distinct);
    double size = distinct * sizeof(int64_t);

    for (uint32_t block = 0; block < draft->blocks; block++) {
        size_t packed = packed_bytes(rows_in_block(draft->rows, block), width);
        size_t runs = sizeof(RunFrame) + packed_bytes(surveys[block].runs, width);

        size += surveys[block].runs > 1 ? (double)LESSER(packed, runs) : 0;
        size += draft->head->blocks[block].nulls > 0 ? BITMAP_BYTES : 0;
    }
    return size < DICTIONARY_RATIO * (double)draft_blocks_size(draft);
}

/* False if the values turn out to be far more varied than the sketch said. */
static bool write_dictionary(Draft *draft, const int64_t *values, double distinct)
{
    uint32_t most = (uint32_t)LESSER(distinct * 1.25 + 16, UINT16_MAX), count = 0;
    int bits = GREATER(bit_width(most) + 1, LESSER(bit_width(draft->rows), 14));
    uint16_t *slots = ARENA_ZEROS(draft->scratch, uint16_t, 1U << bits); /* an item's index + 1 */
    SortItem *items = ARENA_ARRAY(draft->scratch, SortItem, 2 * most);
    int64_t *codes = ARENA_ARRAY(draft->scratch, int64_t, draft->rows);
    uint16_t *ranks = ARENA_ARRAY(draft->scratch, uint16_t, most);
    BlockSurvey surveys[EXTENT_BLOCKS];

    for (size_t row = 0, rows = draft->rows; row < rows; row++) {
        uint64_t key = values[row] ^ INT64_MIN, slot = hash_int(key) >> (64 - bits);

        while (slots[slot] && items[slots[slot] - 1].key != key)
            slot = (slot + 1) & ((1U << bits) - 1);
        if (!slots[slot]) {
            if (count == most)
                return false;
            items[count] = (SortItem){key, count};
            slots[slot] = ++count;
        }
        codes[row] = slots[slot] - 1;
    }
    key_sort(items, items + most, count);
    for (uint32_t rank = 0; rank < count; rank++)
        ranks[items[rank].index] = rank;
    for (size_t row = 0, rows = draft->rows; row < rows; row++)
        codes[row] = ranks[codes[row]];

    draft->head->form = draft->summary->mixed_scales ? FORM_MIXED_SCALES : FORM_ITSELF;
    draft->head->base = 0;
    draft->head->step = 1;
    draft->head->table_count = count;
    draft->table_bytes = count * sizeof(int64_t);
    draft->summary->encodings = USES_DICTIONARY;
    int_blocks_survey(draft, codes, surveys);
    int_blocks_plan(draft, codes, surveys);

    int64_t *entries = (int64_t *)draft_allocate(draft);

    for (uint32_t rank = 0; rank < count; rank++)
        entries[rank] = (int64_t)items[rank].key ^ INT64_MIN;
    int_blocks_write(draft, codes);
    return true;
}

/*
 * A Bloom filter rules a segment out only if it lacks most of the values that might be looked for, and zone
 * maps already do where blocks each cover a small part of the range.
 */
static bool wants_bloom(const Draft *draft, double distinct)
{
    const SegmentHead *head = draft->head;
    double span = (double)((uint64_t)head->high - (uint64_t)head->low), covered = 0;

    if (draft->summary->kind != STORED_INT || distinct * 16 < draft->rows || span < distinct * 64)
        return false;
    for (uint32_t block = 0; block < draft->blocks; block++)
        covered += (double)((uint64_t)head->blocks[block].high - (uint64_t)head->blocks[block].low);
    return covered * 2 > draft->blocks * span;
}

void write_numbers(Draft *draft, const int64_t *values)
{
    SegmentSummary *summary = draft->summary;
    BlockSurvey surveys[EXTENT_BLOCKS];
    bool search = draft->rows >= DRAFT_FEW_ROWS;
    Wide fillers = 0;

    if (draft->nulls) {
        int64_t *filled = ARENA_ARRAY(draft->scratch, int64_t, draft->rows);

        fillers = draft_fill_nulls(draft, values, filled);
        values = filled;
    }
    int_blocks_survey(draft, values, surveys);

    IntRange range = summarize(draft, values, surveys, fillers);
    const int64_t *stored = values;

    if (range.low == range.high && !draft->nulls)
        return;
    if (summary->mixed_scales)
        draft->head->form = FORM_MIXED_SCALES;
    if (search && range.low < range.high) {
        if (summary->kind == STORED_FLOAT)
            stored = shrink_floats(draft, values);
        if (stored != values)
            int_blocks_survey(draft, stored, surveys);
        stored = divide_by_step(draft, stored, surveys);
    }
    int_blocks_plan(draft, stored, surveys);

    double distinct = search ? sketch_estimate(draft->sketch) : draft->rows;

    if (search && dictionary_pays(draft, surveys, distinct) && write_dictionary(draft, values, distinct))
        return;

    bool bloom = wants_bloom(draft, distinct) && draft_plan_bloom(draft, distinct);

    if (stored != values)
        summary->encodings |= USES_SCALING;
    draft_allocate(draft);
    int_blocks_write(draft, stored);
    for (uint32_t row = 0; bloom && row < draft->rows; row++)
        draft_add_to_bloom(draft, hash_int(values[row]));
}
