/*
 * segment_filter.c
 *    Judges a segment's blocks by a set, and tests the rows of those that their zones do not settle.
 */
#include "engine/codec/bits.h"
#include "engine/codec/prover.h"
#include "engine/codec/stored_set.h"
#include "engine/codec/symbol_table.h"
#include "engine/hash.h"

/* Each probe may cost a page, and adds to the chance of a false hit. */
#define MOST_BLOOM_PROBES 16

/* A search goes through all of a block's codes, at about this share of the cost of decoding and testing them.
 */
#define ROWS_WORTH_SIFTING (BLOCK_ROWS * 2 / 5)

typedef struct Judgement {
    StoredSet stored;
    uint64_t passing;     /* blocks with a row that may pass */
    uint64_t unsettled;   /* those of them with a row that may fail */
    uint64_t to_test;     /* those of them where nulls alone do not decide */
    uint64_t values_pass; /* those where every value does */
} Judgement;

static bool is_one_value(const ByteRange *range)
{
    return !range->unbounded && range->high.length == range->low.length + 1 &&
           range->high.data[range->low.length] == 0 &&
           memcmp(range->low.data, range->high.data, range->low.length) == 0;
}

static bool bloom_rules_out(SegmentReader *reader, const ValueSet *set)
{
    const SegmentSummary *summary = &reader->segment->summary;
    uint64_t hashes[MOST_BLOOM_PROBES];

    if (!(summary->encodings & USES_BLOOM))
        return false;

    bool of_bytes = summary->kind == STORED_BYTES;
    ValueSet part = of_bytes ? value_set_within_bytes(set, summary_zone(summary))
                             : value_set_within(set, segment_range(summary, reader->view));

    if (part.range_count > MOST_BLOOM_PROBES)
        return false;
    for (uint32_t at = 0; at < part.range_count; at++) {
        if (of_bytes ? !is_one_value(&part.byte_ranges[at]) : part.ranges[at].low != part.ranges[at].high)
            return false;
        hashes[at] = of_bytes ? hash_bytes(part.byte_ranges[at].low) : hash_int(part.ranges[at].low);
    }
    for (uint32_t at = 0; at < part.range_count; at++) {
        if (reader_bloom_may_hold(reader, hashes[at]))
            return false;
    }
    return true;
}

typedef struct ByteZoneRoom {
    uint8_t low[BOUND_BYTES + sizeof(uint64_t)];
    uint8_t high[BOUND_BYTES + sizeof(uint64_t)];
} ByteZoneRoom;

static ByteZone byte_zone(const SegmentSummary *summary, const BlockEntry *entry, ByteZoneRoom *room)
{
    size_t prefix = shared_prefix(summary);
    uint8_t low_length = entry->low, high_length = entry->high;

    memcpy(room->low, summary->low_bytes.data, BOUND_BYTES);
    memcpy(room->high, summary->low_bytes.data, BOUND_BYTES);
    store_word(room->low + prefix, __builtin_bswap64(entry->low));
    store_word(room->high + prefix, __builtin_bswap64(entry->high));
    return (ByteZone){{room->low, prefix + LESSER(low_length, KEY_BYTES)},
                      {room->high, prefix + LESSER(high_length, KEY_BYTES)},
                      high_length > KEY_BYTES};
}

static IntRange int_zone(const StoredSet *stored, const BlockEntry *entry)
{
    int64_t ends[] = {entry->low, entry->high};

    if (stored->map)
        ISA_PICK(decode_kernels)->map(stored->map, ends, 2);
    return (IntRange){ends[0], ends[1]};
}

static Judgement judge_blocks(SegmentReader *reader, const ValueSet *set, uint64_t blocks,
                              uint32_t rows_to_test)
{
    const SegmentSummary *summary = &reader->segment->summary;
    const SegmentHead *head = reader_head(reader);
    bool of_bytes = reader_has_byte_blocks(reader);
    Judgement found = {.stored.set = *set};
    ByteZoneRoom room;

    if (bloom_rules_out(reader, set))
        found.stored.set.range_count = 0;
    else if (!of_bytes)
        found.stored = stored_set_of(reader, set, rows_to_test);

    FOR_EACH_BIT (block, blocks) {
        const BlockEntry *entry = &head->blocks[block];
        uint32_t rows = rows_in_block(summary->rows, block);
        Verdict values = of_bytes ? judge_bytes(&found.stored.set, byte_zone(summary, entry, &room))
                                  : judge_ints(&found.stored.set, int_zone(&found.stored, entry), rows);
        Verdict verdict = judge_with_nulls(values, set, entry->nulls, rows);

        found.passing |= (uint64_t)(verdict != VERDICT_NONE) << block;
        found.unsettled |= (uint64_t)(verdict == VERDICT_SOME) << block;
        found.to_test |= (uint64_t)(values == VERDICT_SOME) << block;
        found.values_pass |= (uint64_t)(values == VERDICT_ALL) << block;
    }
    return found;
}

uint64_t segment_prune(SegmentReader *reader, const ValueSet *set, uint64_t blocks)
{
    Verdict verdict = value_set_judge(set, &reader->segment->summary, reader->view);

    blocks &= all_blocks(reader->source.rows);
    if (verdict == VERDICT_NONE || !blocks)
        return 0;
    return verdict == VERDICT_ALL ? blocks : judge_blocks(reader, set, blocks, 0).passing;
}

/* Whether the set is that of = '' or <> ''. */
static bool tests_emptiness(const ValueSet *set)
{
    const ByteRange *range = set->byte_ranges;

    return set->range_count == 1 &&
           (range->low.length == 0 ? is_one_value(range)
                                   : range->unbounded && range->low.length == 1 && range->low.data[0] == 0);
}

/* A value is empty just when its stored form is. */
static void filter_by_emptiness(const SegmentReader *reader, bool keeps_empty, uint32_t block,
                                uint64_t *words)
{
    const BlockEntry *entry = &reader->source.head->blocks[block];
    const uint8_t *packed = reader->source.segment + entry->offset;
    uint32_t rows = rows_in_block(reader->source.rows, block);
    int64_t lengths[BLOCK_ROWS + KERNEL_SLACK];
    uint8_t flags[BLOCK_ROWS];
    uint64_t filled[BLOCK_WORDS + 2] = {0};

    ISA_PICK(decode_kernels)
        ->unpack(packed, entry->width, rows, ((const BytesFrame *)packed)[-1].shortest, lengths);
    for (uint32_t row = 0; row < rows; row++)
        flags[row] = (uint32_t)lengths[row] != 0;
    flags_to_bits(flags, rows, filled);
    for (int word = 0; word < BLOCK_WORDS; word++)
        words[word] &= keeps_empty ? ~filled[word] : filled[word];
}

/* The first eight bytes, padded with zeros.  Where two of these differ, they sort as their values do. */
static ALWAYS_INLINE uint64_t first_word(Bytes value)
{
    uint64_t word = __builtin_bswap64(load_word(value.data));

    return LIKELY(value.length >= 8) ? word : word & ~(UINT64_MAX >> 8 * value.length);
}

static uint64_t first_word_of_bound(Bytes bound)
{
    uint8_t padded[8] = {0};

    memcpy(padded, bound.data, LESSER(bound.length, sizeof padded));
    return __builtin_bswap64(load_word(padded));
}

static void flag_range(ByteRange range, const Bytes *values, uint32_t count, uint8_t *flags)
{
    uint64_t low = first_word_of_bound(range.low);
    uint64_t high = range.unbounded ? UINT64_MAX : first_word_of_bound(range.high);

    for (uint32_t at = 0; at < count; at++) {
        uint64_t word = first_word(values[at]);

        flags[at] = word - low < high - low;
        if (UNLIKELY(word == low || word == high))
            flags[at] = (range.low.length == 0 || bytes_compare(values[at], range.low) >= 0) &&
                        (range.unbounded || bytes_compare(values[at], range.high) < 0);
    }
}

/*
 * Tests a whole block of values that lie evenly, by their first words.  False, with nothing changed,
 * for any other block, or if a value begins as a bound does.
 */
static __attribute__((noinline)) bool filter_in_place(const SegmentReader *reader, const ByteRange *range,
                                                      uint32_t block, uint64_t *words)
{
    const BlockEntry *entry = &reader->source.head->blocks[block];
    const uint8_t *value = reader->source.segment + entry->offset;
    const size_t length = ((const BytesFrame *)value)[-1].shortest;
    const uint64_t low = first_word_of_bound(range->low);
    const uint64_t span = (range->unbounded ? UINT64_MAX : first_word_of_bound(range->high)) - low;
    uint64_t hits[BLOCK_WORDS];

    if (!values_lie_evenly(entry) || length < sizeof low ||
        rows_in_block(reader->source.rows, block) < BLOCK_ROWS)
        return false;
    for (int word = 0; word < BLOCK_WORDS; word++, value += 64 * length) {
        uint64_t bits = 0;

#pragma GCC unroll 8
        for (size_t row = 64; row-- > 0;) {
            uint64_t above = __builtin_bswap64(load_word(value + row * length)) - low;

            if (UNLIKELY(above == 0 || above == span))
                return false;
            bits += bits + (above < span);
        }
        hits[word] = bits;
    }
    for (int word = 0; word < BLOCK_WORDS; word++)
        words[word] &= hits[word];
    return true;
}

static void flag_by_bloom(const ValueSet *set, const Bytes *values, uint32_t count, uint8_t *flags)
{
    const uint64_t *words = set->bloom;
    int shift = set->bloom_shift;

    for (uint32_t at = 0; at < count; at++)
        flags[at] = bloom_may_hold(words, shift, hash_bytes(values[at]));
}

static void filter_bytes(SegmentReader *reader, const ValueSet *set, uint32_t block, uint64_t *words)
{
    const MaskKernels *masks = ISA_PICK(mask_kernels);
    uint32_t count = masks->count(words);
    uint16_t rows[BLOCK_ROWS + KERNEL_SLACK];
    Bytes values[BLOCK_ROWS];
    uint8_t flags[BLOCK_ROWS];
    uint64_t hits[BLOCK_WORDS + 2] = {0};
    ByteZoneRoom room;
    ValueSet part = value_set_within_bytes(
        set, byte_zone(&reader->segment->summary, &reader->source.head->blocks[block], &room));

    if (count == 0)
        return;
    if (tests_emptiness(&part) && reader->source.head->blocks[block].encoding != BLOCK_LZ4_VALUES) {
        filter_by_emptiness(reader, part.byte_ranges->low.length == 0, block, words);
        return;
    }
    if (part.range_count == 1 && !part.bloom && count > BLOCK_ROWS / 4 &&
        filter_in_place(reader, part.byte_ranges, block, words))
        return;
    masks->list(words, block, count, rows);
    reader_gather_bytes(reader, rows, count, &reader->tested, values);
    if (part.bloom) {
        flag_by_bloom(&part, values, count, flags);
    } else if (part.range_count == 1 && is_one_value(part.byte_ranges)) {
        for (uint32_t at = 0; at < count; at++)
            flags[at] = bytes_equal(values[at], part.byte_ranges->low);
    } else if (part.range_count == 1) {
        flag_range(*part.byte_ranges, values, count, flags);
    } else {
        for (uint32_t at = 0; at < count; at++)
            flags[at] = value_set_holds_bytes(&part, values[at]);
    }
    flags_to_bits(flags, count, hits);
    masks->keep(words, hits);
    if (reader->tested)
        arena_reset(reader->tested);
}

static void filter_values(SegmentReader *reader, const StoredSet *stored, uint32_t block, uint64_t *words)
{
    const ValueSet *set = &stored->set;
    ValueSet part;

    if (reader_has_byte_blocks(reader)) {
        filter_bytes(reader, set, block, words);
        return;
    }
    if (set->range_count > 1) {
        part = value_set_within(set, int_zone(stored, &reader->source.head->blocks[block]));
        set = &part;
    }
    ISA_PICK(filter_kernels)->filter_block(&reader->source, block, set, stored->map, words);
}

static void filter_block(SegmentReader *reader, const Judgement *judgement, uint32_t block, uint64_t *words)
{
    const BlockEntry *entry = &reader->source.head->blocks[block];

    if (entry->nulls == 0) {
        filter_values(reader, &judgement->stored, block, words);
        return;
    }

    const uint64_t *nulls = null_bitmap(reader->source.segment, entry);
    uint64_t if_nulls_pass = judgement->stored.set.nulls_pass ? UINT64_MAX : 0, passing_nulls[BLOCK_WORDS];

    for (int word = 0; word < BLOCK_WORDS; word++) {
        passing_nulls[word] = words[word] & nulls[word] & if_nulls_pass;
        words[word] &= ~nulls[word];
    }
    if (judgement->to_test >> block & 1)
        filter_values(reader, &judgement->stored, block, words);
    else if (!(judgement->values_pass >> block & 1))
        memset(words, 0, BITMAP_BYTES);
    for (int word = 0; word < BLOCK_WORDS; word++)
        words[word] |= passing_nulls[word];
}

static bool is_empty(const uint64_t *words)
{
    uint64_t any = 0;

    for (int word = 0; word < BLOCK_WORDS; word++)
        any |= words[word];
    return any == 0;
}

void segment_filter(SegmentReader *reader, const ValueSet *set, RowMask *mask)
{
    Verdict verdict = value_set_judge(set, &reader->segment->summary, reader->view);

    if (verdict == VERDICT_NONE)
        mask->blocks = 0;
    if (verdict == VERDICT_ALL || !mask->blocks)
        return;

    /* A single range is translated the same way however many rows there are. */
    bool is_simple = set->range_count <= 1 && !set->bitmap && !set->bloom;
    Judgement judgement = judge_blocks(reader, set, mask->blocks, is_simple ? 0 : row_mask_count(mask));

    mask->blocks = judgement.passing;
    segment_load(reader, judgement.unsettled);
    FOR_EACH_BIT (block, judgement.unsettled) {
        filter_block(reader, &judgement, block, mask->words[block]);
        mask->blocks &= ~((uint64_t)is_empty(mask->words[block]) << block);
    }
}

static void sift_block(SegmentReader *reader, const SymbolSearch *search, uint32_t block, uint32_t count,
                       uint64_t *words)
{
    const MaskKernels *masks = ISA_PICK(mask_kernels);
    uint16_t rows[BLOCK_ROWS + KERNEL_SLACK];
    Bytes codes[BLOCK_ROWS];
    uint8_t flags[BLOCK_ROWS];
    uint64_t hits[BLOCK_WORDS + 2] = {0};

    masks->list(words, block, count, rows);
    reader_locate_bytes(reader, rows, count, NULL, codes);
    symbols_search(search, codes, count, flags);
    flags_to_bits(flags, count, hits);
    masks->keep(words, hits);
}

void segment_sift(SegmentReader *reader, Bytes needle, RowMask *mask, RowMask *lacking)
{
    const MaskKernels *masks = ISA_PICK(mask_kernels);
    SymbolSearch search;
    int64_t gain = BLOCK_ROWS;

    if (!(reader->segment->summary.encodings & USES_SYMBOLS) ||
        row_mask_count(mask) < ROWS_WORTH_SIFTING * (uint32_t)__builtin_popcountll(mask->blocks))
        return;
    segment_load(reader, mask->blocks);
    symbols_begin_search((const SymbolTable *)reader_table(reader), needle, &search);
    FOR_EACH_BIT (block, mask->blocks) {
        const BlockEntry *entry = &reader->source.head->blocks[block];
        uint64_t *words = mask->words[block], before[BLOCK_WORDS];
        uint32_t count = masks->count(words);

        if (entry->encoding != BLOCK_SYMBOLS || count < ROWS_WORTH_SIFTING || gain <= 0)
            continue;
        memcpy(before, words, sizeof before);
        sift_block(reader, &search, block, count, words);
        gain += (int64_t)count - masks->count(words) - ROWS_WORTH_SIFTING;
        for (int word = 0; lacking && word < BLOCK_WORDS; word++) {
            if (entry->nulls > 0)
                words[word] |= before[word] & null_bitmap(reader->source.segment, entry)[word];
            lacking->words[block][word] = before[word] & ~words[word];
        }
        if (lacking && !is_empty(lacking->words[block]))
            lacking->blocks |= 1ULL << block;
        mask->blocks &= ~((uint64_t)is_empty(words) << block);
    }
}
