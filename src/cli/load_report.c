/*
 * load_report.c
 *    Restates an error from COPY in terms of the user's file.
 *
 * COPY counts the lines that it was sent, so its numbers drift at a header, at a dropped row, and at a
 * line break inside quotes.  A pipe cannot be read again, so each drift is recorded as it happens.
 */
#include <stdlib.h>
#include <string.h>

#include "cli/load.h"

typedef struct Shift {
    int64_t from_copy_line;
    int64_t lines;
} Shift;

void line_map_add(LineMap *map, int64_t copy_line, int64_t file_line)
{
    Shift shift = {copy_line, file_line - copy_line};

    if (shift.lines == map->shift)
        return;
    map->shift = shift.lines;
    if (!map->shifts)
        map->shifts = tmpfile();
    if (!map->shifts || fwrite(&shift, sizeof shift, 1, map->shifts) != 1)
        fatal("could not write a temporary file: %m");
}

void line_map_close(LineMap *map)
{
    if (map->shifts)
        fclose(map->shifts);
}

static int64_t file_line_of(LineMap *map, int64_t copy_line)
{
    int64_t line = copy_line;
    Shift shift;

    if (!map->shifts)
        return line;
    if (fseek(map->shifts, 0, SEEK_SET) != 0)
        fatal("could not read a temporary file: %m");
    while (fread(&shift, sizeof shift, 1, map->shifts) == 1 && shift.from_copy_line <= copy_line)
        line = copy_line + shift.lines;
    return line;
}

/* From the context 'COPY t, line 5, column c: "value"', which follows that of any function. */
static char *describe_place(const char *file, const char *context, LineMap *map)
{
    static const char line_label[] = ", line ";
    static const char column_label[] = ", column ";
    const char *copy = strncmp(context, "COPY ", 5) == 0 ? context : strstr(context, "\nCOPY ");
    const char *line = copy ? strstr(copy, line_label) : NULL;
    char *rest;

    if (!line)
        return format_text(*context ? "%s (%s)" : "%s%s", file, context);

    long long number = file_line_of(map, strtoll(line + strlen(line_label), &rest, 10));
    size_t column_length = strncmp(rest, column_label, strlen(column_label)) == 0 ? strcspn(rest, ":") : 0;

    return format_text("%s, line %lld%.*s", file, number, (int)column_length, rest);
}

static const char *error_field(const PGresult *result, int code)
{
    const char *text = PQresultErrorField(result, code);

    return text ? text : "";
}

void fail_with_server_error(const char *file, const PGresult *result, LineMap *map)
{
    const char *state = error_field(result, PG_DIAG_SQLSTATE);
    const char *detail = error_field(result, PG_DIAG_MESSAGE_DETAIL);
    const char *hint = error_field(result, PG_DIAG_MESSAGE_HINT);

    if (!*state)
        fatal("%s: %s", file, PQresultErrorMessage(result));
    if (strcmp(state, "22008") == 0)
        hint = "If the dates do not start with the year, give --date-order dmy or mdy.";
    if (strcmp(state, "22021") == 0)
        hint = "Files must be in UTF-8.  To convert one: iconv -f WINDOWS-1252 -t UTF-8";
    fatal("%s: %s; nothing was loaded%s%s%s%s",
          describe_place(file, error_field(result, PG_DIAG_CONTEXT), map),
          error_field(result, PG_DIAG_MESSAGE_PRIMARY), *detail ? "\n" : "", detail, *hint ? "\n" : "", hint);
}
