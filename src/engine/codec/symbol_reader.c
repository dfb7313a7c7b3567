/*
 * symbol_reader.c
 *    Decodes the codes of a symbol table, or searches them as they are.
 */
#include "engine/codec/bits.h"
#include "engine/codec/segment.h"
#include "engine/codec/symbol_table.h"

/* So many values are decoded as one text, if that has few enough codes. */
#define RUN_VALUES 64
#define RUN_CODES 4096

/* That gains only if values have about so many codes on average, and few others lie between them. */
#define FEWEST_MEAN_CODES 2
#define MOST_MEAN_CODES 32

/* Escapes, which stand for no bytes, follow the last token. */
#define TOKEN_PADDING 16

/* A search's state has a bit for each of these bytes, and then one for each byte of a step. */
#define MOST_NEEDLE_BYTES 24
#define STEP_TOKENS 4

/* Eight codes at a time.  Those from an escape or the end on are made escapes, whose symbol is empty. */
static size_t decode_one(const SymbolTable *table, Bytes codes, uint8_t *value)
{
    const uint64_t ones = 0x0101010101010101U;
    uint8_t *next = value;

    for (size_t at = 0; at < codes.length;) {
        uint64_t word = load_word(codes.data + at);
        uint64_t escapes = (~word - ones) & word & ones << 7;
        size_t plain = LESSER(codes.length - at, sizeof word);

        word |= UINT64_MAX << (8 * plain - 1) << 1;
        escapes &= ~(UINT64_MAX << (8 * plain - 1) << 1);
        if (UNLIKELY(escapes)) {
            plain = (size_t)__builtin_ctzll(escapes) / 8;
            word |= UINT64_MAX << 8 * plain;
        }
#pragma GCC unroll 8
        for (size_t i = 0; i < sizeof word; i++, word >>= 8) {
            store_word(next, table->symbols[(uint8_t)word]);
            next += table->lengths[(uint8_t)word];
        }
        if (UNLIKELY(escapes)) {
            *next++ = codes.data[at + plain + 1];
            at += plain + 2;
        } else {
            at += sizeof word;
        }
    }
    return next - value;
}

static uint8_t *decode_each(const SymbolTable *table, Bytes *values, uint32_t count, uint8_t *next)
{
    uint16_t filled[BLOCK_ROWS];
    uint32_t filled_count = 0;

    for (uint32_t at = 0; at < count; at++) {
        filled[filled_count] = (uint16_t)at;
        filled_count += values[at].length > 0;
    }
    for (uint32_t i = 0; i < filled_count; next += values[filled[i++]].length)
        values[filled[i]] = (Bytes){next, decode_one(table, values[filled[i]], next)};
    return next;
}

typedef struct TokenTable {
    uint64_t symbols[TOKENS];
    uint8_t lengths[TOKENS];
} TokenTable;

static void list_tokens(const SymbolTable *table, TokenTable *tokens)
{
    memcpy(tokens->symbols, table->symbols, sizeof table->symbols);
    memcpy(tokens->lengths, table->lengths, sizeof table->lengths);
    for (size_t byte = 0; byte < 256; byte++) {
        tokens->symbols[256 + byte] = byte;
        tokens->lengths[256 + byte] = 1;
    }
}

/* What follows an escape's byte is escaped, unless that byte was itself. */
static void find_tokens(Bytes codes, uint16_t *restrict tokens)
{
    uint8_t doubled = 0;

    tokens[0] = codes.data[0];
    for (size_t at = 1; at < codes.length; at++) {
        tokens[at] = codes.data[at] | (codes.data[at - 1] == SYMBOL_ESCAPE) << 8;
        doubled |= (codes.data[at - 1] & codes.data[at]) == SYMBOL_ESCAPE;
    }
    for (size_t at = 1; doubled && at < codes.length; at++)
        tokens[at] = codes.data[at] | (tokens[at - 1] == SYMBOL_ESCAPE) << 8;
    for (size_t at = 0; at < TOKEN_PADDING; at++)
        tokens[codes.length + at] = SYMBOL_ESCAPE;
}

/* From the first value's codes to the last one's. */
static Bytes codes_spanned(const Bytes *values, uint32_t count)
{
    return (Bytes){values->data, (size_t)(values[count - 1].data - values->data) + values[count - 1].length};
}

/* No branch depends on a value's length or on an escape. */
static uint8_t *decode_run(const TokenTable *table, Bytes *values, uint32_t count, uint8_t *text)
{
    const Bytes codes = codes_spanned(values, count);
    uint16_t tokens[RUN_CODES + TOKEN_PADDING], places[RUN_CODES + TOKEN_PADDING];
    size_t place = 0;

    find_tokens(codes, tokens);
#pragma GCC unroll 8
    for (size_t at = 0; at < codes.length + TOKEN_PADDING; at++) {
        places[at] = (uint16_t)place;
        place += table->lengths[tokens[at]];
    }

    /* Places are loaded a round ahead: a load may have to wait until those of earlier stores are known. */
    uint64_t next[] = {load_word(places), load_word(places + 4)};

    for (size_t at = 0; at < codes.length; at += 8) {
        uint64_t starts[] = {next[0], next[1]};

        next[0] = load_word(places + at + 8);
        next[1] = load_word(places + at + 12);
        __asm__("" : "+r"(next[0]), "+r"(next[1]) : : "memory");
#pragma GCC unroll 8
        for (size_t i = 0; i < 8; starts[i++ / 4] >>= 16)
            store_word(text + (uint16_t)starts[i / 4], table->symbols[tokens[at + i]]);
    }
    for (uint32_t at = 0; at < count; at++) {
        const uint16_t *first = places + (values[at].data - codes.data);

        values[at] = (Bytes){text + *first, (size_t)(first[values[at].length] - *first)};
    }
    return text + place;
}

void symbols_decode(const SymbolTable *table, Bytes *values, uint32_t count, Arena *arena)
{
    size_t codes = 0, spanned = codes_spanned(values, count).length;
    TokenTable tokens;

    for (uint32_t at = 0; at < count; at++)
        codes += values[at].length;

    if (count < RUN_VALUES || spanned > codes + codes / 4 || codes / count < FEWEST_MEAN_CODES ||
        codes / count > MOST_MEAN_CODES) {
        decode_each(table, values, count, arena_alloc(arena, (codes + 1) * SYMBOL_BYTES));
        return;
    }

    uint8_t *next = arena_alloc(arena, (spanned + 1) * SYMBOL_BYTES);

    list_tokens(table, &tokens);
    for (uint32_t at = 0; at < count; at += RUN_VALUES) {
        uint32_t taken = LESSER(count - at, RUN_VALUES);

        next = codes_spanned(values + at, taken).length <= RUN_CODES
                   ? decode_run(&tokens, values + at, taken, next)
                   : decode_each(table, values + at, taken, next);
    }
}

/*
 * Shift-or, after Baeza-Yates and Gonnet (1992), a symbol at a time.  The nth bit from the top is clear if
 * the text so far ends in the needle's first n bytes, which any bytes may follow.  A token's move has its
 * length in the low bits, where they soon drop out.
 */
void symbols_begin_search(const SymbolTable *table, Bytes needle, SymbolSearch *search)
{
    size_t length = LESSER(needle.length, MOST_NEEDLE_BYTES);
    uint64_t *literals = search->moves + 256;

    for (size_t byte = 0; byte < 256; byte++)
        literals[byte] = ~(UINT64_MAX >> length) | 1;
    for (size_t at = 0; at < length; at++)
        literals[needle.data[at]] &= ~(1ULL << (63 - at));
    for (size_t code = 0; code < 256; code++) {
        uint64_t move = 0;

        for (size_t at = 0; at < table->lengths[code]; at++)
            move = move >> 1 | literals[(uint8_t)(table->symbols[code] >> 8 * at)];
        search->moves[code] = (move & ~0xffULL) | table->lengths[code];
    }
    search->ends = low_bits(UINT64_MAX, STEP_TOKENS * SYMBOL_BYTES)
                   << (65 - length - STEP_TOKENS * SYMBOL_BYTES);
}

/* Flags the values that have any of a step's codes.  Returns the first value that a later step may touch. */
static uint32_t flag_step(const uint8_t *step, const Bytes *values, uint32_t first, uint32_t count,
                          uint8_t *flags)
{
    while (first < count && values[first].data + values[first].length <= step)
        first++;
    for (uint32_t at = first; at < count && values[at].data < step + STEP_TOKENS; at++)
        flags[at] = 1;
    return first;
}

void symbols_search(const SymbolSearch *search, const Bytes *values, uint32_t count, uint8_t *flags)
{
    const uint64_t ends = search->ends;
    uint16_t tokens[RUN_CODES + TOKEN_PADDING];
    uint64_t state = UINT64_MAX;
    uint32_t first = 0;

    memset(flags, 0, count);
    for (Bytes codes = codes_spanned(values, count); codes.length > 0;) {
        size_t taken = LESSER(codes.length, RUN_CODES);

        find_tokens((Bytes){codes.data, taken}, tokens);
        taken -= taken < codes.length && tokens[taken - 1] == SYMBOL_ESCAPE;
        for (size_t at = 0; at < taken; at += STEP_TOKENS) {
            uint64_t misses = 0, bytes = 0;

#pragma GCC unroll 4
            for (size_t i = 0; i < STEP_TOKENS; i++) {
                uint64_t move = search->moves[tokens[at + i]];

                misses = misses >> move % 64 | move;
                bytes += move;
            }
            state = state >> bytes % 64 | misses;
            if (UNLIKELY(~state & ends)) {
                first = flag_step(codes.data + at, values, first, count, flags);
                state |= ends;
            }
        }
        codes = (Bytes){codes.data + taken, codes.length - taken};
    }
}
