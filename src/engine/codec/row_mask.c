/*
 * row_mask.c
 *    Sets of an extent's rows.
 */
#include "engine/codec/bits.h"
#include "engine/codec/kernels.h"
#include "engine/codec/segment_reader.h"

void row_mask_fill(RowMask *mask, uint32_t rows, uint64_t blocks)
{
    mask->blocks = blocks & all_blocks(rows);
    FOR_EACH_BIT (block, mask->blocks) {
        uint32_t count = rows_in_block(rows, block);
        uint64_t *words = mask->words[block];

        if (count == BLOCK_ROWS) {
            memset(words, 0xff, BITMAP_BYTES);
            continue;
        }
        memset(words, 0, BITMAP_BYTES);
        for (uint32_t at = 0; at < count; at += 64)
            words[at / 64] = low_bits(UINT64_MAX, count - at);
    }
}

void row_mask_intersect(RowMask *mask, const uint64_t *bits)
{
    FOR_EACH_BIT (block, mask->blocks) {
        uint64_t any = 0;

        for (int i = 0; i < BLOCK_WORDS; i++)
            any |= mask->words[block][i] &= bits[block * BLOCK_WORDS + i];
        if (!any)
            mask->blocks &= ~(1ULL << block);
    }
}

void row_mask_add(RowMask *restrict mask, const RowMask *restrict more)
{
    mask->blocks |= more->blocks;
    FOR_EACH_BIT (block, more->blocks)
        for (int i = 0; i < BLOCK_WORDS; i++)
            mask->words[block][i] |= more->words[block][i];
}

uint32_t row_mask_count(const RowMask *mask)
{
    const MaskKernels *kernels = ISA_PICK(mask_kernels);
    uint32_t count = 0;

    FOR_EACH_BIT (block, mask->blocks)
        count += kernels->count(mask->words[block]);
    return count;
}

uint32_t count_extent_bits(const uint64_t *bits)
{
    const MaskKernels *kernels = ISA_PICK(mask_kernels);
    uint32_t count = 0;

    for (size_t block = 0; block < EXTENT_BLOCKS; block++)
        count += kernels->count(bits + block * BLOCK_WORDS);
    return count;
}

uint32_t row_mask_take(RowMask *mask, uint16_t *rows)
{
    const MaskKernels *kernels = ISA_PICK(mask_kernels);
    uint32_t taken = 0;

    FOR_EACH_BIT (block, mask->blocks) {
        uint32_t count = kernels->count(mask->words[block]);

        if (taken + count > VECTOR_ROWS)
            break;
        kernels->list(mask->words[block], block, count, rows + taken);
        taken += count;
        mask->blocks &= mask->blocks - 1;
    }
    return taken;
}
