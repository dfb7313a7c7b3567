/*
 * kernels.h
 *    The codec's inner loops, which are compiled for each instruction set.
 */
#pragma once

#include "engine/codec/format.h"
#include "engine/codec/sketch.h"
#include "engine/codec/value_set.h"
#include "engine/runtime/isa.h"

/* Kernels write whole vectors, so their outputs need room for this many more values. */
#define KERNEL_SLACK 64

/* From a segment's stored integers to a view's values. */
typedef struct ValueMap {
    bool is_identity;
    NumberForm form;
    const int64_t *dictionary;
    uint64_t base; /* applied after the dictionary */
    uint64_t step;
    double divisor;      /* round floats */
    uint64_t factor;     /* FORM_MIXED_SCALES: multiplies the digits */
    uint64_t scale_mask; /* FORM_MIXED_SCALES: what the view keeps of the display scale */
} ValueMap;

/* The integers of a segment whose wanted blocks are in memory. */
typedef struct IntBlocks {
    const uint8_t *segment;
    const SegmentHead *head;
    uint32_t rows;
} IntBlocks;

typedef struct DecodeKernels {
    void (*unpack)(const uint8_t *packed, uint32_t width, uint32_t count, int64_t base, int64_t *values);
    /* The stored integers of ascending rows, which are all in one block or among the given blocks. */
    void (*gather_block)(const IntBlocks *source, const uint16_t *rows, uint32_t count, int64_t *values);
    void (*gather)(const IntBlocks *source, uint64_t blocks, const uint16_t *rows, uint32_t count,
                   int64_t *values);
    void (*decode_block)(const IntBlocks *source, uint32_t block, uint32_t count, int64_t *values);
    /* Returns whether any of the rows is null. */
    bool (*gather_nulls)(const IntBlocks *source, const uint16_t *rows, uint32_t count, uint8_t *nulls);
    void (*map)(const ValueMap *map, int64_t *values, uint32_t count);
    uint64_t (*blocks_of)(const uint16_t *rows, uint32_t count);
} DecodeKernels;

typedef struct MaskKernels {
    uint32_t (*count)(const uint64_t *words);
    /* Lists the `count` rows that are set in one block's words. */
    void (*list)(const uint64_t *words, uint32_t block, uint32_t count, uint16_t *rows);
    /* Of the rows set in a block's words, keeps the nth if bit n is set.  Reads BLOCK_WORDS + 2 words. */
    void (*keep)(uint64_t *words, const uint64_t *bits);
} MaskKernels;

typedef struct FilterKernels {
    /* A bit for each value.  It may read the values up to the next multiple of 64. */
    void (*test)(const ValueSet *set, const int64_t *values, uint32_t count, uint64_t *hits);
    /*
     * Clears the rows of a block that fail, taking nulls for their fillers.  The set is in stored integers
     * if the map is NULL, and has only ranges that overlap the block's zone.
     */
    void (*filter_block)(const IntBlocks *source, uint32_t block, const ValueSet *set, const ValueMap *map,
                         uint64_t *words);
} FilterKernels;

typedef struct BlockSurvey {
    int64_t low;
    int64_t high;
    Wide sum;
    uint32_t runs;
} BlockSurvey;

/* Each takes at least one value. */
typedef struct EncodeKernels {
    BlockSurvey (*survey)(const int64_t *values, uint32_t count);
    /* May overwrite the 8 bytes after packed_bytes(). */
    void (*pack)(const int64_t *values, uint32_t count, int64_t base, uint32_t width, uint8_t *packed);
    /* Returns how many runs there are. */
    uint32_t (*find_runs)(const int64_t *values, uint32_t count, RunFrame *frame, int64_t *run_values);
    /* The first delta repeats the second, so that it widens nothing. */
    void (*find_deltas)(const int64_t *values, uint32_t count, int64_t *deltas);
    /* Returns whether float_key_of() gives every key back. */
    bool (*float_numbers)(const int64_t *keys, uint32_t count, NumberForm form, double divisor,
                          int64_t *numbers);
    void (*sketch)(const int64_t *values, uint32_t count, uint64_t factor, Sketch *sketch);
} EncodeKernels;

ISA_DECLARE(DecodeKernels, decode_kernels);
ISA_DECLARE(MaskKernels, mask_kernels);
ISA_DECLARE(FilterKernels, filter_kernels);
ISA_DECLARE(EncodeKernels, encode_kernels);
