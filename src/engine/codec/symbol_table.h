/*
 * symbol_table.h
 *    Compresses short strings one by one, after FSST (Boncz, Neumann and Leis, 2020): each byte of the
 *    output names a symbol of one to eight bytes, or escapes the byte after it.
 */
#pragma once

#include "engine/runtime/arena.h"

#define SYMBOL_BYTES 8
#define SYMBOL_ESCAPE 255

/* Stored as it is. */
typedef struct SymbolTable {
    uint64_t symbols[SYMBOL_ESCAPE + 1];
    uint8_t lengths[SYMBOL_ESCAPE + 1];
} SymbolTable;

typedef struct SymbolEncoder SymbolEncoder;

/* Learns from a sample of the values, and says to what fraction of its size that sample shrank. */
SymbolEncoder *symbol_encoder_train(Arena *arena, const Bytes *values, uint32_t count, double *ratio);
const SymbolTable *symbol_encoder_table(const SymbolEncoder *encoder);

/* `codes` has room for twice the value's length.  Returns how many it wrote. */
size_t symbols_encode(const SymbolEncoder *encoder, Bytes value, uint8_t *codes);

/* `value` has room for SYMBOL_BYTES for each code.  Returns its length. */
size_t symbols_decode(const SymbolTable *table, Bytes codes, uint8_t *value);
