/*
 * official.c
 *    Checks an answer against a published one: a line of headings, then rows of padded cells between bars.
 */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bench.h"

/* Published sums are rounded, and some were made in floating point. */
#define RELATIVE_SLACK 1e-6

static char *trimmed(char *text)
{
    drop_trailing(text, '\r');
    drop_trailing(text, ' ');
    return text + strspn(text, " ");
}

static bool cell_matches(const char *cell, const char *official)
{
    const char *point = strchr(official, '.');
    char *cell_end, *official_end;
    double value = strtod(cell, &cell_end), wanted = strtod(official, &official_end);

    if (strcmp(cell, official) == 0 ||
        (strcmp(cell, "<null>") == 0 && (!*official || strcmp(official, "NULL") == 0)))
        return true;
    if (!point || !*cell || *cell_end || *official_end)
        return false;
    return fabs(value - wanted) <= 0.5 * pow(10, -(double)strlen(point + 1)) + RELATIVE_SLACK * fabs(wanted);
}

/* Takes one row from the CSV. */
static bool row_matches(char **csv, char *line, size_t number)
{
    for (char ender = ','; ender == ',' || line;) {
        const char *cell = ender == ',' ? *csv : "(no such column)";
        const char *official = line ? trimmed(strsep(&line, "|")) : "(no such column)";

        if (ender == ',') {
            char *field = *csv;

            ender = cut_field(csv);
            cell = trimmed(field);
        }
        if (!cell_matches(cell, official)) {
            fprintf(stderr, "   Aisle: %s\nofficial: %s, in row %zu\n", cell, official, number);
            return false;
        }
    }
    return true;
}

bool is_official_answer(const char *path, const char *aisle_csv)
{
    char *file = read_whole(path), *copy = format_text("%s", aisle_csv), *lines = file, *csv = copy;
    bool matches = true;

    strsep(&lines, "\n");
    for (size_t number = 1; matches && (*csv || (lines && *lines)); number++) {
        matches = *csv && lines && *lines;
        if (matches)
            matches = row_matches(&csv, strsep(&lines, "\n"), number);
        else
            fprintf(stderr, "%s has no row %zu\n", *csv ? path : "Aisle's answer", number);
    }
    free(copy);
    free(file);
    return matches;
}
