/*
 * copy.c
 *    The COPY statement for a file, and rows written as the CSV that it reads.
 *
 * That CSV keeps the file's separator, quote, null text and line end, so that a clean chunk is already in it.
 */
#include <stdlib.h>
#include <string.h>

#include "cli/load/load.h"

char *buffer_reserve(Buffer *buffer, size_t size)
{
    if (size >= buffer->capacity - buffer->size) {
        buffer->capacity = buffer->size + (size > buffer->size ? size : buffer->size) + CHUNK_BYTES;
        buffer->bytes = xrealloc(buffer->bytes, buffer->capacity);
    }
    return buffer->bytes + buffer->size;
}

void buffer_add(Buffer *buffer, const char *bytes, size_t size)
{
    memcpy(buffer_reserve(buffer, size), bytes, size);
    buffer->size += size;
}

static void write_force_null(FILE *sql, const Layout *layout)
{
    const char *before = ", force_null (";

    for (int i = 0; i < layout->column_count; i++) {
        if (is_typed(layout->slots[i].kind)) {
            fprintf(sql, "%s%s", before, layout->columns[i]->sql_name);
            before = ", ";
        }
    }
    fputc(')', sql);
}

static char *copy_statement(const Copy *copy, const Table *table)
{
    const Layout *layout = copy->layout;
    char *text;
    size_t size;
    FILE *sql = open_text(&text, &size);

    fprintf(sql, "COPY %s (", table->sql_name);
    for (int i = 0, written = 0; i < layout->column_count; i++) {
        if (layout->columns[i]->sql_name)
            fprintf(sql, "%s%s", written++ ? ", " : "", layout->columns[i]->sql_name);
    }
    fputs(") FROM STDIN (format csv", sql);
    write_copy_option(sql, copy->conn, "delimiter", &layout->rules.syntax.delimiter, 1);
    write_copy_option(sql, copy->conn, "quote", &copy->quote, 1);
    write_copy_option(sql, copy->conn, "null", layout->rules.null_text, copy->null_length);
    if (layout->quotes_typed_values && copy->null_length == 0)
        write_force_null(sql, layout);
    fprintf(sql, "%s%s)", copy->server_trims ? ", trailing_delimiter true" : "",
            copy->server_skips_blank ? ", skip_blank_lines true" : "");
    close_text(sql);
    return text;
}

void write_copy_option(FILE *sql, PGconn *conn, const char *option, const char *text, size_t length)
{
    char *literal = PQescapeLiteral(conn, text, length);

    if (!literal)
        fatal("%s", PQerrorMessage(conn));
    fprintf(sql, ", %s %s", option, literal);
    PQfreemem(literal);
}

Copy copy_prepare(PGconn *conn, const char *file_name, const Table *table, const Layout *layout)
{
    const Rules *rules = &layout->rules;
    const char *date_style = layout->server_order == ORDER_DMY   ? "dmy"
                             : layout->server_order == ORDER_MDY ? "mdy"
                                                                 : "ymd";
    Copy copy = {.conn = conn,
                 .file_name = file_name,
                 .layout = layout,
                 .quote = rules->syntax.quote ? rules->syntax.quote : '"',
                 .null_length = strlen(rules->null_text),
                 .server_trims = table->is_aisle && rules->trailing == 1,
                 .server_skips_blank = table->is_aisle && !rules->keeps_empty_rows &&
                                       layout->column_count > 1 && !layout->skips_fields};

    copy.needs_quotes['\r'] = copy.needs_quotes['\n'] = copy.needs_quotes['\\'] = true;
    copy.needs_quotes[(unsigned char)copy.quote] = copy.needs_quotes[(unsigned char)rules->syntax.delimiter] =
        true;
    copy.statement = copy_statement(&copy, table);
    PQclear(run_query(conn, "SELECT pg_catalog.set_config('DateStyle', $1, true)", 1, &date_style));
    return copy;
}

void copy_begin(const Copy *copy)
{
    PGresult *result = PQexec(copy->conn, copy->statement);

    if (PQresultStatus(result) != PGRES_COPY_IN)
        fail_load(failure_from_server(copy->file_name, 0, result));
    PQclear(result);
}

void copy_send(const Copy *copy, const char *bytes, size_t size)
{
    for (size_t at = 0; at < size; at += CHUNK_BYTES)
        if (PQputCopyData(copy->conn, bytes + at, (int)(size - at < CHUNK_BYTES ? size - at : CHUNK_BYTES)) <
            0)
            fatal("%s: %s", copy->file_name, PQerrorMessage(copy->conn));
}

PGresult *copy_end(const Copy *copy, int64_t *rows)
{
    if (PQputCopyEnd(copy->conn, NULL) < 0)
        fatal("%s: %s", copy->file_name, PQerrorMessage(copy->conn));

    PGresult *result = PQgetResult(copy->conn);

    PQclear(PQgetResult(copy->conn));
    if (PQresultStatus(result) != PGRES_COMMAND_OK)
        return result;
    *rows += strtoll(PQcmdTuples(result), NULL, 10);
    PQclear(result);
    return NULL;
}

void copy_put_value(const Copy *copy, Buffer *out, Field value)
{
    const char *null_text = copy->layout->rules.null_text;

    if (!value.text) {
        buffer_add(out, null_text, copy->null_length);
        return;
    }

    char *start = buffer_reserve(out, 2 * value.length + 2), *end = start;
    bool needs_quotes = value.length == copy->null_length && memcmp(value.text, null_text, value.length) == 0;

    for (size_t at = 0; at < value.length; at++)
        needs_quotes |= copy->needs_quotes[(unsigned char)(start[at] = value.text[at])];
    if (!needs_quotes) {
        out->size += value.length;
        return;
    }
    *end++ = copy->quote;
    for (size_t at = 0; at < value.length; at++) {
        if ((*end++ = value.text[at]) == copy->quote)
            *end++ = copy->quote;
    }
    *end++ = copy->quote;
    out->size += end - start;
}

void copy_put_row(const Copy *copy, Buffer *out, const Field *values)
{
    const Layout *layout = copy->layout;

    for (int i = 0, written = 0; i < layout->column_count; i++) {
        if (!layout->columns[i]->sql_name)
            continue;
        *buffer_reserve(out, 1) = layout->rules.syntax.delimiter;
        out->size += written++ > 0;
        copy_put_value(copy, out, values[i]);
    }
    buffer_add(out, layout->crlf ? "\r\n" : "\n", 1 + layout->crlf);
}

char copy_counted_break(const Copy *copy, bool is_first_row)
{
    /* It counts line feeds once it has seen a line end with one alone. */
    return copy->layout->crlf || is_first_row ? '\r' : '\n';
}
