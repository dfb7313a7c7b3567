/*
 * print.c
 *    Prints values as PostgreSQL's output and send functions do, and frames them as its protocol and COPY do.
 */
#include "engine/codec/decimal.h"
#include "engine/codec/numeric_format.h"
#include "engine/step/print.h"
#include "engine/text/calendar.h"

#define MOST_VALUE_BYTES 32 /* for any kind but bytes */
#define MOST_ROW_BYTES ((size_t)1 << 30)

typedef struct PrintStep {
    Step step;
    const PrintField *fields;
    int count;
    PrintFormat format;
    uint8_t escapes[256]; /* text: what follows the backslash.  CSV: not 0 if the value needs quotes */
} PrintStep;

typedef struct PrintStream {
    Stream stream;
    Arena *text;
    Bytes rows[VECTOR_ROWS];
} PrintStream;

/* Values are printed backward.  Each of these takes the end of the room, and returns the start of the text.
 */
static uint8_t *print_digits(uint8_t *end, uint64_t value, int count)
{
    for (; count > 0; count--, value /= 10)
        *--end = (uint8_t)('0' + value % 10);
    return end;
}

static uint8_t *print_part(uint8_t *end, char before, uint64_t value)
{
    end = print_digits(end, value, 2);
    *--end = (uint8_t)before;
    return end;
}

/* Leaves the digits at the display scale, and returns that. */
static int unpack_number(int64_t *value, ColumnView view)
{
    int scale = view.packed ? (int)(*value & ((1 << DECIMAL_PACK_BITS) - 1)) : view.scale;

    if (view.packed)
        *value = (*value >> DECIMAL_PACK_BITS) / (int64_t)decimal_power(view.scale - scale);
    return scale;
}

static uint8_t *print_number(uint8_t *end, int64_t value, ColumnView view)
{
    int scale = unpack_number(&value, view);
    uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
    for (int i = 0; i < scale; i++, rest /= 10)
        *--end = (uint8_t)('0' + rest % 10);
    if (scale > 0)
        *--end = '.';
    do
        *--end = (uint8_t)('0' + rest % 10);
    while (rest /= 10);
    if (value < 0)
        *--end = '-';
    return end;
}

static uint8_t *print_date(uint8_t *end, int64_t days)
{
    CalendarDate date = calendar_date(days);

    return print_digits(print_part(print_part(end, '-', date.day), '-', date.month), date.year, 4);
}

static uint8_t *print_timestamp(uint8_t *end, int64_t value)
{
    uint64_t since_first = (uint64_t)(value - PRINT_FIRST_DAY * PRINT_DAY_MICROSECONDS);
    uint64_t seconds = since_first % PRINT_DAY_MICROSECONDS / 1000000, fraction = since_first % 1000000;

    if (fraction > 0) {
        int digits = 6;

        for (; fraction % 10 == 0; fraction /= 10)
            digits--;
        end = print_digits(end, fraction, digits);
        *--end = '.';
    }
    end = print_part(print_part(print_part(end, ':', seconds % 60), ':', seconds / 60 % 60), ' ',
                     seconds / 3600);
    return print_date(end, (int64_t)(since_first / PRINT_DAY_MICROSECONDS) + PRINT_FIRST_DAY);
}

static uint8_t *put_big_endian(uint8_t *out, uint64_t value, int bytes)
{
    while (bytes-- > 0)
        *out++ = (uint8_t)(value >> 8 * bytes);
    return out;
}

static uint8_t *send_integer(uint8_t *end, uint64_t value, int width)
{
    return put_big_endian(end - width, value, width) - width;
}

static uint8_t *send_float(uint8_t *end, double value, int width)
{
    union {
        double wide;
        float narrow;
        uint64_t wide_bits;
        uint32_t narrow_bits;
    } number = {.wide = value};

    if (width == sizeof(float))
        number.narrow = (float)value;
    return send_integer(end, width == sizeof(float) ? number.narrow_bits : number.wide_bits, width);
}

/* The stored form's groups, after their count, weight, sign and scale. */
static uint8_t *send_numeric(uint8_t *end, int64_t value, ColumnView view)
{
    uint16_t words[DECIMAL_NUMERIC_BYTES / sizeof(uint16_t)];
    int scale = unpack_number(&value, view);
    size_t groups = decimal_to_numeric(value, scale, (uint8_t *)words) / sizeof(uint16_t) - 1;
    uint16_t weight = (uint16_t)((words[0] & SHORT_WEIGHT_MASK) - (words[0] & SHORT_WEIGHT_SIGN));

    for (size_t group = groups; group > 0; group--)
        end = send_integer(end, words[group], 2);
    end = send_integer(send_integer(end, (uint64_t)scale, 2), value < 0 ? KIND_NEGATIVE : 0, 2);
    return send_integer(send_integer(end, weight, 2), groups, 2);
}

static ALWAYS_INLINE Bytes print_value(const PrintField *field, const Vector *vector, uint32_t row,
                                       uint8_t *end)
{
    const uint8_t *start;

    switch (field->kind) {
    case PRINT_BYTES:
        return vector_bytes(vector, row);
    case PRINT_BOOLEAN:
        return (Bytes){(const uint8_t *)(vector->ints[row] ? "t" : "f"), 1};
    case PRINT_NUMBER:
        start = print_number(end, vector->ints[row], field->view);
        break;
    case PRINT_DATE:
        start = print_date(end, vector->ints[row]);
        break;
    case SEND_INTEGER:
        start = send_integer(end, (uint64_t)vector->ints[row], field->width);
        break;
    case SEND_FLOAT:
        start = send_float(end, float_from_key(vector->ints[row]), field->width);
        break;
    case SEND_NUMERIC:
        start = send_numeric(end, vector->ints[row], field->view);
        break;
    default:
        start = print_timestamp(end, vector->ints[row]);
    }
    return (Bytes){start, (size_t)(end - start)};
}

static uint8_t *put_bytes(uint8_t *out, Bytes value)
{
    return (uint8_t *)memcpy(out, value.data, value.length) + value.length;
}

static bool has_special_byte(const PrintStep *self, Bytes value)
{
    uint8_t found = 0;

    for (size_t i = 0; i < value.length; i++)
        found |= self->escapes[value.data[i]];
    return found;
}

static uint8_t *put_text(const PrintStep *self, uint8_t *out, Bytes value)
{
    if (!has_special_byte(self, value))
        return put_bytes(out, value);
    for (size_t i = 0; i < value.length; i++) {
        uint8_t escaped = self->escapes[value.data[i]];

        if (escaped)
            *out++ = '\\';
        *out++ = escaped ? escaped : value.data[i];
    }
    return out;
}

static uint8_t *put_csv(const PrintStep *self, uint8_t *out, Bytes value)
{
    const PrintFormat *format = &self->format;
    bool is_end_marker = self->count == 1 && bytes_equal(value, (Bytes){(const uint8_t *)"\\.", 2});

    if (!format->quotes_all && !has_special_byte(self, value) && !bytes_equal(value, format->null) &&
        !is_end_marker)
        return put_bytes(out, value);

    const uint8_t quote = format->quote, escape = format->escape;

    *out++ = quote;
    for (size_t i = 0; i < value.length; i++) {
        uint8_t byte = value.data[i];

        if (UNLIKELY(byte == quote || byte == escape))
            *out++ = escape;
        *out++ = byte;
    }
    *out++ = quote;
    return out;
}

static uint8_t *put_row(const PrintStep *self, uint8_t *out, const Vector *batch, uint32_t row)
{
    Framing framing = self->format.framing;
    uint8_t room[MOST_VALUE_BYTES];

    if (framing == FRAMING_DATA_ROW)
        out = put_big_endian(out, (uint32_t)self->count, 2);
    for (int i = 0; i < self->count; i++) {
        const Vector *vector = &batch[self->fields[i].column->slot];
        bool is_null = vector_is_null(vector, row);
        Bytes value =
            is_null ? self->format.null : print_value(&self->fields[i], vector, row, room + sizeof room);

        if (framing == FRAMING_DATA_ROW) {
            out = put_bytes(put_big_endian(out, is_null ? UINT32_MAX : (uint32_t)value.length, 4), value);
            continue;
        }
        if (is_null)
            out = put_bytes(out, value);
        else
            out = framing == FRAMING_TEXT ? put_text(self, out, value) : put_csv(self, out, value);
        *out++ = i + 1 < self->count ? self->format.delimiter : '\n';
    }
    return out;
}

static size_t most_bytes(const PrintStep *self, const Vector *batch, uint32_t count)
{
    size_t bytes = (size_t)count * (size_t)self->count * (MOST_VALUE_BYTES + self->format.null.length);

    for (const PrintField *field = self->fields; field < self->fields + self->count; field++)
        for (uint32_t row = 0; field->kind == PRINT_BYTES && row < count; row++)
            bytes += vector_bytes(&batch[field->column->slot], row).length;
    return 2 * bytes;
}

static uint32_t print_next(Stream *stream)
{
    PrintStream *self = (PrintStream *)stream;
    const PrintStep *step = (PrintStep *)stream->step;
    Vector *batch = stream->worker->batch;
    uint32_t count = stream_next(stream->input);

    arena_reset(self->text);

    uint8_t *out = arena_alloc(self->text, most_bytes(step, batch, count));
    for (uint32_t row = 0; row < count; out += self->rows[row++].length) {
        self->rows[row] = (Bytes){out, (size_t)(put_row(step, out, batch, row) - out)};
        if (self->rows[row].length >= MOST_ROW_BYTES)
            engine_fail(FAILURE_PROGRAM_LIMIT, "cannot send a row of more than 1 GB");
    }
    batch[printed_column(&step->step)->slot] = (Vector){.bytes = self->rows};
    return count;
}

static Stream *print_open(Step *step, Worker *worker)
{
    PrintStream *self = stream_create(step, worker, sizeof *self, print_next, true);

    self->text = arena_create_child(worker->arena);
    return &self->stream;
}

static void print_prepare(Step *step)
{
    const PrintStep *self = (PrintStep *)step;
    ColumnList needed = {0};

    column_list_add_all(step->job, &needed, &step->outputs);
    for (int i = 0; i < self->count; i++)
        column_list_add(step->job, &needed, self->fields[i].column);
    step_prepare(step->input, &needed);
}

Step *print_create(Job *job, Step *input, const PrintField *fields, int count, PrintFormat format)
{
    static const StepMethods methods = {.prepare = print_prepare, .open = print_open};
    PrintStep *self = step_create(job, sizeof *self, &methods, input);

    self->fields = fields;
    self->count = count;
    self->format = format;
    self->escapes[format.delimiter] = format.delimiter;
    if (format.framing == FRAMING_CSV)
        self->escapes[format.quote] = self->escapes['\n'] = self->escapes['\r'] = 1;
    for (int i = 0; format.framing == FRAMING_TEXT && i < 7; i++)
        self->escapes[(uint8_t) "\b\f\n\r\t\v\\"[i]] = (uint8_t) "bfnrtv\\"[i];
    column_list_append(job, &self->step.columns, column_create(job, (Shape){VALUE_BYTES}));
    return &self->step;
}
