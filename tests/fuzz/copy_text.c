/*
 * copy_text.c
 *    COPY's text parser.  The first line chooses the format, with one byte of flags, and then a field's type
 * with each further byte.  Every instruction set must give the same rows, which end where the cutter says.
 */
#include "fuzz.h"

#include "engine/text/parser.h"
#include "engine/text/scan.h"
#include "engine/text/trimmer.h"

#define MOST_FIELDS 16
#define MOST_ROWS 300

static FieldSpec field_for(uint8_t choice, bool csv)
{
    static const ZoneSpan spans[] = {{-4000000000000000, 4000000000000000, 3600000000}};
    static const FieldSpec number = {FIELD_INTEGER, .limit = INT64_MAX, .length = 8},
                           word = {FIELD_TEXT, .limit = 9};
    static const FieldSpec others[] = {
        {FIELD_JSONB, STORED_BYTES, .utf8 = true},
        {FIELD_JSON, STORED_BYTES},
        {FIELD_BYTEA, STORED_BYTES},
        {FIELD_INTERVAL, STORED_BYTES},
        {FIELD_INET, STORED_BYTES},
        {FIELD_ARRAY, STORED_BYTES, .element = &number},
        {FIELD_ARRAY, STORED_BYTES, .element = &word},
        {FIELD_DECIMAL, STORED_DECIMAL, INT64_MAX, 20, .precision = 38},
    };
    static const FieldSpec fields[] = {
        {FIELD_TEXT, STORED_BYTES, UINT64_MAX},
        {FIELD_TEXT, STORED_BYTES, 5},
        {FIELD_PADDED_TEXT, STORED_BYTES, 4},
        {FIELD_OTHER, STORED_BYTES},
        {FIELD_INTEGER, STORED_INT, INT16_MAX},
        {FIELD_INTEGER, STORED_INT, INT64_MAX},
        {FIELD_DECIMAL, STORED_DECIMAL, INT64_MAX, -1},
        {FIELD_DECIMAL, STORED_DECIMAL, 99999999, 2},
        {FIELD_FLOAT4, STORED_FLOAT},
        {FIELD_FLOAT8, STORED_FLOAT},
        {FIELD_BOOL, STORED_INT},
        {FIELD_DATE, STORED_INT},
        {FIELD_TIME, STORED_INT, 0, 3},
        {FIELD_TIMESTAMP, STORED_INT, 0, -1},
        {FIELD_TIMESTAMPTZ, STORED_INT, 0, 0, .spans = spans, .span_count = 1},
        {FIELD_UUID, STORED_BYTES},
    };
    FieldSpec field = choice / 16 == 6 ? others[choice % COUNT_OF(others)] : fields[choice % 16];

    field.date_order = choice / 16 % 3;
    field.not_null = choice / 16 == 2;
    field.force_null = csv && choice / 16 == 3;
    field.force_not_null = csv && choice / 16 == 7;
    return field;
}

static TextFormat format_for(uint8_t flags)
{
    bool csv = flags & 1;

    return (TextFormat){.csv = csv,
                        .delimiter = ',',
                        .quote = csv ? '"' : '\\',
                        .escape = csv && !(flags & 2) ? '"' : '\\',
                        .null_marker = {(const uint8_t *)"\\N", csv ? 0 : 2},
                        .crlf = flags & 4,
                        .trailing_delimiter = flags & 8,
                        .skip_blank_lines = flags & 16,
                        .csv_end_marker = flags & 32,
                        .check_utf8 = !(flags & 128),
                        .count_utf8 = !(flags & 128)};
}

static void require_same_column(const ParsedColumn *a, const ParsedColumn *b, uint32_t rows)
{
    for (uint32_t row = 0; row < rows; row++) {
        bool is_null = a->values.nulls && a->values.nulls[row], is_pending = a->pending && a->pending[row];

        REQUIRE(is_null == (b->values.nulls && b->values.nulls[row]));
        REQUIRE(is_pending == (b->pending && b->pending[row]));
        if (!is_null && (is_pending || a->values.kind == STORED_BYTES ||
                         (a->values.scales && a->values.scales[row] == SCALE_UNFIT)))
            REQUIRE(bytes_equal(a->values.bytes[row], b->values.bytes[row]));
        else if (!is_null)
            REQUIRE(a->values.ints[row] == b->values.ints[row]);
    }
}

static void parse_every_way(const RecordSpec *spec, Bytes text, Arena *arena)
{
    ParsedRun first = {0}, run;

    for (Isa isa = ISA_PORTABLE; isa <= ISA_AVX512 && isa_select(isa) == isa; isa++) {
        ISA_PICK(parse_kernels)->parse(spec, text, MOST_ROWS, arena, arena, &run);
        first = isa == ISA_PORTABLE ? run : first;
        REQUIRE(run.rows == first.rows && run.length == first.length && run.length <= text.length);
        for (uint32_t field = 0; field < spec->field_count; field++)
            require_same_column(&first.columns[field], &run.columns[field], run.rows);

        Cut cut = {.max_rows = UINT32_MAX, .min_length = run.length};

        if (run.length > 0)
            REQUIRE(ISA_PICK(scan_kernels)->cut(&spec->format, text, true, &cut) &&
                    cut.length == run.length && cut.rows == run.rows);
    }
}

static void trim(const RecordSpec *spec, Bytes text)
{
    Trimmer trimmer = {.format = &spec->format, .field_count = spec->field_count};
    uint8_t out[7];
    size_t length = text.length, written = 0;

    while (text.length > 0)
        written += trimmer_copy(&trimmer, &text, true, out, sizeof out);
    REQUIRE(written <= length * (1 + TRIMMER_MARGIN));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const uint8_t *line_end = memchr(data, '\n', size);

    if (!line_end || line_end - data < 2 || line_end - data > MOST_FIELDS + 1)
        return 0;

    FieldSpec fields[MOST_FIELDS];
    RecordSpec spec = {format_for(data[0]), line_end - data - 1, fields};
    size_t length = data + size - line_end - 1;
    uint8_t *padded = calloc(length + SCAN_BLOCK, 1);
    Arena *arena = arena_create(SIZE_MAX);

    REQUIRE(padded && text_format_is_plain(&spec.format));
    memcpy(padded, line_end + 1, length);
    for (uint32_t field = 0; field < spec.field_count; field++)
        fields[field] = field_for(data[1 + field], spec.format.csv);
    parse_every_way(&spec, (Bytes){padded, length}, arena);
    trim(&spec, (Bytes){padded, length});
    arena_destroy(arena);
    free(padded);
    return 0;
}
