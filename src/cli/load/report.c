/*
 * report.c
 *    Restates an error from COPY in terms of the user's file.
 *
 * COPY counts the lines that it was sent, so its numbers drift at a header, at a dropped row, and at a
 * line break inside quotes.  A pipe cannot be read again, so each drift is recorded as it happens.
 */
#include <stdlib.h>
#include <string.h>

#include "cli/load/load.h"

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
        map->shifts = open_temporary_file();
    if (fwrite_unlocked(&shift, sizeof shift, 1, map->shifts) != 1)
        fatal("could not write a temporary file: %m");
}

void line_map_close(LineMap *map)
{
    if (map->shifts)
        fclose(map->shifts);
}

int64_t line_map_find(LineMap *map, int64_t copy_line)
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

static const char *error_field(const PGresult *error, int code)
{
    const char *text = PQresultErrorField(error, code);

    return text ? text : "";
}

/* The digits in the context 'COPY t, line 5, column c: "value"', which follows that of any function; or NULL.
 */
static const char *find_line_number(const PGresult *error)
{
    static const char label[] = ", line ";
    const char *context = error_field(error, PG_DIAG_CONTEXT);
    const char *copy = strncmp(context, "COPY ", 5) == 0 ? context : strstr(context, "\nCOPY ");
    const char *line = copy ? strstr(copy, label) : NULL;

    return line ? line + strlen(label) : NULL;
}

int64_t error_copy_line(const PGresult *error)
{
    const char *number = find_line_number(error);

    return number ? strtoll(number, NULL, 10) : 0;
}

bool error_is_about_row(const PGresult *error)
{
    const char *state = error_field(error, PG_DIAG_SQLSTATE);

    return strncmp(state, "22", 2) == 0 || strncmp(state, "23", 2) == 0 || strcmp(state, "P0001") == 0;
}

static char *describe_place(const char *file, int64_t line, const PGresult *error)
{
    static const char label[] = ", column ";
    const char *context = error_field(error, PG_DIAG_CONTEXT), *number = find_line_number(error);
    const char *column = number ? number + strspn(number, "0123456789") : "";

    if (line == 0)
        return format_text(*context ? "%s (%s)" : "%s%s", file, context);
    return format_text("%s, line %lld%.*s", file, (long long)line,
                       strncmp(column, label, strlen(label)) == 0 ? (int)strcspn(column, ":") : 0, column);
}

Failure failure_from_server(const char *file, int64_t line, const PGresult *error)
{
    const char *state = error_field(error, PG_DIAG_SQLSTATE);
    const char *detail = error_field(error, PG_DIAG_MESSAGE_DETAIL);
    const char *hint = error_field(error, PG_DIAG_MESSAGE_HINT);
    bool may_be_spelling = *state && strstr("22P02 22007 22008 22009", state);

    if (!*state)
        fatal("%s: %s", file, PQresultErrorMessage(error));
    if (may_be_spelling)
        hint = "--null, --decimal-mark and --date-order say how values are spelled; --rejects sets bad rows "
               "aside.";
    if (strcmp(state, "22021") == 0 && strstr(error_field(error, PG_DIAG_MESSAGE_PRIMARY), ": 0x00"))
        hint = "Text cannot hold a zero byte.  If the file is in UTF-16, give --encoding utf-16le.";
    else if (strcmp(state, "22021") == 0)
        hint = "If the file is not in UTF-8, name its encoding, as in --encoding windows-1252.";

    char *place = describe_place(file, line, error);
    Failure failure = {format_text("%s: %s", place, error_field(error, PG_DIAG_MESSAGE_PRIMARY)),
                       format_text("%s%s%s%s", *detail ? "\n" : "", detail, *hint ? "\n" : "", hint),
                       may_be_spelling};

    free(place);
    return failure;
}

Failure failure_from_problem(const char *file, int64_t line, const Layout *layout, const Problem *problem)
{
    bool is_extra = problem->field >= layout->column_count;

    return (Failure){format_text("%s, line %lld, %scolumn %s: %s", file, (long long)line,
                                 is_extra ? "after " : "",
                                 layout->columns[is_extra ? layout->column_count - 1 : problem->field]->name,
                                 problem->message),
                     format_text("%s", ""), problem->is_spelling};
}

void failure_free(Failure *failure)
{
    free(failure->message);
    free(failure->advice);
    *failure = (Failure){0};
}

void fail_load(Failure failure)
{
    fatal("%s; nothing was loaded%s", failure.message, failure.advice);
}
