/*
 * parser.isa.c
 *    Indexes a piece of text that fits the cache, then parses it one column at a time.
 *
 * Each column's loop first tries the field as it stands, less any quotes around it.  That is sound because
 * no number or date holds a quote or an escape.  What fails goes to read_field(), which knows all the rules.
 */
#include "engine/runtime/pool.h"
#include "engine/text/parser.h"
#include "engine/text/scan.h"
#include "engine/text/value.h"

#ifdef __AVX2__
#include <immintrin.h>
#endif

#define WINDOW_PER_FIELD ((size_t)1024)
#define MIN_WINDOW ((size_t)16 * 1024)
#define MAX_WINDOW ((size_t)256 * 1024)

typedef struct Parser {
    const TextFormat *format;
    Arena *output;
    FieldIndex index;
    const uint8_t *text; /* of the piece */
    uint32_t first_row;  /* of the piece, in the run */
    uint32_t rows;       /* of the piece; lowered when a field is refused */
    uint32_t *firsts;    /* for each of them, the index of the separator before its first field */
    uint32_t *left;      /* room for a list of them */
} Parser;

/* Parses a number, a time or a UUID, as long as its text is short. */
static ALWAYS_INLINE bool parse_typed(FieldType type, const FieldSpec *spec, Bytes text,
                                      const ColumnValues *values, uint32_t row, Arena *output)
{
    switch (type) {
    case FIELD_OTHER:
        return false;
    case FIELD_DECIMAL:
        return parse_decimal(text, spec, &values->ints[row], &values->scales[row]);
    case FIELD_UUID: {
        uint8_t *uuid = arena_alloc(output, UUID_BYTES);

        values->bytes[row] = (Bytes){uuid, UUID_BYTES};
        return parse_uuid(text, uuid);
    }
    default:
        return spec->kind != STORED_BYTES && parse_word(type, spec, text, &values->ints[row]);
    }
}

static bool parse_text(const Parser *parser, const FieldSpec *spec, Bytes text, Bytes *value)
{
    *value = text;
    if (spec->type == FIELD_TEXT && text.length <= spec->limit)
        return true;

    size_t count = parser->format->count_utf8 ? utf8_count_characters(text) : text.length;

    if (spec->type == FIELD_PADDED_TEXT && count < spec->limit) {
        size_t padding = spec->limit - count;
        uint8_t *padded = arena_alloc(parser->output, text.length + padding);

        memset(mempcpy(padded, text.data, text.length), ' ', padding);
        *value = (Bytes){padded, text.length + padding};
    }
    return count <= spec->limit;
}

static __attribute__((noinline)) bool parse_value(const Parser *parser, const FieldSpec *spec, Bytes text,
                                                  ColumnValues *values, uint32_t row)
{
    Bytes stored;

    if (spec->type == FIELD_TEXT || spec->type == FIELD_PADDED_TEXT)
        return parse_text(parser, spec, text, &values->bytes[row]);
    if (parse_typed(spec->type, spec, text, values, row, parser->output))
        return true;
    if (!parse_stored_form(spec, text, parser->output, &stored))
        return false;
    column_values_set_bytes(values, row, stored, parser->output);
    if (spec->type == FIELD_DECIMAL)
        decimal_set_numeric(values, row, stored);
    return true;
}

/* Whether part of the piece holds a quote or an escape. */
static ALWAYS_INLINE bool has_specials(const Parser *parser, Bytes part)
{
    const uint8_t *bits = (const uint8_t *)parser->index.specials;
    size_t at = (size_t)(part.data - parser->text), left = part.length;

    for (; UNLIKELY(left > 56); at += 56, left -= 56)
        if (text_word(bits + at / 8) >> at % 8 << 8)
            return true;
    return text_word(bits + at / 8) >> at % 8 & (((uint64_t)1 << left) - 1);
}

static ALWAYS_INLINE bool is_null_marker(const TextFormat *format, Bytes text)
{
    if (text.length != format->null_marker.length)
        return false;
    for (size_t at = 0; at < text.length; at++)
        if (text.data[at] != format->null_marker.data[at])
            return false;
    return true;
}

static void leave_to_host(const Parser *parser, ParsedColumn *column, uint32_t row, Bytes text)
{
    if (!column->pending)
        column->pending = ARENA_ZEROS(parser->output, uint8_t, column->values.rows);
    column->pending[row] = 1;
    column_values_set_bytes(&column->values, row, text, parser->output);
}

/* False if the record must be refused. */
static __attribute__((noinline)) bool read_field(const Parser *parser, const FieldSpec *spec, Bytes text,
                                                 ParsedColumn *column, uint32_t row)
{
    bool is_null = is_null_marker(parser->format, text);

    if (is_null) {
        is_null = !spec->force_not_null;
    } else if (has_specials(parser, text)) {
        uint8_t *plain = arena_alloc(parser->output, text.length);

        if (!text_unescape(parser->format, text, plain, &text.length))
            return false;
        text.data = plain;
        is_null = spec->force_null && is_null_marker(parser->format, text);
    }
    if (is_null)
        column_values_set_null(&column->values, row, parser->output);
    if (is_null ? spec->host_sees_nulls : !parse_value(parser, spec, text, &column->values, row))
        leave_to_host(parser, column, row, text);
    return !(is_null && spec->not_null);
}

/* Takes text that needs no unescaping and has no more bytes than it may have characters. */
static ALWAYS_INLINE bool take_text(const Parser *parser, const FieldSpec *spec, Bytes text, bool quoted,
                                    uint64_t marker_start, uint64_t marker_mask)
{
    bool may_be_null = (text.length == parser->format->null_marker.length) &
                       ((text_word(text.data) & marker_mask) == marker_start);

    return text.length <= spec->limit && !(may_be_null & (!quoted | spec->force_null)) &&
           !(parser->index.has_specials && has_specials(parser, text));
}

#ifdef __AVX2__

/* Four fields of one to eight bytes.  Returns a bit for each that is longer, or no integer within the limit.
 */
static ALWAYS_INLINE int parse_four_integers(__m256i words, __m256i lengths, __m256i limit, int64_t *values)
{
    const __m256i zero = _mm256_setzero_si256(), sign = _mm256_set1_epi64x('-' ^ '0');
    __m256i digits = _mm256_xor_si256(words, _mm256_set1_epi8('0'));
    __m256i negative = _mm256_cmpeq_epi64(_mm256_and_si256(digits, _mm256_set1_epi64x(0xff)), sign);
    __m256i unused = _mm256_sub_epi64(_mm256_set1_epi64x(8), lengths);

    /* The sign becomes a leading zero. */
    digits = _mm256_sllv_epi64(_mm256_xor_si256(digits, _mm256_and_si256(negative, sign)),
                               _mm256_slli_epi64(unused, 3));

    __m256i pairs = _mm256_maddubs_epi16(digits, _mm256_set1_epi16(1 << 8 | 10));
    __m256i fours = _mm256_madd_epi16(pairs, _mm256_set1_epi32(1 << 16 | 100));
    __m256i magnitude =
        _mm256_add_epi64(_mm256_mul_epu32(fours, _mm256_set1_epi64x(10000)), _mm256_srli_epi64(fours, 32));
    __m256i all_digits = _mm256_cmpeq_epi64(_mm256_subs_epu8(digits, _mm256_set1_epi8(9)), zero);
    __m256i has_digits = _mm256_cmpgt_epi64(_mm256_add_epi64(lengths, negative), zero);
    __m256i too_big = _mm256_or_si256(unused, _mm256_sub_epi64(limit, magnitude));

    _mm256_storeu_si256((__m256i *)values, _mm256_sub_epi64(_mm256_xor_si256(magnitude, negative), negative));
    return 15 ^ _mm256_movemask_pd(
                    (__m256d)_mm256_andnot_si256(too_big, _mm256_and_si256(all_digits, has_digits)));
}

/* Parses what it can of a column, four rows at a time, and lists the other rows in parser->left.
 * It gives up once most rows are being left.  Returns their number. */
static uint32_t parse_short_integers(const Parser *parser, uint32_t field, uint64_t limit, int64_t *values)
{
    const Parser piece = *parser;
    const uint32_t *separators = piece.index.separators + field;
    uint32_t row = 0, left = 0;

    for (; row + 4 <= piece.rows && left <= row / 2 + 4; row += 4) {
        int64_t words[4], bounds[4];

        for (int lane = 0; lane < 4; lane++) {
            const uint32_t *around = separators + piece.firsts[row + lane];

            memcpy(&bounds[lane], around, sizeof bounds[lane]);
            words[lane] = (int64_t)text_word(piece.text + (uint32_t)(around[0] + 1));
        }

        __m256i both = _mm256_setr_epi64x(bounds[0], bounds[1], bounds[2], bounds[3]);
        __m256i spans = _mm256_srli_epi64(_mm256_sub_epi32(both, _mm256_slli_epi64(both, 32)), 32);
        int failed = parse_four_integers(_mm256_setr_epi64x(words[0], words[1], words[2], words[3]),
                                         _mm256_sub_epi64(spans, _mm256_set1_epi64x(1)),
                                         _mm256_set1_epi64x((int64_t)limit), values + row);

        for (; UNLIKELY(failed); failed &= failed - 1)
            piece.left[left++] = row + (uint32_t)__builtin_ctz((unsigned)failed);
    }
    while (row < piece.rows)
        piece.left[left++] = row++;
    return left;
}

#endif

/* The type and `strips_quotes` are constants, so that each pair gets a loop of its own. */
static ALWAYS_INLINE void parse_rows(Parser *parser, const FieldSpec *given_spec, uint32_t field,
                                     ParsedColumn *column, FieldType type, bool strips_quotes)
{
    /* Copies, which the compiler knows that no store changes. */
    const Parser piece = *parser;
    const FieldSpec spec = *given_spec;
    const ColumnValues values = column->values;
    const uint8_t quote = piece.format->quote;
    const uint32_t *separators = piece.index.separators + field;
    uint64_t marker_start = 0, marker_mask = 0;
    uint8_t *padded = NULL;
    uint32_t count = piece.rows;
    bool listed = false;

    if (type == FIELD_TEXT || type == FIELD_PADDED_TEXT)
        for (size_t at = 0; at < LESSER(piece.format->null_marker.length, 8); at++) {
            marker_start |= (uint64_t)piece.format->null_marker.data[at] << 8 * at;
            marker_mask |= (uint64_t)0xff << 8 * at;
        }
    if (type == FIELD_PADDED_TEXT)
        padded = memset(arena_alloc(piece.output, spec.limit * piece.rows), ' ', spec.limit * piece.rows);

#ifdef __AVX2__
    if (type == FIELD_INTEGER) {
        count = parse_short_integers(parser, field, spec.limit, values.ints + piece.first_row);
        listed = true;
    }
#endif

    for (uint32_t done = 0; done < count; done++) {
        uint32_t i = listed ? piece.left[done] : done;
        const uint32_t *around = separators + piece.firsts[i];
        uint32_t start = around[0] + 1, row = piece.first_row + i;
        Bytes raw = {piece.text + start, around[1] - start}, text = raw;
        bool quoted = false, taken;

        if (strips_quotes) {
            /* Quotes come in pairs, so a field that starts with one has two bytes or more. */
            quoted = raw.data[0] == quote;
            quoted &= raw.data[raw.length - quoted] == quote;
            text = (Bytes){raw.data + quoted, raw.length - 2 * (size_t)quoted};
        }
        if (type == FIELD_TEXT) {
            taken = take_text(&piece, &spec, text, quoted, marker_start, marker_mask);
            values.bytes[row] = text;
        } else if (type == FIELD_PADDED_TEXT) {
            taken = take_text(&piece, &spec, text, quoted, marker_start, marker_mask) &&
                    (piece.index.is_ascii || utf8_count_characters(text) == text.length);
            if (taken)
                values.bytes[row] =
                    (Bytes){memcpy(padded + i * spec.limit, text.data, text.length), spec.limit};
        } else {
            taken = parse_typed(type, &spec, text, &values, row, piece.output);
        }
        if (UNLIKELY(!taken) && !read_field(parser, given_spec, raw, column, row)) {
            parser->rows = i;
            return;
        }
    }
}

typedef void (*ColumnLoop)(Parser *parser, const FieldSpec *spec, uint32_t field, ParsedColumn *column);

#define COLUMN_LOOP(name, type)                                                                              \
    static void name(Parser *parser, const FieldSpec *spec, uint32_t field, ParsedColumn *column)            \
    {                                                                                                        \
        if (parser->format->csv && parser->index.has_specials)                                               \
            parse_rows(parser, spec, field, column, type, true);                                             \
        else                                                                                                 \
            parse_rows(parser, spec, field, column, type, false);                                            \
    }

COLUMN_LOOP(read_fields, FIELD_OTHER)
COLUMN_LOOP(parse_integers, FIELD_INTEGER)
COLUMN_LOOP(parse_decimals, FIELD_DECIMAL)
COLUMN_LOOP(parse_float4s, FIELD_FLOAT4)
COLUMN_LOOP(parse_float8s, FIELD_FLOAT8)
COLUMN_LOOP(parse_bools, FIELD_BOOL)
COLUMN_LOOP(parse_dates, FIELD_DATE)
COLUMN_LOOP(parse_times, FIELD_TIME)
COLUMN_LOOP(parse_timestamps, FIELD_TIMESTAMP)
COLUMN_LOOP(parse_zoned_timestamps, FIELD_TIMESTAMPTZ)
COLUMN_LOOP(parse_uuids, FIELD_UUID)
COLUMN_LOOP(parse_texts, FIELD_TEXT)
COLUMN_LOOP(parse_padded_texts, FIELD_PADDED_TEXT)

static ColumnLoop choose_loop(const Parser *parser, const FieldSpec *spec, Arena *scratch)
{
    static const ColumnLoop loops[] = {
        [FIELD_INTEGER] = parse_integers,
        [FIELD_DECIMAL] = parse_decimals,
        [FIELD_FLOAT4] = parse_float4s,
        [FIELD_FLOAT8] = parse_float8s,
        [FIELD_BOOL] = parse_bools,
        [FIELD_DATE] = parse_dates,
        [FIELD_TIME] = parse_times,
        [FIELD_TIMESTAMP] = parse_timestamps,
        [FIELD_TIMESTAMPTZ] = parse_zoned_timestamps,
        [FIELD_UUID] = parse_uuids,
        [FIELD_TEXT] = parse_texts,
        [FIELD_PADDED_TEXT] = parse_padded_texts,
    };
    ColumnValues probe = {.ints = &(int64_t){0}, .scales = &(uint8_t){0}, .bytes = &(Bytes){0}};
    Bytes marker = arena_copy_bytes(scratch, parser->format->null_marker);

    /* With a null marker such as -1, a field that parses may still be null. */
    return !loops[spec->type] || parse_typed(spec->type, spec, marker, &probe, 0, scratch)
               ? read_fields
               : loops[spec->type];
}

static bool is_end_marker(const uint8_t *record)
{
    return memcmp(record, "\\.", 2) == 0 && (record[2] == '\n' || record[2] == '\r');
}

/*
 * Takes the indexed records that have the right number of fields, up to the first that has not, as the rows
 * of the piece.  Returns the length that they and the skipped lines take.
 */
static size_t find_rows(Parser *parser, uint32_t field_count, uint32_t max_rows)
{
    const TextFormat format = *parser->format;
    const FieldIndex index = parser->index;
    const uint32_t *separators = index.separators;
    uint32_t first = 0, rows = 0, valid = UINT32_MAX;

    if (format.check_utf8 && !index.is_ascii && index.records > 0)
        valid = (uint32_t)utf8_valid_length(
            (Bytes){parser->text, separators[index.record_ends[index.records - 1]]});
    for (uint32_t record = 0; record < index.records; first = index.record_ends[record++]) {
        uint32_t last = index.record_ends[record] - format.crlf;
        uint32_t start = separators[first] + 1, end = separators[last];

        if (format.skip_blank_lines && start == end)
            continue;

        bool trails =
            format.trailing_delimiter && last - first > field_count && separators[last - 1] + 1 == end;

        if (last - first - trails != field_count || end > valid || rows == max_rows ||
            (format.csv_end_marker && is_end_marker(parser->text + start)))
            break;
        parser->firsts[rows++] = first;
    }
    parser->rows = rows;
    return (uint32_t)(separators[first] + 1);
}

static void parse_run(const RecordSpec *spec, Bytes text, uint32_t max_rows, Arena *output, Arena *scratch,
                      ParsedRun *run)
{
    const size_t window = LESSER(GREATER(spec->field_count * WINDOW_PER_FIELD, MIN_WINDOW), MAX_WINDOW);
    const size_t entries = window + (size_t)2 * SCAN_BLOCK;
    ColumnLoop *loops = ARENA_ARRAY(scratch, ColumnLoop, spec->field_count);
    Parser parser = {
        .format = &spec->format,
        .output = output,
        .index.window = window,
        .index.separators = ARENA_ARRAY(scratch, uint32_t, entries),
        .index.record_ends = ARENA_ARRAY(scratch, uint32_t, entries),
        .index.specials = ARENA_ARRAY(scratch, uint64_t, text.length / SCAN_BLOCK + 2),
        .firsts = ARENA_ARRAY(scratch, uint32_t, entries),
        .left = ARENA_ARRAY(scratch, uint32_t, entries),
    };

    *run = (ParsedRun){.row_starts = ARENA_ARRAY(output, uint32_t, max_rows),
                       .columns = ARENA_ZEROS(output, ParsedColumn, spec->field_count)};
    for (uint32_t field = 0; field < spec->field_count; field++) {
        run->columns[field].values = column_values_create(spec->fields[field].kind, max_rows, output);
        loops[field] = choose_loop(&parser, &spec->fields[field], scratch);
    }

    /* A refused record ends its piece, and then begins one that is empty. */
    for (size_t length = 1; length > 0 && run->length < text.length; run->length += length) {
        pool_checkpoint();
        parser.text = text.data + run->length;
        parser.first_row = run->rows;
        ISA_NAME(scan_kernels)
            .index(&spec->format, (Bytes){parser.text, text.length - run->length}, &parser.index);
        length = find_rows(&parser, spec->field_count, max_rows - run->rows);

        uint32_t found = parser.rows;

        for (uint32_t field = 0; field < spec->field_count; field++)
            loops[field](&parser, &spec->fields[field], field, &run->columns[field]);
        if (parser.rows < found)
            length = (uint32_t)(parser.index.separators[parser.firsts[parser.rows]] + 1);
        for (uint32_t i = 0; i < parser.rows; i++)
            run->row_starts[run->rows++] =
                (uint32_t)run->length + parser.index.separators[parser.firsts[i]] + 1;
    }
    for (uint32_t field = 0; field < spec->field_count; field++)
        run->columns[field].values.rows = run->rows;
}

const ParseKernels ISA_NAME(parse_kernels) = {.parse = parse_run};
