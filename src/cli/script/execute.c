/*
 * execute.c
 *    Sends a statement, and prints its rows, its tag, or its error with the place in the user's file.
 *
 * The statement's text is never printed, as it can hold a password.
 */
#include <stdlib.h>
#include <string.h>

#include "cli/script/execute.h"

#define COPY_PIECE_BYTES (256 << 10)

static int display_width(const char *text, int encoding)
{
    int width = 0;

    for (; *text; text += PQmblenBounded(text, encoding))
        width += PQdsplen(text, encoding) > 0 ? PQdsplen(text, encoding) : 0;
    return width;
}

/* Row -1 is the header. */
static const char *cell(const PGresult *result, int row, int column)
{
    return row < 0 ? PQfname(result, column) : PQgetvalue(result, row, column);
}

static void print_rows(const PGresult *result, int encoding)
{
    int columns = PQnfields(result), rows = PQntuples(result);
    int *widths = xcalloc(columns, sizeof *widths);

    for (int row = -1; row < rows; row++) {
        for (int column = 0; column < columns; column++) {
            int width = display_width(cell(result, row, column), encoding);

            widths[column] = width > widths[column] ? width : widths[column];
        }
    }
    for (int row = -1; row < rows; row++) {
        for (int column = 0; column < columns; column++) {
            const char *text = cell(result, row, column);

            fputs(text, stdout);
            if (column + 1 < columns)
                printf("%*s | ", widths[column] - display_width(text, encoding), "");
        }
        putchar('\n');
    }
    printf("(%d row%s)\n", rows, rows == 1 ? "" : "s");
    free(widths);
}

static void print_report(const Reader *reader, const PGresult *result)
{
    static const struct {
        int code;
        const char *label;
    } extras[] = {{PG_DIAG_MESSAGE_DETAIL, "DETAIL"}, {PG_DIAG_MESSAGE_HINT, "HINT"}};
    const char *position = PQresultErrorField(result, PG_DIAG_STATEMENT_POSITION);
    size_t offset = position ? translation_place(&reader->translation, reader->text, reader->length,
                                                 strtoul(position, NULL, 10))
                                   .offset
                             : 0;
    char *place = reader_place(reader, offset);

    note("%s: %s: %s", place, PQresultErrorField(result, PG_DIAG_SEVERITY),
         PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY));
    for (size_t i = 0; i < ARRAY_LENGTH(extras); i++) {
        if (PQresultErrorField(result, extras[i].code))
            fprintf(stderr, "%s: %s\n", extras[i].label, PQresultErrorField(result, extras[i].code));
    }
    free(place);
}

static void receive_notice(void *reader, const PGresult *result)
{
    if (reader)
        print_report(reader, result);
    else
        note("%s", PQresultErrorMessage(result));
}

static void send_copy_data(PGconn *conn, Span data)
{
    for (size_t at = 0; at < data.length; at += COPY_PIECE_BYTES)
        PQputCopyData(conn, data.text + at,
                      (int)(data.length - at < COPY_PIECE_BYTES ? data.length - at : COPY_PIECE_BYTES));
    PQputCopyEnd(conn, data.text ? NULL : "the script has no rows for this COPY");
}

static void print_copy_data(PGconn *conn)
{
    char *row;

    for (int length; (length = PQgetCopyData(conn, &row, false)) > 0; PQfreemem(row))
        fwrite(row, 1, length, stdout);
}

Outcome execute_statement(PGconn *conn, const Reader *reader)
{
    const Translation *translation = &reader->translation;
    const char *tag = translation->tags && translation->statement_count == 1 ? translation->tags[0] : NULL;
    Outcome outcome = {0};

    PQsetNoticeReceiver(conn, receive_notice, (void *)reader);
    if (!PQsendQuery(conn, reader_native(reader)))
        fatal("%s", PQerrorMessage(conn));
    for (PGresult *result; (result = PQgetResult(conn)); PQclear(result)) {
        const char *sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);

        outcome.rows = strtoll(PQcmdTuples(result), NULL, 10);
        switch (PQresultStatus(result)) {
        case PGRES_COPY_IN:
            send_copy_data(conn, reader->step.data);
            break;
        case PGRES_COPY_OUT:
            print_copy_data(conn);
            break;
        case PGRES_TUPLES_OK:
            outcome.rows = PQntuples(result);
            print_rows(result, PQclientEncoding(conn));
            break;
        case PGRES_COMMAND_OK:
            puts(tag ? tag : PQcmdStatus(result));
            break;
        case PGRES_EMPTY_QUERY:
            break;
        default:
            if (!sqlstate)
                fatal("%s: %s", reader_place(reader, 0), PQresultErrorMessage(result));
            print_report(reader, result);
            snprintf(outcome.sqlstate, sizeof outcome.sqlstate, "%s", sqlstate);
        }
    }
    PQsetNoticeReceiver(conn, receive_notice, NULL);
    fflush(stdout);
    return outcome;
}
