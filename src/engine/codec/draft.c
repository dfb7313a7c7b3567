/*
 * draft.c
 *    What all of a segment's writers share: nulls, the layout and the Bloom filter.
 */
#include "engine/codec/bits.h"
#include "engine/codec/draft.h"
#include "engine/hash.h"

/* The number of words is rounded up to a power of two, so a full segment of unique values gets 8. */
#define BLOOM_BITS_PER_VALUE 6
#define BLOOM_SHARE_OF_BLOCKS 6
#define BLOOM_LEAST_BLOCKS 8

size_t draft_blocks_size(const Draft *draft)
{
    size_t size = 0;

    for (uint32_t block = 0; block < draft->blocks; block++)
        size += lead_bytes(&draft->head->blocks[block], rows_in_block(draft->rows, block)) +
                draft->block_bytes[block];
    return size;
}

static size_t bloom_bytes(int shift)
{
    return shift == 0 ? 0 : sizeof(uint64_t) << (64 - shift);
}

bool draft_plan_bloom(Draft *draft, double distinct)
{
    int shift = 64 - bit_width((uint64_t)(distinct * BLOOM_BITS_PER_VALUE / 64) | 1);

    if (draft->blocks < BLOOM_LEAST_BLOCKS ||
        bloom_bytes(shift) * BLOOM_SHARE_OF_BLOCKS > draft_blocks_size(draft))
        return false;
    draft->head->bloom_shift = shift;
    draft->summary->encodings |= USES_BLOOM;
    return true;
}

void draft_add_to_bloom(Draft *draft, uint64_t hash)
{
    uint64_t *words = (uint64_t *)(draft->data + draft->head->blocks_end);

    words[hash >> draft->head->bloom_shift] |= bloom_bits(hash);
}

uint8_t *draft_allocate(Draft *draft)
{
    static const uint8_t uses[] = {
        [BLOCK_PACKED] = USES_PACKING, [BLOCK_RUNS] = USES_RUNS,       [BLOCK_DELTA] = USES_DELTA,
        [BLOCK_PLAIN] = USES_PACKING,  [BLOCK_SYMBOLS] = USES_SYMBOLS, [BLOCK_LZ4] = USES_LZ4,
        [BLOCK_LZ4_VALUES] = USES_LZ4,
    };
    SegmentHead *head = draft->head;
    uint32_t size = head->table_end = head_bytes(draft->rows) + round_to_word(draft->table_bytes);

    for (uint32_t block = 0; block < draft->blocks; block++) {
        BlockEntry *entry = &head->blocks[block];

        entry->offset = size + lead_bytes(entry, rows_in_block(draft->rows, block));
        size = entry->offset + draft->block_bytes[block];
        head->run_blocks |= (uint64_t)(entry->encoding == BLOCK_RUNS) << block;
        head->delta_blocks |= (uint64_t)(entry->encoding == BLOCK_DELTA) << block;
        if (entry->encoding != BLOCK_PACKED || entry->width > 0)
            draft->summary->encodings |= uses[entry->encoding];
    }
    if (draft->summary->encodings == 0 && head->low != head->high)
        draft->summary->encodings = USES_PACKING;
    head->blocks_end = size;
    draft->summary->bytes = size + bloom_bytes(head->bloom_shift);
    draft->data = arena_alloc(draft->output, draft->summary->bytes + sizeof(uint64_t));
    memset(draft->data + size, 0, bloom_bytes(head->bloom_shift));
    store_word(draft->data + head->table_end - sizeof(uint64_t), 0);
    memcpy(draft->data, head, head_bytes(draft->rows));
    return draft->data + head_bytes(draft->rows);
}

uint8_t *draft_begin_block(Draft *draft, uint32_t block)
{
    const BlockEntry *entry = &draft->head->blocks[block];
    uint32_t rows = rows_in_block(draft->rows, block);

    if (has_null_bitmap(entry, rows)) {
        uint64_t *bitmap = (uint64_t *)null_bitmap(draft->data, entry);

        memset(bitmap, 0, BITMAP_BYTES);
        flags_to_bits(draft->nulls + (size_t)block * BLOCK_ROWS, rows, bitmap);
    }
    return draft->data + entry->offset;
}

Wide draft_fill_nulls(const Draft *draft, const int64_t *values, int64_t *filled)
{
    const uint8_t *nulls = draft->nulls;
    int64_t last = values[(const uint8_t *)memchr(nulls, 0, draft->rows) - nulls];
    Wide sum = 0;

    for (uint32_t block = 0; block < draft->blocks; block++) {
        size_t first = (size_t)block * BLOCK_ROWS, end = first + rows_in_block(draft->rows, block);
        const uint8_t *present = memchr(nulls + first, 0, end - first);

        if (present)
            last = values[present - nulls];
        for (size_t row = first; row < end; row++) {
            int64_t if_null = -(int64_t)nulls[row];

            filled[row] = last = (last & if_null) | (values[row] & ~if_null);
            sum += last & if_null;
        }
    }
    return sum;
}

static void set_bound(ByteBound *bound, Bytes value)
{
    bound->length = LESSER(value.length, BOUND_BYTES);
    bound->truncated = value.length > BOUND_BYTES;
    memcpy(bound->data, value.data, bound->length);
}

bool draft_bound_bytes(Draft *draft, Bytes low, Bytes high)
{
    set_bound(&draft->summary->low_bytes, low);
    set_bound(&draft->summary->high_bytes, high);
    return !draft->nulls && high.length <= BOUND_BYTES && bytes_equal(low, high);
}
