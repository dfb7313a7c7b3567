/*
 * load_stream.c
 *    Sends a file's rows through COPY.  Chunks that pass the screen go as they are; in any other, each
 *    record is checked and written again as plain CSV.
 */
#include <stdlib.h>
#include <string.h>

#include "cli/load.h"

typedef struct Stream {
    PGconn *conn;
    Input *input;
    const LoadOptions *options;
    const Layout *layout;
    bool server_trims;       /* COPY takes the trailing separator */
    bool server_skips_blank; /* and blank lines */
    int64_t file_line;       /* of the next record */
    int64_t copy_line;       /* the same, as COPY counts */
    int64_t empty_rows;
    LineMap line_map;
    Record record;
    size_t pending_size;
    char pending[CHUNK_BYTES];
} Stream;

static void write_literal(FILE *sql, PGconn *conn, const char *option, const char *text, size_t length)
{
    char *literal = PQescapeLiteral(conn, text, length);

    if (!literal)
        fatal("%s", PQerrorMessage(conn));
    fprintf(sql, ", %s %s", option, literal);
    PQfreemem(literal);
}

static void write_force_null(FILE *sql, const Layout *layout)
{
    const char *before = ", force_null (";

    for (int i = 0; i < layout->column_count; i++) {
        if (layout->columns[i]->kind != KIND_ANY) {
            fprintf(sql, "%s%s", before, layout->columns[i]->sql_name);
            before = ", ";
        }
    }
    fputc(')', sql);
}

static void begin_copy(Stream *stream, const Table *table)
{
    const Layout *layout = stream->layout;
    const char *null_text = stream->options->null_text;
    char *text;
    size_t size;
    FILE *sql = open_memstream(&text, &size);

    if (!sql)
        fatal("out of memory");
    fprintf(sql, "COPY %s (", table->sql_name);
    for (int i = 0; i < layout->column_count; i++)
        fprintf(sql, "%s%s", i ? ", " : "", layout->columns[i]->sql_name);
    fputs(") FROM STDIN (format csv", sql);
    write_literal(sql, stream->conn, "delimiter", &layout->syntax.delimiter, 1);
    if (null_text)
        write_literal(sql, stream->conn, "null", null_text, strlen(null_text));
    if (layout->quotes_all)
        write_force_null(sql, layout);
    fprintf(sql, "%s%s)", stream->server_trims ? ", trailing_delimiter true" : "",
            stream->server_skips_blank ? ", skip_blank_lines true" : "");
    if (fclose(sql) != 0)
        fatal("out of memory");

    PGresult *result = PQexec(stream->conn, text);

    if (PQresultStatus(result) != PGRES_COPY_IN)
        fail_with_server_error(stream->input->name, result, &stream->line_map);
    PQclear(result);
    free(text);
}

static void send_bytes(Stream *stream, const char *bytes, size_t size)
{
    for (size_t at = 0; at < size; at += CHUNK_BYTES)
        if (PQputCopyData(stream->conn, bytes + at,
                          (int)(size - at < CHUNK_BYTES ? size - at : CHUNK_BYTES)) < 0)
            fatal("%s: %s", stream->input->name, PQerrorMessage(stream->conn));
}

static void flush_pending(Stream *stream)
{
    send_bytes(stream, stream->pending, stream->pending_size);
    stream->pending_size = 0;
}

static void put(Stream *stream, const char *bytes, size_t size)
{
    if (size > CHUNK_BYTES - stream->pending_size)
        flush_pending(stream);
    if (size > CHUNK_BYTES) {
        send_bytes(stream, bytes, size);
        return;
    }
    memcpy(stream->pending + stream->pending_size, bytes, size);
    stream->pending_size += size;
}

static int64_t end_copy(Stream *stream)
{
    flush_pending(stream);
    if (PQputCopyEnd(stream->conn, NULL) < 0)
        fatal("%s: %s", stream->input->name, PQerrorMessage(stream->conn));

    PGresult *result = PQgetResult(stream->conn);

    if (PQresultStatus(result) != PGRES_COMMAND_OK)
        fail_with_server_error(stream->input->name, result, &stream->line_map);

    int64_t rows = strtoll(PQcmdTuples(result), NULL, 10);

    PQclear(result);
    PQclear(PQgetResult(stream->conn));
    return rows;
}

/* Ends the COPY first, because the server may have found an earlier bad row.  Exiting rolls it all back. */
static noreturn void reject(Stream *stream, int field, const char *problem)
{
    const Layout *layout = stream->layout;
    bool is_extra = field >= layout->column_count;

    end_copy(stream);
    fatal("%s, line %lld, %scolumn %s: %s; nothing was loaded", stream->input->name,
          (long long)stream->file_line, is_extra ? "after " : "",
          layout->columns[is_extra ? layout->column_count - 1 : field]->name, problem);
}

static void check_field_count(Stream *stream)
{
    const Layout *layout = stream->layout;
    const Record *record = &stream->record;
    int columns = layout->column_count;

    if (record->last_value <= columns && record->count == columns + layout->trailing)
        return;
    /* A row may lack the trailing separator only if that cannot be a missing field. */
    if (record->last_value == columns && record->count == columns)
        return;

    int found = record->count - layout->trailing;

    found = found > record->last_value ? found : record->last_value;
    reject(stream, found,
           format_text("expected %d field%s, found %d, with %s as the separator (--delimiter sets another)",
                       columns, columns == 1 ? "" : "s", found, delimiter_name(layout->syntax.delimiter)));
}

static bool has_byte(Field field, char byte)
{
    return memchr(field.text, byte, field.length) != NULL;
}

static void put_field(Stream *stream, int position)
{
    Field field = stream->record.fields[position];
    const char *quote;

    if (field.quoted) {
        put(stream, field.text - 1, field.length + 2);
        return;
    }
    if (!has_byte(field, '"') && (field.length != 2 || memcmp(field.text, "\\.", 2) != 0)) {
        put(stream, field.text, field.length);
        return;
    }
    put(stream, "\"", 1);
    while ((quote = memchr(field.text, '"', field.length))) {
        size_t size = quote + 1 - field.text;

        put(stream, field.text, size);
        put(stream, "\"", 1);
        field.text += size;
        field.length -= size;
    }
    put(stream, field.text, field.length);
    put(stream, "\"", 1);
}

static void put_record(Stream *stream)
{
    const Layout *layout = stream->layout;
    const Field *fields = stream->record.fields;
    const Field *last = &fields[layout->column_count - 1];
    const char *start = stream->input->start;
    Field row = {.text = start, .length = last->text + last->length + last->quoted - start};

    if (has_byte(row, '\r') || has_byte(row, '\n')) {
        for (int i = 0; i < layout->column_count; i++)
            if (!fields[i].quoted && (has_byte(fields[i], '\r') || has_byte(fields[i], '\n')))
                reject(stream, i, "a line break of another kind than the file's stands outside quotes");
        /* COPY counts quoted line feeds once it has seen a line end with one, and carriage returns otherwise.
         */
        stream->copy_line +=
            (int64_t)count_byte(row.text, row.length, layout->crlf || stream->copy_line == 1 ? '\r' : '\n');
    }
    line_map_add(&stream->line_map, stream->copy_line++, stream->file_line);
    if (layout->syntax.spaced || has_byte(row, '"') || *start == '\\') {
        for (int i = 0; i < layout->column_count; i++) {
            put(stream, &layout->syntax.delimiter, i > 0);
            put_field(stream, i);
        }
    } else {
        put(stream, row.text, row.length);
    }
    put(stream, layout->crlf ? "\r\n" : "\n", 1 + layout->crlf);
}

static void send_records(Stream *stream)
{
    const Layout *layout = stream->layout;
    Input *input = stream->input;
    Record *record = &stream->record;
    Split split;

    while ((split = split_record(layout->syntax, input->start, input->end, record)) != SPLIT_INCOMPLETE) {
        if (split == SPLIT_TEXT_AFTER_QUOTE)
            reject(stream, record->count - 1,
                   "text follows the closing quote; if quotes are part of the values, give --no-quotes");
        if (record_is_empty(record, layout->column_count) &&
            !(stream->options->keep_empty_rows && record->count >= layout->column_count)) {
            stream->empty_rows++;
        } else {
            check_field_count(stream);
            put_record(stream);
        }
        stream->file_line += (int64_t)record->lines;
        input->start += record->size;
    }
}

/*
 * The total of separators stands in for a count on each line: where a short row hides in the total, some
 * other row is too long, and COPY refuses that one.
 */
static bool send_if_clean(Stream *stream, Screen *screen)
{
    const Layout *layout = stream->layout;
    Input *input = stream->input;
    const char *last_feed = memrchr(input->start, '\n', input->end - input->start);

    if (!last_feed || layout->syntax.newline != '\n' || layout->syntax.spaced ||
        (layout->trailing > 0 && !stream->server_trims))
        return false;

    size_t size = last_feed + 1 - input->start;
    Screening found = screen(layout->syntax, layout->crlf, input->start, size);
    size_t delimiters_per_row = layout->column_count - 1 + layout->trailing;

    if (!found.clean || (found.blank_lines > 0 && !stream->server_skips_blank) ||
        found.delimiters != (found.lines - found.blank_lines) * delimiters_per_row)
        return false;
    flush_pending(stream);
    line_map_add(&stream->line_map, stream->copy_line, stream->file_line);
    send_bytes(stream, input->start, size);
    stream->copy_line += (int64_t)found.lines;
    stream->file_line += (int64_t)found.lines;
    stream->empty_rows += (int64_t)found.blank_lines;
    input->start += size;
    return true;
}

int64_t stream_rows(PGconn *conn, Input *input, const Table *table, const LoadOptions *options,
                    const Layout *layout)
{
    Stream *stream = xcalloc(1, sizeof *stream);
    Screen *screen = usable_screens()[0];

    stream->conn = conn;
    stream->input = input;
    stream->options = options;
    stream->layout = layout;
    stream->server_trims = table->is_aisle && layout->trailing == 1;
    stream->server_skips_blank = table->is_aisle && !options->keep_empty_rows;
    stream->copy_line = 1;
    stream->file_line = 1 + (int64_t)layout->skipped_lines;
    input->start += layout->skipped_size;

    begin_copy(stream, table);
    do {
        if (!send_if_clean(stream, screen))
            send_records(stream);
    } while (input_read_more(input));
    if (input->start < input->end) {
        split_record(layout->syntax, input->start, input->end, &stream->record);
        reject(stream, stream->record.count,
               input->finished ? "a quote is never closed; if quotes are part of the values, give --no-quotes"
                               : "the row is longer than 1 GB, or a quote is never closed");
    }

    int64_t rows = end_copy(stream);

    if (stream->empty_rows > 0)
        note("%s: skipped %lld empty row%s", input->name, (long long)stream->empty_rows,
             stream->empty_rows == 1 ? "" : "s");
    line_map_close(&stream->line_map);
    free(stream);
    return rows;
}
