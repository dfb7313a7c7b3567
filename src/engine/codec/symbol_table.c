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
#include "engine/codec/segment.h"
#include "engine/codec/symbol_table.h"

#define SAMPLE_BYTES 16384
#define SAMPLE_PIECE 256
#define ROUNDS 5
#define SLOT_BITS 11

/* Each match waits for the one before, so this many parts of the text are encoded side by side. */
#define STREAMS 4

/* Among tokens, an escaped byte counts as a symbol too: 256 + the byte. */
#define TOKENS 512

/* So many values are decoded as one text, if that has few enough codes. */
#define RUN_VALUES 64
#define RUN_CODES 4096

/* That gains only if values have about so many codes on average, and few others lie between them. */
#define FEWEST_MEAN_CODES 2
#define MOST_MEAN_CODES 32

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
    uint16_t tokens[RUN_CODES + 4], places[RUN_CODES + 4];
    size_t place = 0;

    find_tokens(codes, tokens);
    store_word(tokens + codes.length, SYMBOL_ESCAPE * 0x0001000100010001U);
    for (size_t at = 0; at <= codes.length; at += 4) {
        uint64_t words[4];
        size_t starts[4];

        /* All loads come first: one may have to wait until the places of earlier stores are known. */
#pragma GCC unroll 4
        for (size_t i = 0; i < 4; i++) {
            words[i] = table->symbols[tokens[at + i]];
            starts[i] = place;
            place += table->lengths[tokens[at + i]];
        }
        store_word(places + at, starts[0] | starts[1] << 16 | starts[2] << 32 | starts[3] << 48);
#pragma GCC unroll 4
        for (size_t i = 0; i < 4; i++)
            store_word(text + starts[i], words[i]);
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
