/*
 * symbol_table.h
 *    Compresses short strings one by one, after FSST (Boncz, Neumann and Leis, 2020): each byte of the
 *    output names a symbol of one to eight bytes, or escapes the byte after it.
 */
#pragma once

#include "engine/runtime/arena.h"

#define SYMBOL_BYTES 8
#define SYMBOL_ESCAPE 255

/* Among tokens, an escaped byte counts as a symbol too: 256 + the byte. */
#define TOKENS 512

/* Stored as it is. */
typedef struct SymbolTable {
    uint64_t symbols[SYMBOL_ESCAPE + 1];
    uint8_t lengths[SYMBOL_ESCAPE + 1];
} SymbolTable;

typedef struct SymbolEncoder SymbolEncoder;

/* Learns from a sample of the values, and says to what fraction of its size that sample shrank. */
SymbolEncoder *symbol_encoder_train(Arena *arena, const Bytes *values, uint32_t count, double *ratio);
const SymbolTable *symbol_encoder_table(const SymbolEncoder *encoder);

/* The room that symbols_encode() works in, for values of this many bytes in all. */
static inline size_t symbols_work_bytes(size_t bytes)
{
    return 8 * bytes + 64;
}

/* Returns the values' codes, back to back in `work`, and says how many each has. */
Bytes symbols_encode(const SymbolEncoder *encoder, const Bytes *values, uint32_t count, uint8_t *work,
                     int64_t *lengths);

/* Replaces values' codes, which lie in order in one block, with their bytes.  Reads a word past the codes. */
void symbols_decode(const SymbolTable *table, Bytes *values, uint32_t count, Arena *arena);

typedef struct SymbolSearch {
    uint64_t moves[TOKENS];
    uint64_t ends;
} SymbolSearch;

/* The needle must not be empty. */
void symbols_begin_search(const SymbolTable *table, Bytes needle, SymbolSearch *search);

/* Of such codes, flags every value that contains the needle, and a few others. */
void symbols_search(const SymbolSearch *search, const Bytes *values, uint32_t count, uint8_t *flags);
