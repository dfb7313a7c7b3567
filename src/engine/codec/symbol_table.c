/*
 * symbol_table.c
 *    Learns a symbol table, and encodes and decodes with it.
 *
 * Each round of training encodes the sample with the table so far, and keeps the symbols, and the joined
 * pairs of neighbours, that cover the most bytes.  No two symbols of three bytes or more share a slot, so
 * finding the longest match takes two loads and no loop.
 */
#include "engine/codec/bits.h"
#include "engine/codec/key_sort.h"
#include "engine/codec/symbol_table.h"

#define SAMPLE_BYTES 16384
#define SAMPLE_PIECE 256
#define ROUNDS 5
#define SLOT_BITS 12

/* In training, an escaped byte counts as a symbol too: 256 + the byte. */
#define TOKENS 512

/* A code and, above it, how many bytes it covers. */
typedef uint16_t Match;
#define MATCH(code, length) ((Match)((code) | (length) << 8))

typedef struct Slot {
    uint64_t symbol;
    uint8_t unused_bits;
    Match match; /* 0 in an empty slot */
} Slot;

struct SymbolEncoder {
    SymbolTable table;
    Slot slots[1 << SLOT_BITS];
    Match by_byte[1 << 8];
    Match by_pair[1 << 16]; /* the best match of one or two bytes */
};

typedef struct Symbol {
    uint64_t bytes;
    uint32_t length;
} Symbol;

typedef struct Trainer {
    Bytes *sample;
    uint32_t pieces;
    size_t sample_bytes;
    uint32_t singles[TOKENS];
    uint16_t *pairs; /* [first * TOKENS + second] */
    uint32_t *seen_pairs;
    uint32_t seen_count;
    Symbol *candidates;
    SortItem *ranking;
    SortItem *spare;
} Trainer;

static ALWAYS_INLINE size_t slot_of(uint64_t word)
{
    return (uint32_t)word * (0x9e3779b1U << 8) >> (32 - SLOT_BITS); /* of the first three bytes */
}

/* Past `left` bytes, the word holds anything. */
static ALWAYS_INLINE Match longest_match(const SymbolEncoder *encoder, uint64_t word, size_t left)
{
    const Slot *slot = &encoder->slots[slot_of(word)];
    Match shorter = left > 1 ? encoder->by_pair[word & 0xffff] : encoder->by_byte[word & 0xff];
    bool fits = ((word ^ slot->symbol) << slot->unused_bits == 0) & ((size_t)(slot->match >> 8) - 1 < left);

    return shorter ^ ((shorter ^ slot->match) & -(int)fits);
}

/* The last bytes of a value, up to eight, without reading outside it. */
static ALWAYS_INLINE uint64_t tail_word(Bytes value, size_t left)
{
    uint64_t word = 0;

    if (value.length >= SYMBOL_BYTES)
        return load_word(value.data + value.length - SYMBOL_BYTES) >> (SYMBOL_BYTES - left) * 8;
    for (size_t at = 1; at <= left; at++)
        word = word << 8 | value.data[value.length - at];
    return word;
}

static ALWAYS_INLINE uint8_t *put_match(uint8_t *codes, Match match, uint64_t word)
{
    codes[0] = (uint8_t)match;
    codes[1] = (uint8_t)word;
    return codes + 1 + ((uint8_t)match == SYMBOL_ESCAPE);
}

size_t symbols_encode(const SymbolEncoder *encoder, Bytes value, uint8_t *codes)
{
    uint8_t *next = codes;
    size_t at = 0;

    while (at + SYMBOL_BYTES <= value.length) {
        uint64_t word = load_word(value.data + at);
        Match match = longest_match(encoder, word, SYMBOL_BYTES);

        next = put_match(next, match, word);
        at += match >> 8;
    }
    for (uint64_t word = at < value.length ? tail_word(value, value.length - at) : 0; at < value.length;) {
        Match match = longest_match(encoder, word, value.length - at);

        next = put_match(next, match, word);
        at += match >> 8;
        word >>= (match >> 8) * 8;
    }
    return next - codes;
}

size_t symbols_decode(const SymbolTable *table, Bytes codes, uint8_t *value)
{
    uint8_t *next = value;

    for (size_t at = 0; at < codes.length; at++) {
        uint8_t code = codes.data[at];

        if (UNLIKELY(code == SYMBOL_ESCAPE)) {
            *next++ = codes.data[++at];
        } else {
            store_word(next, table->symbols[code]);
            next += table->lengths[code];
        }
    }
    return next - value;
}

static bool add_symbol(SymbolEncoder *encoder, Symbol symbol, uint32_t code)
{
    if (symbol.length > 2) {
        Slot *slot = &encoder->slots[slot_of(symbol.bytes)];

        if (slot->match)
            return false;
        *slot = (Slot){symbol.bytes, 64 - symbol.length * 8, MATCH(code, symbol.length)};
    } else if (symbol.length == 1) {
        encoder->by_byte[symbol.bytes] = MATCH(code, 1);
    }
    encoder->table.symbols[code] = symbol.bytes;
    encoder->table.lengths[code] = symbol.length;
    return true;
}

/* Makes the table from the best of the ranked candidates. */
static void build_table(SymbolEncoder *encoder, const Trainer *trainer, uint32_t candidates)
{
    uint32_t count = 0;

    memset(&encoder->table, 0, sizeof encoder->table);
    memset(encoder->slots, 0, sizeof encoder->slots);
    for (size_t byte = 0; byte < COUNT_OF(encoder->by_byte); byte++)
        encoder->by_byte[byte] = MATCH(SYMBOL_ESCAPE, 1);
    while (candidates > 0 && count < SYMBOL_ESCAPE)
        count += add_symbol(encoder, trainer->candidates[trainer->ranking[--candidates].index], count);

    for (size_t pair = 0; pair < COUNT_OF(encoder->by_pair); pair += COUNT_OF(encoder->by_byte))
        memcpy(encoder->by_pair + pair, encoder->by_byte, sizeof encoder->by_byte);
    for (uint32_t code = 0; code < count; code++) {
        if (encoder->table.lengths[code] == 2)
            encoder->by_pair[encoder->table.symbols[code]] = MATCH(code, 2);
    }
}

static void count_tokens(const SymbolEncoder *encoder, Trainer *trainer, Bytes piece)
{
    uint8_t codes[2 * SAMPLE_PIECE];
    size_t length = symbols_encode(encoder, piece, codes);

    for (size_t at = 0, previous = TOKENS; at < length; at++) {
        size_t token = codes[at] == SYMBOL_ESCAPE ? 256U + codes[++at] : codes[at];

        trainer->singles[token]++;
        if (previous < TOKENS) {
            trainer->seen_pairs[trainer->seen_count] = previous * TOKENS + token;
            trainer->seen_count += trainer->pairs[previous * TOKENS + token]++ == 0;
        }
        previous = token;
    }
}

static Symbol symbol_of(const SymbolTable *table, uint32_t token)
{
    return token >= 256 ? (Symbol){token - 256, 1} : (Symbol){table->symbols[token], table->lengths[token]};
}

static uint32_t nominate(Trainer *trainer, uint32_t index, Symbol symbol, uint32_t uses)
{
    /* A single byte that is left out costs two, wherever no longer symbol happens to cover it. */
    uint32_t gain = uses * (symbol.length == 1 ? 4 : symbol.length);

    trainer->candidates[index] = symbol;
    trainer->ranking[index] = (SortItem){gain, index};
    return index + 1;
}

static void train_round(SymbolEncoder *encoder, Trainer *trainer, int round)
{
    bool last = round == ROUNDS - 1;
    uint32_t count = 0;

    /* Early rounds only need to find short, common symbols, so part of the sample will do. */
    for (uint32_t piece = 0; piece < trainer->pieces; piece += round < 2 ? 3 : 1)
        count_tokens(encoder, trainer, trainer->sample[piece]);
    for (uint32_t token = 0; token < TOKENS; token++) {
        if (trainer->singles[token] > 0)
            count = nominate(trainer, count, symbol_of(&encoder->table, token), trainer->singles[token]);
        trainer->singles[token] = 0;
    }
    for (; trainer->seen_count > 0; trainer->seen_count--) {
        uint32_t pair = trainer->seen_pairs[trainer->seen_count - 1];
        Symbol first = symbol_of(&encoder->table, pair / TOKENS);
        Symbol second = symbol_of(&encoder->table, pair % TOKENS);

        if (!last && trainer->pairs[pair] > 1 && first.length < SYMBOL_BYTES) {
            Symbol joined = {first.bytes | second.bytes << first.length * 8,
                             LESSER(first.length + second.length, SYMBOL_BYTES)};

            count = nominate(trainer, count, joined, trainer->pairs[pair]);
        }
        trainer->pairs[pair] = 0;
    }
    key_sort(trainer->ranking, trainer->spare, count);
    build_table(encoder, trainer, count);
}

static void take_sample(Trainer *trainer, const Bytes *values, uint32_t count)
{
    uint64_t random = 1;

    for (uint32_t tries = 0; tries < SAMPLE_BYTES && trainer->sample_bytes < SAMPLE_BYTES; tries++) {
        random = random * 6364136223846793005U + 1442695040888963407U;

        Bytes piece = values[(random >> 32) * count >> 32];

        if (piece.length > SAMPLE_PIECE)
            piece = (Bytes){piece.data + (random >> 8) % (piece.length - SAMPLE_PIECE + 1), SAMPLE_PIECE};
        trainer->sample[trainer->pieces] = piece;
        trainer->pieces += piece.length > 0;
        trainer->sample_bytes += piece.length;
    }
}

SymbolEncoder *symbol_encoder_train(Arena *arena, const Bytes *values, uint32_t count, double *ratio)
{
    const size_t most = SAMPLE_BYTES + SAMPLE_PIECE + TOKENS;
    SymbolEncoder *encoder = ARENA_ARRAY(arena, SymbolEncoder, 1);
    Trainer trainer = {
        .sample = ARENA_ARRAY(arena, Bytes, SAMPLE_BYTES),
        .pairs = ARENA_ZEROS(arena, uint16_t, TOKENS * TOKENS),
        .seen_pairs = ARENA_ARRAY(arena, uint32_t, most),
        .candidates = ARENA_ARRAY(arena, Symbol, most),
        .ranking = ARENA_ARRAY(arena, SortItem, most),
        .spare = ARENA_ARRAY(arena, SortItem, most),
    };
    uint8_t codes[2 * SAMPLE_PIECE];
    size_t encoded = 0;

    take_sample(&trainer, values, count);
    build_table(encoder, &trainer, 0);
    for (int round = 0; round < ROUNDS; round++)
        train_round(encoder, &trainer, round);
    for (uint32_t piece = 0; piece < trainer.pieces; piece++)
        encoded += symbols_encode(encoder, trainer.sample[piece], codes);
    *ratio = (double)(encoded + 1) / (double)(trainer.sample_bytes + 1);
    return encoder;
}

const SymbolTable *symbol_encoder_table(const SymbolEncoder *encoder)
{
    return &encoder->table;
}
