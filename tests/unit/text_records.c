/*
 * text_records.c
 *    Cutting, parsing and trimming against a model that reads a byte at a time, on seeded random text in
 *    random formats, at every buffer size and instruction set.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "engine/text/parser.h"
#include "engine/text/scan.h"
#include "engine/text/trimmer.h"

#define MAX_FIELDS 5
#define MAX_TEXT (1 << 20)

static unsigned seed = 1;

static int below(int limit)
{
    return rand_r(&seed) % limit;
}

typedef struct Record {
    size_t end;
    uint64_t lines;
    bool is_blank;
    bool is_refused;
    int field_count;
    Bytes raw[MAX_FIELDS + 1];
} Record;

/* False if no record ends in the text. */
static bool model_record(const TextFormat *format, Bytes text, size_t start, Record *record)
{
    const uint8_t *data = text.data;
    size_t field = start;
    bool quoted = false;

    *record = (Record){0};
    for (size_t at = start; at < text.length; at++) {
        bool escapes =
            data[at] == format->escape && (!format->csv || (quoted && format->escape != format->quote));
        bool ends = false;

        at += escapes;
        if (at == text.length)
            break;
        record->is_refused |= data[at] == 0 || (escapes && !format->csv && data[at] == '.');
        record->lines += format->csv && data[at] == (format->crlf ? '\r' : '\n');
        quoted ^= format->csv && !escapes && data[at] == format->quote;
        if (escapes || quoted)
            continue;
        if (data[at] == '\n' || data[at] == '\r') {
            bool is_pair = data[at] == '\r' && at + 1 < text.length && data[at + 1] == '\n';

            ends = is_pair || data[at] == '\n';
            record->is_refused |= !ends || is_pair != format->crlf;
            record->lines += ends && (!format->csv || (is_pair && !format->crlf));
            record->end = at + 1 + is_pair;
        }
        if (ends || data[at] == format->delimiter) {
            record->raw[LESSER(record->field_count, MAX_FIELDS)] = (Bytes){data + field, at - field};
            record->field_count++;
            field = at + 1;
        }
        if (ends) {
            record->is_blank = format->skip_blank_lines && record->end - start == 1U + format->crlf;
            return true;
        }
    }
    return false;
}

static RecordSpec random_spec(void)
{
    static FieldSpec fields[MAX_FIELDS];
    static const char *const markers[] = {"", "N", "a long null marker", "\\N"};
    bool csv = below(3) > 0;
    uint8_t quote = csv ? "\"'"[below(2)] : '\\';
    const char *marker = markers[below(4)];

    for (int i = 0; i < MAX_FIELDS; i++)
        fields[i] = (FieldSpec){.type = below(4) ? FIELD_TEXT : FIELD_OTHER,
                                .kind = STORED_BYTES,
                                .limit = UINT64_MAX,
                                .force_null = csv && below(4) == 0,
                                .force_not_null = csv && below(4) == 0};
    return (RecordSpec){.format = {.csv = csv,
                                   .delimiter = ",|\t"[below(3)],
                                   .quote = quote,
                                   .escape = below(2) ? quote : '\\',
                                   .null_marker = {(const uint8_t *)marker, strlen(marker)},
                                   .crlf = below(3) == 0,
                                   .trailing_delimiter = below(2),
                                   .skip_blank_lines = below(2),
                                   .check_utf8 = true,
                                   .count_utf8 = true},
                        .field_count = 1 + below(MAX_FIELDS),
                        .fields = fields};
}

static uint8_t *write_field(const TextFormat *format, uint8_t *at)
{
    const uint8_t awkward[] = {format->delimiter, format->quote, format->escape, format->escape, '\n', '\r'};
    bool quoted = format->csv && below(2);
    int length = below(2000) == 0 ? below(40000) : below(10) == 0 ? below(150) : below(6);

    if (quoted)
        *at++ = format->quote;
    if (below(8) == 0) {
        at = mempcpy(at, format->null_marker.data, format->null_marker.length);
        length = 0;
    }
    for (int plainness = 1 + below(40); length > 0; length--) {
        uint8_t byte = awkward[below(sizeof awkward)];

        if (below(plainness) > 0 || (format->csv && !quoted)) {
            at = below(20) ? mempcpy(at, &"aN"[below(2)], 1) : mempcpy(at, "\xe2\x82\xac", 3);
            continue;
        }
        if (!format->csv || byte == format->quote || byte == format->escape)
            *at++ = format->escape;
        *at++ = byte;
    }
    if (quoted)
        *at++ = format->quote;
    return at;
}

/* Well-formed records, with `flaws` bytes then overwritten.  What follows the text is awkward too. */
static Bytes random_text(const RecordSpec *spec, int records, int flaws)
{
    static uint8_t text[MAX_TEXT];
    const TextFormat *format = &spec->format;
    const uint8_t awkward[] = {format->delimiter, format->quote, format->escape, '\n', '\r', 0, 0xff, '.'};
    uint8_t *at = text;

    for (; records > 0 && at < text + MAX_TEXT / 4; records--) {
        uint32_t fields = format->skip_blank_lines && below(6) == 0 ? 0 : spec->field_count;

        for (uint32_t field = 0; field < fields; field++) {
            at = write_field(format, at);
            if (field + 1 < fields || (format->trailing_delimiter && below(4)))
                *at++ = format->delimiter;
        }
        at = format->crlf ? mempcpy(at, "\r\n", 2) : mempcpy(at, "\n", 1);
    }
    for (; flaws > 0; flaws--)
        text[below((int)(at - text))] = awkward[below(sizeof awkward)];
    for (int i = 0; i < SCAN_BLOCK; i++)
        at[i] = awkward[below(sizeof awkward)];
    return (Bytes){text, (size_t)(at - text)};
}

static void cuts_fall_between_records_at_every_buffer_size(void **state)
{
    for (size_t step = 1; step <= 400; step++) {
        RecordSpec spec = random_spec();
        /* After a wrong line ending, where parsing stops anyway, blank lines need not be told from rows. */
        Bytes text = random_text(&spec, 1 + below(300),
                                 spec.format.crlf && spec.format.skip_blank_lines ? 0 : below(2) * below(50));
        const Cut limits = {.max_rows = 1 + below(200), .min_length = 1 + below(20000)};
        Cut want = limits;
        Record record;
        bool is_found = false;

        while (!is_found && model_record(&spec.format, text, want.length, &record)) {
            want.length = record.end;
            want.rows += !record.is_blank;
            want.lines += record.lines;
            is_found = want.rows == want.max_rows || want.length >= want.min_length;
        }
        for (Isa isa = ISA_PORTABLE; isa <= ISA_AVX512 && isa_select(isa) == isa; isa++) {
            Cut cut = limits;
            bool found = false;

            for (size_t length = 0; !found && length < text.length;) {
                length = LESSER(length + step, text.length);
                found = ISA_PICK(scan_kernels)
                            ->cut(&spec.format, (Bytes){text.data, length}, length == text.length, &cut);
            }
            assert_int_equal(found, is_found);
            assert_int_equal(cut.rows, want.rows);
            if (found) {
                assert_int_equal(cut.length, want.length);
                assert_int_equal(cut.lines, want.lines);
            }
        }
    }
}

static void assert_field(const RecordSpec *spec, const ParsedRun *run, uint32_t field, uint32_t row,
                         Bytes raw)
{
    static uint8_t plain[MAX_TEXT];
    const ParsedColumn *column = &run->columns[field];
    const FieldSpec *rules = &spec->fields[field];
    Bytes marker = spec->format.null_marker, value = {plain, 0};

    assert_true(text_unescape(&spec->format, raw, plain, &value.length));

    bool is_null =
        bytes_equal(raw, marker) ? !rules->force_not_null : rules->force_null && bytes_equal(value, marker);

    assert_int_equal(column->values.nulls && column->values.nulls[row], is_null);
    assert_int_equal(column->pending && column->pending[row], !is_null && rules->type == FIELD_OTHER);
    assert_true(is_null || bytes_equal(column->values.bytes[row], value));
}

static bool is_row(const RecordSpec *spec, Bytes line, const Record *record)
{
    int count = (int)spec->field_count;
    bool trails =
        spec->format.trailing_delimiter && record->field_count == count + 1 && record->raw[count].length == 0;

    return !record->is_refused && record->field_count - trails == count &&
           utf8_valid_length(line) == line.length;
}

/* Returns the number of rows. */
static uint32_t assert_parsed_as_model(const RecordSpec *spec, Bytes text, Arena *arena)
{
    ParsedRun run;
    Record record;
    size_t at = 0;
    uint32_t rows = 0;

    ISA_PICK(parse_kernels)->parse(spec, text, 4096, arena, arena, &run);
    for (; model_record(&spec->format, text, at, &record); at = record.end) {
        if (record.is_blank && !record.is_refused)
            continue;
        if (!is_row(spec, (Bytes){text.data + at, record.end - at}, &record))
            break;
        assert_true(rows < run.rows);
        assert_int_equal(run.row_starts[rows], at);
        for (uint32_t field = 0; field < spec->field_count; field++)
            assert_field(spec, &run, field, rows, record.raw[field]);
        rows++;
    }
    assert_int_equal(run.rows, rows);
    assert_int_equal(run.length, at);
    arena_reset(arena);
    return rows;
}

static void parsing_stops_exactly_at_the_first_flaw(void **state)
{
    Arena *arena = arena_create(SIZE_MAX);
    uint64_t rows = 0;

    for (int round = 0; round < 600; round++) {
        RecordSpec spec = random_spec();
        Bytes text = random_text(&spec, 1 + below(round % 10 ? 40 : 3000), below(3));

        for (Isa isa = ISA_PORTABLE; isa <= ISA_AVX512 && isa_select(isa) == isa; isa++)
            rows += assert_parsed_as_model(&spec, text, arena);
    }
    assert_true(rows > 30000);
    arena_destroy(arena);
}

static void a_record_of_countless_fields_is_refused(void **state)
{
    Arena *arena = arena_create(SIZE_MAX);
    RecordSpec spec = random_spec();
    uint8_t *text = memset(arena_alloc(arena, MAX_TEXT), spec.format.delimiter, MAX_TEXT);

    text[MAX_TEXT - 1] = '\n';
    assert_int_equal(assert_parsed_as_model(&spec, (Bytes){text, MAX_TEXT}, arena), 0);
    arena_destroy(arena);
}

static void trimming_keeps_all_else_at_every_buffer_size(void **state)
{
    static uint8_t want[MAX_TEXT], got[MAX_TEXT];

    for (size_t step = 1; step <= 200; step++) {
        RecordSpec spec = random_spec();
        Bytes text = random_text(&spec, 1 + below(100), 0), input = {text.data, 0};
        Trimmer trimmer = {.format = &spec.format, .field_count = spec.field_count};
        size_t want_length = 0, got_length = 0, ending = 1 + spec.format.crlf;
        uint64_t blank_lines = 0;
        Record record;

        for (size_t at = 0; model_record(&spec.format, text, at, &record); at = record.end) {
            size_t kept = record.end - at - ending - (record.field_count > (int)spec.field_count);

            blank_lines += record.is_blank;
            if (!record.is_blank) {
                memcpy(mempcpy(want + want_length, text.data + at, kept), text.data + record.end - ending,
                       ending);
                want_length += kept + ending;
            }
        }
        for (size_t left = text.length; left > 0; left = (size_t)(text.data + text.length - input.data)) {
            input.length = LESSER(input.length + step, left);
            got_length +=
                trimmer_copy(&trimmer, &input, input.length == left, got + got_length, 2 + below(100));
        }
        assert_true(bytes_equal((Bytes){got, got_length}, (Bytes){want, want_length}));
        assert_int_equal(trimmer.skipped_lines, blank_lines);
    }
}

static void escapes_mean_what_the_manual_says(void **state)
{
    static const struct {
        TextFormat format;
        char field[32];
        const char *value;
    } cases[] = {
#define TEXT {.quote = '\\', .escape = '\\', .count_utf8 = true}
        {TEXT, "\\b\\f\\n\\r\\t\\v\\\\\\q", "\b\f\n\r\t\v\\q"},
        {TEXT, "\\1011\\78\\x41B\\x9z\\xz\\501", "A1\0078AB\tzxzA"},
        {TEXT, "\\303\\xa9", "\xc3\xa9"},
        {TEXT, "\\303", NULL},
        {TEXT, "a\\0", NULL},
        {TEXT, "a\\.", NULL},
        {{.csv = true, .quote = '"', .escape = '"'}, "a\"b\"\"c\"d\"\"", "ab\"cd"},
        {{.csv = true, .quote = '"', .escape = '\\'}, "\\\"\\\"\\\\\\n\"", "\\\"\\\\n"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint8_t value[64] = {0};
        Bytes field = {(const uint8_t *)cases[i].field, strlen(cases[i].field)};
        size_t length;

        assert_int_equal(text_unescape(&cases[i].format, field, value, &length), cases[i].value != NULL);
        if (cases[i].value)
            assert_string_equal((char *)value, cases[i].value);
    }
}

/* There are 1,112,064 characters; each has one spelling, and the last byte has 64 values in any. */
static void utf8_has_exactly_the_characters_of_unicode(void **state)
{
    uint32_t characters = 128;

    for (uint32_t lead = 0x80; lead <= 0xff; lead++)
        for (uint32_t second = 0; second <= 0xff; second++)
            for (size_t length = 2, spellings = 1; length <= 4; length++, spellings *= 64) {
                uint8_t text[16] = {lead, second, 0x80, 0xbf};

                if (utf8_valid_length((Bytes){text, length}) == length) {
                    characters += spellings;
                    assert_int_equal(utf8_count_characters((Bytes){text, length}), 1);
                    assert_int_equal(utf8_valid_length((Bytes){text, length - 1}), 0);
                }
            }
    assert_int_equal(characters, 1112064);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cuts_fall_between_records_at_every_buffer_size),
        cmocka_unit_test(parsing_stops_exactly_at_the_first_flaw),
        cmocka_unit_test(a_record_of_countless_fields_is_refused),
        cmocka_unit_test(trimming_keeps_all_else_at_every_buffer_size),
        cmocka_unit_test(escapes_mean_what_the_manual_says),
        cmocka_unit_test(utf8_has_exactly_the_characters_of_unicode),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
