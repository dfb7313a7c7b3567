/*
 * symbol_table.c
 *    Learns a symbol table, and encodes with it.
 *
 * Each round of training encodes the sample with the table so far, and keeps the symbols, and the joined
 * pairs of neighbours, that cover the most bytes.  No two symbols of three bytes or more share a slot, so
 * finding the longest match takes two loads and no loop.
 */
#include "engine/codec/bits.h"
#include "engine/codec/key_sort.h"
#include "engine/codec/segment.h"
#include "engine/codec/symbol_table.h"

#define SAMPLE_BYTES 16384
#define SAMPLE_PIECE 256
#define ROUNDS 5
#define SLOT_BITS 11

/* Each match waits for the one before, so this many parts of the text are encoded side by side. */
#define STREAMS 4

/* A code and, above it, how many bytes it covers. */
typedef uint16_t Match;
#define MATCH(code, length) ((Match)((code) | (length) << 8))

typedef struct Slot {
    uint64_t symbol;
    uint8_t unused_bits;
    Match match;
} Slot;

#define NO_MATCH MATCH(0, SYMBOL_BYTES + 1)
#define PAIRS (1 << 16)

struct SymbolEncoder {
    SymbolTable table;
    Slot slots[1 << SLOT_BITS];
    Match short_matches[PAIRS + 256]; /* the best for each pair of bytes, then for each byte alone */
};

typedef struct Symbol {
    uint64_t bytes;
    uint32_t length;
} Symbol;

typedef struct Trainer {
    Bytes *sample;
    uint32_t pieces;
    size_t sample_bytes;
    uint8_t *work;
    int64_t *lengths;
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
static ALWAYS_INLINE uint32_t longest_match(const SymbolEncoder *encoder, uint64_t word, uint32_t left)
{
    const Slot *slot = &encoder->slots[slot_of(word)];
    uint32_t shorter = encoder->short_matches[left > 1 ? word & 0xffff : PAIRS + (word & 0xff)];
    uint64_t wrong = (word ^ slot->symbol) << slot->unused_bits | (left - (slot->match >> 8)) >> 31;

    return shorter ^ ((shorter ^ slot->match) & -(uint32_t)(wrong == 0));
}

/* Values back to back.  Each array has an element for each of their bytes. */
typedef struct Text {
    uint8_t *bytes;
    uint8_t *left;    /* in the value, up to SYMBOL_BYTES */
    uint32_t *places; /* in `codes`, where a match begins */
    uint8_t *codes;
} Text;

typedef struct Stream {
    size_t at;
    size_t place;
} Stream;

static Text lay_out(const Bytes *values, uint32_t count, size_t total, uint8_t *work)
{
    uint8_t *bytes = work + (total + 1) * sizeof(uint32_t), *left = bytes + total + SYMBOL_BYTES;

    /* Backwards, so that each value overwrites what a shorter one after it spilled. */
    memset(left, SYMBOL_BYTES, total);
    for (size_t end = total; count-- > 0;) {
        store_word(left + end - SYMBOL_BYTES, 0x0102030405060708U);
        end -= values[count].length;
        memcpy(bytes + end, values[count].data, values[count].length);
    }
    return (Text){bytes, left, (uint32_t *)work, left + total};
}

static ALWAYS_INLINE void encode_one(const SymbolEncoder *encoder, Text text, Stream *stream)
{
    uint64_t word = load_word(text.bytes + stream->at);
    uint32_t match = longest_match(encoder, word, text.left[stream->at]);
    uint16_t code_and_byte = (match & 0xff) | word << 8;

    text.places[stream->at] = stream->place;
    memcpy(text.codes + stream->place, &code_and_byte, sizeof code_and_byte);
    stream->place += 1 + ((match & 0xff) == SYMBOL_ESCAPE);
    stream->at += match >> 8;
}

static void encode_streams(const SymbolEncoder *encoder, Text text, const size_t *starts, size_t *end_places)
{
    Stream streams[STREAMS];

    for (int index = 0; index < STREAMS; index++)
        streams[index] = (Stream){starts[index], 2 * starts[index]};
    for (;;) {
        size_t steps = SIZE_MAX;

        for (int index = 0; index < STREAMS; index++)
            steps = LESSER(steps, (starts[index + 1] - streams[index].at) / SYMBOL_BYTES);
        if (steps == 0)
            break;
        while (steps-- > 0) {
#pragma GCC unroll 4
            for (int index = 0; index < STREAMS; index++)
                encode_one(encoder, text, &streams[index]);
        }
    }
#pragma GCC unroll 4
    for (int index = 0; index < STREAMS; index++) {
        while (streams[index].at < starts[index + 1])
            encode_one(encoder, text, &streams[index]);
        end_places[index] = streams[index].place;
    }
}

Bytes symbols_encode(const SymbolEncoder *encoder, const Bytes *values, uint32_t count, uint8_t *work,
                     int64_t *lengths)
{
    size_t starts[STREAMS + 1] = {0}, end_places[STREAMS], total = 0, length = 0;

    for (uint32_t stream = 1, row = 0; stream <= STREAMS; starts[stream++] = total) {
        for (; row < count * stream / STREAMS; row++)
            total += values[row].length;
    }

    Text text = lay_out(values, count, total, work);

    encode_streams(encoder, text, starts, end_places);
    for (uint32_t stream = 0, row = 0; stream < STREAMS; stream++) {
        size_t at = starts[stream], first = 2 * at, place = first;

        text.places[starts[stream + 1]] = end_places[stream];
        for (; row < count * (stream + 1) / STREAMS; row++) {
            at += values[row].length;
            lengths[row] = values[row].length > 0 ? (int64_t)(text.places[at] - place) : 0;
            place += lengths[row];
        }
        memmove(text.codes + length, text.codes + first, place - first);
        length += place - first;
    }
    return (Bytes){text.codes, length};
}

static bool add_symbol(SymbolEncoder *encoder, Symbol symbol, uint32_t code)
{
    if (symbol.length > 2) {
        Slot *slot = &encoder->slots[slot_of(symbol.bytes)];

        if (slot->match != NO_MATCH)
            return false;
        *slot = (Slot){symbol.bytes, 64 - symbol.length * 8, MATCH(code, symbol.length)};
    } else if (symbol.length == 1) {
        encoder->short_matches[PAIRS + symbol.bytes] = MATCH(code, 1);
    }
    encoder->table.symbols[code] = symbol.bytes;
    encoder->table.lengths[code] = symbol.length;
    return true;
}

/* Makes the table from the best of the ranked candidates. */
static void build_table(SymbolEncoder *encoder, const Trainer *trainer, uint32_t candidates)
{
    Match *singles = encoder->short_matches + PAIRS;
    uint32_t count = 0;

    memset(&encoder->table, 0, sizeof encoder->table);
    for (size_t slot = 0; slot < COUNT_OF(encoder->slots); slot++)
        encoder->slots[slot] = (Slot){.match = NO_MATCH};
    for (size_t byte = 0; byte < 256; byte++)
        singles[byte] = MATCH(SYMBOL_ESCAPE, 1);
    while (candidates > 0 && count < SYMBOL_ESCAPE)
        count += add_symbol(encoder, trainer->candidates[trainer->ranking[--candidates].index], count);

    for (size_t pair = 0; pair < PAIRS; pair += 256)
        memcpy(encoder->short_matches + pair, singles, 256 * sizeof(Match));
    for (uint32_t code = 0; code < count; code++) {
        if (encoder->table.lengths[code] == 2)
            encoder->short_matches[encoder->table.symbols[code]] = MATCH(code, 2);
    }
}

static void count_tokens(Trainer *trainer, const uint8_t *codes, size_t length)
{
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

    /* Early rounds only need to find short, common symbols, so part of the sample will do. */
    uint32_t pieces = round < 2 ? trainer->pieces / 3 : trainer->pieces, count = 0;
    const uint8_t *codes =
        symbols_encode(encoder, trainer->sample, pieces, trainer->work, trainer->lengths).data;

    for (uint32_t piece = 0; piece < pieces; codes += trainer->lengths[piece++])
        count_tokens(trainer, codes, trainer->lengths[piece]);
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
        .work = arena_alloc(arena, symbols_work_bytes(SAMPLE_BYTES + SAMPLE_PIECE)),
        .lengths = ARENA_ARRAY(arena, int64_t, SAMPLE_BYTES),
        .pairs = ARENA_ZEROS(arena, uint16_t, TOKENS * TOKENS),
        .seen_pairs = ARENA_ARRAY(arena, uint32_t, most),
        .candidates = ARENA_ARRAY(arena, Symbol, most),
        .ranking = ARENA_ARRAY(arena, SortItem, most),
        .spare = ARENA_ARRAY(arena, SortItem, most),
    };

    take_sample(&trainer, values, count);
    build_table(encoder, &trainer, 0);
    for (int round = 0; round < ROUNDS; round++)
        train_round(encoder, &trainer, round);

    size_t encoded =
        symbols_encode(encoder, trainer.sample, trainer.pieces, trainer.work, trainer.lengths).length;

    *ratio = (double)(encoded + 1) / (double)(trainer.sample_bytes + 1);
    return encoder;
}

const SymbolTable *symbol_encoder_table(const SymbolEncoder *encoder)
{
    return &encoder->table;
}
