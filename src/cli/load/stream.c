/*
 * stream.c
 *    Sends a file's rows through COPY, each chunk by the fastest of three ways that is right for it:
 *
 *      as it is     it passes the screen
 *      patched      the same, with the values of some columns respelled in place
 *      rewritten    record by record; only this way finds a bad row
 */
#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include "cli/load/load.h"
#include "cli/load/screen.h"

#define MOST_SCREENED_BYTES (4 * CHUNK_BYTES)

#define KNOWN_DATE_BITS 13
#define KNOWN_DATE_BYTES 20
#define ISO_DATE_BYTES 10

/* A file has few distinct dates.  One that was read once reads the same later, as readings only narrow. */
typedef struct KnownDate {
    uint16_t column;
    uint8_t length;
    char text[KNOWN_DATE_BYTES];
    char iso[ISO_DATE_BYTES];
} KnownDate;

typedef struct Stream {
    const Copy *copy;
    const Layout *layout;
    const Rules *rules;
    Input *input;
    Batch *batch; /* or NULL */
    Screen *screen;
    int64_t file_line; /* of the next record */
    int64_t copy_line; /* the same, as COPY counts */
    int64_t records, empty_rows;
    bool needed_marks; /* the last chunk did, so the next probably will */
    LineMap line_map;
    Failure failure;
    Buffer out, room;
    Slot slots[MAX_FIELDS];
    Field values[MAX_FIELDS];
    Record record;
    KnownDate known_dates[1 << KNOWN_DATE_BITS];
    uint32_t marks[MOST_SCREENED_BYTES];
    uint32_t unquoted_marks[MOST_SCREENED_BYTES];
} Stream;

static void flush(Stream *stream)
{
    copy_send(stream->copy, stream->out.bytes, stream->out.size);
    stream->out.size = 0;
}

static void put_row(Stream *stream)
{
    const Copy *copy = stream->copy;
    Buffer *out = &stream->out;
    size_t start = out->size;

    copy_put_row(copy, out, stream->values);
    stream->copy_line += (int64_t)count_byte(out->bytes + start, out->size - start - 1 - stream->layout->crlf,
                                             copy_counted_break(copy, stream->copy_line == 1));
    line_map_add(&stream->line_map, stream->copy_line++, stream->file_line);
}

static void take_record(Stream *stream, Split split)
{
    const Record *record = &stream->record;
    int count = stream->layout->column_count;
    Problem problem;
    Failure failure = {0};
    bool is_good = read_row(stream->rules, stream->slots, count, split, record,
                            buffer_reserve(&stream->room, row_room(record, count)), stream->values, &problem);

    if (!is_good)
        failure = failure_from_problem(stream->input->name, stream->file_line, stream->layout, &problem);
    if (stream->batch)
        batch_add(stream->batch, stream->input->start, record->size, stream->file_line,
                  is_good ? stream->values : NULL, failure);
    else if (is_good)
        put_row(stream);
    else
        stream->failure = failure;
}

static bool wants_more(const Stream *stream)
{
    return !stream->failure.message && stream->records != stream->rules->max_rows;
}

static void send_rewritten(Stream *stream)
{
    const Rules *rules = stream->rules;
    Input *input = stream->input;
    Record *record = &stream->record;
    Split split;

    while (wants_more(stream) &&
           (split = split_record(rules->syntax, input->start, input->end, record)) != SPLIT_INCOMPLETE) {
        if (stream->records++ >= rules->skipped_rows) {
            if (row_is_empty(rules, stream->layout->column_count, record))
                stream->empty_rows++;
            else
                take_record(stream, split);
        }
        stream->file_line += (int64_t)record->lines;
        input->start += record->size;
    }
    flush(stream);
}

/* Lists the columns to patch, up to a -1.  Unless the order is known, 03/04/24 must not reach the server. */
static bool choose_patched(const Stream *stream, bool has_short_dates, int *patched)
{
    int count = 0;

    for (int i = 0; i < stream->layout->column_count; i++) {
        if (stream->layout->respelled[i] || (has_short_dates && stream->slots[i].kind == KIND_DATE &&
                                             !is_single(stream->layout->slots[i].readings)))
            patched[count++] = i;
    }
    patched[count] = -1;
    return count > 0;
}

/* With no branch on the length, which varies from row to row.  The input's buffer has a word to spare. */
static bool is_few_digits(Field field)
{
    const uint64_t ones = 0x0101010101010101;
    uint64_t word;

    if (field.length - 1 >= sizeof word)
        return false;
    memcpy(&word, field.text, sizeof word);
    word = le64toh(word) ^ '0' * ones;
    return ((word | (word + (0x80 - 10) * ones)) & 0x80 * ones) << (64 - 8 * field.length) == 0;
}

/* Where the field would be remembered, or NULL. */
static KnownDate *place_for_date(Stream *stream, int column, Field field)
{
    uint64_t head, tail;

    if (stream->slots[column].kind != KIND_DATE || field.length < sizeof head ||
        field.length > KNOWN_DATE_BYTES)
        return NULL;
    memcpy(&head, field.text, sizeof head);
    memcpy(&tail, field.text + field.length - sizeof tail, sizeof tail);
    return &stream->known_dates[((head + column) * 0x9E3779B97F4A7C15 ^ tail) * 0xD6E8FEB86659FD93 >>
                                (64 - KNOWN_DATE_BITS)];
}

/* Copies the text up to the field, and then its value, unless that needs no change.  False if it is bad. */
static bool patch_field(Stream *stream, int column, const char *start, const char *end, const char **copied)
{
    if (end < start)
        return false;

    bool quoted = end - start >= 2 && *start == stream->copy->quote;
    Field field = {start + quoted, end - start - 2 * quoted, quoted}, value;
    Slot *slot = &stream->slots[column];

    if (is_number(slot->kind) && is_few_digits(field))
        return true;

    KnownDate *known = place_for_date(stream, column, field);
    char *room = stream->room.bytes;
    Problem problem;

    if (known && known->column == column && known->length == field.length &&
        memcmp(known->text, field.text, field.length) == 0) {
        value = (Field){known->iso, ISO_DATE_BYTES};
    } else if (!read_value(stream->rules, slot, field, &room, &value, &problem)) {
        return false;
    } else if (known && value.length == ISO_DATE_BYTES && value.text == stream->room.bytes) {
        *known = (KnownDate){column, field.length};
        memcpy(known->text, field.text, field.length);
        memcpy(known->iso, value.text, ISO_DATE_BYTES);
    }
    buffer_add(&stream->out, *copied, start - *copied);
    copy_put_value(stream->copy, &stream->out, value);
    *copied = end;
    return true;
}

/* Returns the first, and sets the end. */
static const uint32_t *marks_outside_quotes(Stream *stream, const Screening *found, const uint32_t **end)
{
    uint32_t *kept = stream->unquoted_marks;

    *end = stream->marks + found->mark_count;
    if (!found->has_quoted_breaks)
        return stream->marks;
    for (const uint32_t *mark = stream->marks; mark < *end; mark++) {
        *kept = *mark;
        kept += !(*mark & MARK_QUOTED);
    }
    *end = kept;
    return stream->unquoted_marks;
}

static bool patch_rows(Stream *stream, const Screening *found, const int *patched)
{
    const char *text = stream->input->start, *copied = text, *row = text;
    const uint32_t *end, *mark = marks_outside_quotes(stream, found, &end);
    size_t separators = stream->layout->column_count - 1 + stream->rules->trailing;
    bool crlf = stream->layout->crlf;

    buffer_reserve(&stream->room, found->size + RESPELLED_BYTES);
    for (; mark < end; row = text + *mark++ + 1) {
        if (text[*mark] == '\n' && text + *mark == row + crlf && separators > 0)
            continue;
        if ((size_t)(end - mark) <= separators || text[mark[separators]] != '\n')
            return false;
        for (const int *column = patched; *column >= 0; column++) {
            if (!patch_field(stream, *column, *column > 0 ? text + mark[*column - 1] + 1 : row,
                             text + mark[*column] - (crlf && (size_t)*column == separators), &copied))
                return false;
        }
        mark += separators;
    }
    buffer_add(&stream->out, copied, text + found->size - copied);
    return true;
}

/* COPY names a row by its last line, and we by its first. */
static void map_quoted_breaks(Stream *stream, const Screening *found)
{
    const char *text = stream->input->start;
    int64_t row_line = stream->file_line;
    char counted = copy_counted_break(stream->copy, stream->copy_line == 1);

    for (const uint32_t *mark = stream->marks; mark < stream->marks + found->mark_count; mark++) {
        char byte = text[*mark & ~MARK_QUOTED];

        stream->file_line += byte == '\n';
        if (*mark & MARK_QUOTED) {
            stream->copy_line += byte == counted;
        } else if (byte == '\n') {
            line_map_add(&stream->line_map, stream->copy_line++, row_line);
            row_line = stream->file_line;
            counted = copy_counted_break(stream->copy, false);
        }
    }
}

static bool can_screen(const Stream *stream)
{
    const Rules *rules = stream->rules;

    return !stream->batch && !stream->layout->skips_fields && !rules->is_netezza &&
           rules->syntax.newline == '\n' && !rules->syntax.spaced &&
           (rules->trailing == 0 || stream->copy->server_trims);
}

/*
 * The total of separators stands in for a count on each line: where a short row hides in the total, some
 * other row is too long, and COPY refuses that one.
 */
static bool send_screened(Stream *stream)
{
    const Layout *layout = stream->layout;
    Input *input = stream->input;
    const char *last_feed = memrchr(input->start, '\n', input->end - input->start);
    int patched[MAX_FIELDS + 1];

    if (!last_feed || last_feed - input->start >= MOST_SCREENED_BYTES)
        return false;

    size_t size = last_feed + 1 - input->start;

    bool patches = choose_patched(stream, false, patched);
    Screening found = stream->screen(stream->rules->syntax, layout->crlf, input->start, size,
                                     patches || stream->needed_marks ? stream->marks : NULL);
    size_t separators = layout->column_count - 1 + stream->rules->trailing;

    if (!found.clean || (found.blank_rows > 0 && !stream->copy->server_skips_blank) ||
        found.delimiters != (found.rows - found.blank_rows) * separators)
        return false;
    patches = choose_patched(stream, found.may_have_short_dates, patched);
    stream->needed_marks = patches || found.has_quoted_breaks;
    if (stream->needed_marks && found.mark_count == 0)
        found = stream->screen(stream->rules->syntax, layout->crlf, input->start, size, stream->marks);
    if (patches && !patch_rows(stream, &found, patched)) {
        stream->out.size = 0;
        return false;
    }
    if (found.has_quoted_breaks) {
        map_quoted_breaks(stream, &found);
    } else {
        line_map_add(&stream->line_map, stream->copy_line, stream->file_line);
        stream->copy_line += (int64_t)found.rows;
        stream->file_line += (int64_t)found.rows;
    }
    if (patches)
        flush(stream);
    else
        copy_send(stream->copy, input->start, found.size);
    stream->empty_rows += (int64_t)found.blank_rows;
    input->start += found.size;
    return true;
}

static void refuse_remainder(Stream *stream)
{
    Input *input = stream->input;
    Problem problem = {0};

    split_record(stream->rules->syntax, input->start, input->end, &stream->record);
    problem.field = stream->record.count;
    snprintf(problem.message, sizeof problem.message, "%s",
             !input->finished ? "the row is longer than 1 GB, or a quote is never closed"
             : !stream->rules->syntax.quote
                 ? "the file ends with an escape character"
                 : "a quote is never closed; if quotes are part of the values, give --no-quotes");
    stream->failure = failure_from_problem(input->name, stream->file_line, stream->layout, &problem);
}

/* The server may have found an earlier bad row than we did. */
static void finish_copy(Stream *stream, int64_t *rows)
{
    PGresult *error = copy_end(stream->copy, rows);

    if (!error)
        return;

    int64_t line = error_copy_line(error);

    failure_free(&stream->failure);
    stream->failure =
        failure_from_server(stream->input->name, line ? line_map_find(&stream->line_map, line) : 0, error);
    PQclear(error);
}

Failure stream_rows(const Copy *copy, Input *input, Rejects *rejects, int64_t *rows)
{
    const Layout *layout = copy->layout;
    Stream *stream = xcalloc(1, sizeof *stream);

    stream->copy = copy;
    stream->layout = layout;
    stream->rules = &layout->rules;
    stream->input = input;
    stream->screen = usable_screens()[0];
    stream->copy_line = 1;
    stream->file_line = 1 + (int64_t)layout->skipped_lines;
    memcpy(stream->slots, layout->slots, sizeof stream->slots);
    if (rejects)
        stream->batch = batch_create(copy, rejects, input->start + layout->header_offset,
                                     layout->skipped_size - layout->header_offset);
    else
        copy_begin(copy);
    input_skip(input, layout->skipped_size);
    do {
        if (!can_screen(stream) || !send_screened(stream))
            send_rewritten(stream);
    } while (wants_more(stream) && input_read_more(input));
    if (wants_more(stream))
        send_rewritten(stream);
    if (wants_more(stream) && input->start < input->end)
        refuse_remainder(stream);
    if (stream->batch)
        *rows += batch_finish(stream->batch);
    else
        finish_copy(stream, rows);

    Failure failure = stream->failure;

    if (stream->empty_rows > 0 && !failure.message)
        note("%s: skipped %lld empty row%s", input->name, (long long)stream->empty_rows,
             stream->empty_rows == 1 ? "" : "s");
    line_map_close(&stream->line_map);
    free(stream->out.bytes);
    free(stream->room.bytes);
    free(stream);
    return failure;
}
