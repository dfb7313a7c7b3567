/*
 * int_writer.c
 *    Chooses bit packing, runs or deltas for each block of stored integers, and writes it.
 *
 * Plain packing is the quickest to read, so the others must save a good part of its size.
 */
#include "engine/codec/draft.h"

#define DELTA_SAMPLE 32

void int_blocks_survey(const Draft *draft, const int64_t *stored, BlockSurvey *surveys)
{
    for (uint32_t block = 0; block < draft->blocks; block++)
        surveys[block] =
            draft->kernels->survey(stored + (size_t)block * BLOCK_ROWS, rows_in_block(draft->rows, block));
}

static int width_of(BlockSurvey survey)
{
    return packing_width((uint64_t)survey.high - (uint64_t)survey.low);
}

static BlockSurvey survey_deltas(const Draft *draft, const int64_t *values, uint32_t count, int64_t *deltas)
{
    draft->kernels->find_deltas(values, count, deltas);
    return draft->kernels->survey(deltas, count);
}

static bool deltas_pay(uint32_t rows, int width, uint32_t other_size)
{
    return (sizeof(DeltaFrame) + packed_bytes(rows, width)) * 3 < (size_t)other_size * 2;
}

static void plan_block(Draft *draft, uint32_t block, const int64_t *values, BlockSurvey survey)
{
    BlockEntry *entry = &draft->head->blocks[block];
    uint32_t rows = rows_in_block(draft->rows, block);
    int64_t deltas[BLOCK_ROWS];

    entry->low = survey.low;
    entry->high = survey.high;
    entry->encoding = BLOCK_PACKED;
    entry->width = width_of(survey);

    uint32_t size = packed_bytes(rows, entry->width), runs_size = packed_bytes(survey.runs, entry->width);

    if ((sizeof(RunFrame) + runs_size) * 4 < (size_t)size * 3) {
        entry->encoding = BLOCK_RUNS;
        size = runs_size;
    }
    draft->block_bytes[block] = size;
    size += frame_bytes(entry->encoding);

    /* Where runs pay, they are several times quicker to read than deltas. */
    if (entry->encoding == BLOCK_RUNS)
        size /= 2;
    if (rows < DRAFT_FEW_ROWS ||
        !deltas_pay(rows, width_of(survey_deltas(draft, values, DELTA_SAMPLE, deltas)), size))
        return;

    int width = width_of(survey_deltas(draft, values, rows, deltas));

    if (deltas_pay(rows, width, size)) {
        entry->encoding = BLOCK_DELTA;
        entry->width = width;
        draft->block_bytes[block] = packed_bytes(rows, width);
    }
}

void int_blocks_plan(Draft *draft, const int64_t *stored, const BlockSurvey *surveys)
{
    draft->head->low = INT64_MAX;
    draft->head->high = INT64_MIN;
    for (uint32_t block = 0; block < draft->blocks; block++) {
        plan_block(draft, block, stored + (size_t)block * BLOCK_ROWS, surveys[block]);
        draft->head->low = LESSER(draft->head->low, surveys[block].low);
        draft->head->high = GREATER(draft->head->high, surveys[block].high);
    }
}

void int_blocks_write(Draft *draft, const int64_t *stored)
{
    int64_t derived[BLOCK_ROWS];

    for (uint32_t block = 0; block < draft->blocks; block++) {
        const BlockEntry *entry = &draft->head->blocks[block];
        const int64_t *values = stored + (size_t)block * BLOCK_ROWS;
        uint32_t count = rows_in_block(draft->rows, block);
        uint8_t *packed = draft_begin_block(draft, block);
        int64_t base = entry->low;

        if (entry->encoding == BLOCK_RUNS) {
            count = draft->kernels->find_runs(values, count, (RunFrame *)packed - 1, derived);
            values = derived;
        } else if (entry->encoding == BLOCK_DELTA) {
            base = survey_deltas(draft, values, count, derived).low;
            ((DeltaFrame *)packed)[-1] = (DeltaFrame){(uint64_t)values[0] - (uint64_t)derived[0], base};
            values = derived;
        }
        draft->kernels->pack(values, count, base, entry->width, packed);
    }
}
