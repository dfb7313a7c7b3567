/*
 * load_detect.c
 *    Finds a file's separator, title, header and trailing separators from its first rows.
 *
 * The rows are read once with each possible separator, and the reading that fits the table best is taken.
 * No line is skipped, and no choice between two fitting readings is made, without evidence.
 */
#include <stdlib.h>
#include <string.h>

#include "cli/load.h"

enum {
    SAMPLE_ROWS = 200,
    ENOUGH_ROWS = 4,
    HEADER_SEARCH_ROWS = 20,
    SHOWN_BYTES = 60
};

/* On a tie that changes nothing the first wins, and a tab is the least likely to turn up in a value. */
static const char usual_delimiters[] = "\t|;,";

typedef struct Row {
    Record record;
    const char *end;
    size_t line;
    bool malformed;
} Row;

/* The sample's rows that are not empty, as one separator splits them. */
typedef struct Reading {
    const Input *input;
    const Table *table;
    const LoadOptions *options;
    Layout layout;
    int header;       /* its row, or -1 */
    bool named;       /* every field of the header names a column */
    int fitting_rows; /* the header included */
    int typed_rows;   /* those with no word where a number or date belongs */
    int split_rows;   /* rows that hold the separator */
    int row_count;
    Row rows[SAMPLE_ROWS];
} Reading;

typedef struct Tally {
    int values;
    int labels;
    int typed_columns;
} Tally;

const char *delimiter_name(char delimiter)
{
    static char names[256][4];
    char *name = names[(unsigned char)delimiter];

    snprintf(name, sizeof names[0], "\"%c\"", delimiter);
    return delimiter == '\t' ? "tab" : name;
}

static int shown_length(Field field)
{
    return field.length < SHOWN_BYTES ? (int)field.length : SHOWN_BYTES;
}

/* False if more input is needed to see enough rows. */
static bool read_rows(Reading *reading)
{
    const char *at = reading->input->start;
    size_t line = 1;

    reading->row_count = reading->split_rows = 0;
    while (reading->row_count < SAMPLE_ROWS) {
        Row *row = &reading->rows[reading->row_count];
        Split split = split_record(reading->layout.syntax, at, reading->input->end, &row->record);

        if (split == SPLIT_INCOMPLETE)
            break;
        at += row->record.size;
        row->end = at;
        row->line = line;
        row->malformed = split != SPLIT_DONE;
        line += row->record.lines;
        if (!record_is_empty(&row->record, reading->table->column_count)) {
            reading->row_count++;
            reading->split_rows += row->record.count > 1;
        }
    }
    return reading->row_count >= ENOUGH_ROWS;
}

static bool fits(const Layout *layout, const Row *row)
{
    return !row->malformed && row->record.count >= layout->column_count &&
           row->record.last_value <= layout->column_count;
}

static Tally weigh_row(const Layout *layout, const Row *row)
{
    Tally tally = {0};

    for (int i = 0; i < layout->column_count && i < row->record.count; i++) {
        Evidence evidence = weigh_field(layout->columns[i], row->record.fields[i]);

        tally.values += evidence == EVIDENCE_VALUE;
        tally.labels += evidence == EVIDENCE_LABEL;
        tally.typed_columns += layout->columns[i]->kind != KIND_ANY;
    }
    return tally;
}

static void map_by_position(Reading *reading)
{
    reading->layout.column_count = reading->table->column_count;
    for (int i = 0; i < reading->table->column_count; i++)
        reading->layout.columns[i] = &reading->table->columns[i];
}

static bool map_by_name(Reading *reading, const Row *row)
{
    if (row->malformed || row->record.last_value > reading->table->column_count)
        return false;
    reading->layout.column_count = row->record.last_value;
    for (int i = 0; i < row->record.last_value; i++) {
        reading->layout.columns[i] = table_column_named(reading->table, row->record.fields[i]);
        if (!reading->layout.columns[i])
            return false;
    }
    return true;
}

/* A title does not have the shape of a row, or is a lone remark that a spreadsheet padded with separators. */
static bool only_titles_above(const Reading *reading, int header)
{
    const Layout *layout = &reading->layout;

    for (const Row *row = reading->rows; row < reading->rows + header; row++) {
        Tally tally = weigh_row(layout, row);

        if (tally.values > 0 && tally.labels == 0 && row->record.values > 1)
            return false;
        if (fits(layout, row) && tally.labels == 0 && (row->record.values > 1 || layout->column_count == 1))
            return false;
    }
    return true;
}

static int search_depth(const Reading *reading)
{
    if (reading->options->header == HEADER_ABSENT)
        return 0;
    return reading->row_count < HEADER_SEARCH_ROWS ? reading->row_count : HEADER_SEARCH_ROWS;
}

/* Takes the row that names the most columns, since a title may happen to be a column's name. */
static void find_named_header(Reading *reading)
{
    int most_names = 0;

    reading->header = -1;
    for (int i = 0; i < search_depth(reading); i++) {
        const Row *row = &reading->rows[i];

        if (row->record.last_value > most_names && map_by_name(reading, row) &&
            only_titles_above(reading, i) &&
            (i == 0 || row->record.last_value > 1 || reading->table->column_count == 1)) {
            most_names = row->record.last_value;
            reading->header = i;
        }
    }
    reading->named = reading->header >= 0 && map_by_name(reading, &reading->rows[reading->header]);
    if (!reading->named)
        map_by_position(reading);
}

static void score(Reading *reading)
{
    find_named_header(reading);
    for (int i = reading->named ? reading->header : 0; i < reading->row_count; i++) {
        if (fits(&reading->layout, &reading->rows[i])) {
            reading->fitting_rows++;
            reading->typed_rows += weigh_row(&reading->layout, &reading->rows[i]).labels == 0;
        }
    }
}

/* Positive if a is the better reading. */
static int compare_readings(const Reading *a, const Reading *b)
{
    int a_names = a->named ? a->layout.column_count : 0;
    int b_names = b->named ? b->layout.column_count : 0;

    if (a_names != b_names)
        return a_names - b_names;
    if (a->fitting_rows != b->fitting_rows)
        return a->fitting_rows - b->fitting_rows;
    if (a->typed_rows != b->typed_rows)
        return a->typed_rows - b->typed_rows;
    return a->split_rows - b->split_rows;
}

static void refuse_rival(const Reading *best, const Reading *rival)
{
    const char *name = delimiter_name(rival->layout.syntax.delimiter);

    if (best->split_rows == 0 && !best->named && best->fitting_rows > 0 &&
        rival->split_rows == rival->row_count)
        fatal("%s: every row holds %s, but table %s has one column; if that is part of the values, give "
              "--delimiter %s",
              best->input->name, name, best->table->sql_name, delimiter_name(best->layout.syntax.delimiter));
    if (!best->named && rival->split_rows > 0 && best->split_rows > 0 &&
        2 * rival->fitting_rows > rival->row_count && 2 * rival->typed_rows >= best->typed_rows)
        fatal("%s: both %s and %s split the rows into the table's %d columns; choose with --delimiter",
              best->input->name, delimiter_name(best->layout.syntax.delimiter), name,
              best->table->column_count);
}

static int count_names(const Reading *reading, const Row *row)
{
    int names = 0;

    for (int i = 0; i < row->record.last_value && i < MAX_FIELDS; i++)
        names += table_column_named(reading->table, row->record.fields[i]) != NULL;
    return names;
}

/* A header with unknown names is read by position, provided that its known names stand in their places. */
static void accept_unnamed_header(Reading *reading, int header)
{
    const Row *row = &reading->rows[header];
    const Table *table = reading->table;
    const Field *unknown = NULL;
    bool misplaced = false;

    for (int i = 0; i < row->record.last_value && i < MAX_FIELDS; i++) {
        const Column *column = table_column_named(table, row->record.fields[i]);

        if (!column && !unknown)
            unknown = &row->record.fields[i];
        misplaced |= column ? column - table->columns != i : false;
    }
    if (unknown && (misplaced || (!fits(&reading->layout, row) && count_names(reading, row) > 0)))
        fatal("%s, line %zu: the header names \"%.*s\", which is not a column that table %s can load",
              reading->input->name, row->line, shown_length(*unknown), unknown->text, table->sql_name);
    note("%s: line %zu is a header with other names than the table's; fields are taken in the table's order",
         reading->input->name, row->line);
    reading->header = header;
}

static bool has_repeated_field(const Row *row)
{
    const Field *fields = row->record.fields;

    for (int i = 0; i < row->record.last_value; i++)
        for (int j = 0; j < i; j++)
            if (fields[i].length == fields[j].length &&
                memcmp(fields[i].text, fields[j].text, fields[i].length) == 0)
                return true;
    return false;
}

static void find_unnamed_header(Reading *reading)
{
    bool is_promised = reading->options->header == HEADER_PRESENT;
    int depth = search_depth(reading);
    int at = 0;

    while (at < depth && count_names(reading, &reading->rows[at]) < 2 &&
           !(fits(&reading->layout, &reading->rows[at]) &&
             (reading->rows[at].record.values > 1 || reading->layout.column_count == 1)))
        at++;
    if (at == depth || !only_titles_above(reading, at))
        at = 0;
    if (depth == 0)
        return;

    const Row *row = &reading->rows[at];
    Tally tally = weigh_row(&reading->layout, row);
    int names = count_names(reading, row);
    bool all_labels = fits(&reading->layout, row) && tally.labels > 0 && tally.labels == tally.typed_columns;

    if (tally.values > 0 && names < 2) {
        if (is_promised)
            accept_unnamed_header(reading, 0);
    } else if (is_promised || (names >= 2 && tally.values == 0) || (all_labels && names > 0) ||
               (all_labels && tally.labels > 1 && !has_repeated_field(row))) {
        accept_unnamed_header(reading, at);
    } else if (all_labels || names > 0) {
        fatal("%s, line %zu: cannot tell whether this is a header or a row, because %s; give --header or "
              "--no-header",
              reading->input->name, row->line,
              names > 0 ? "only some of its fields name columns"
                        : "it neither names the columns nor fits their types");
    } else if (tally.typed_columns == 0 && fits(&reading->layout, &reading->rows[0])) {
        note("%s: line %zu names no column, so it is loaded as a row (--header skips it)",
             reading->input->name, reading->rows[0].line);
    }
}

static void skip_header(Reading *reading)
{
    const Row *row = &reading->rows[reading->header];
    const char *file = reading->input->name;
    Layout *layout = &reading->layout;

    for (int i = 0; i < layout->column_count; i++)
        for (int j = 0; j < i; j++)
            if (layout->columns[i] == layout->columns[j])
                fatal("%s, line %zu: the header names column %s twice", file, row->line,
                      layout->columns[i]->name);
    layout->skipped_size = row->end - reading->input->start;
    layout->skipped_lines = row->line - 1 + row->record.lines;
    if (reading->header > 0)
        note("%s: skipped the title above the header on line %zu", file, row->line);
    if (layout->column_count < reading->table->column_count)
        note("%s: the header names %d of the %d columns; the others get their defaults", file,
             layout->column_count, reading->table->column_count);
}

/* Only a majority makes a trailing separator: on a few rows it means a separator inside a value. */
static int count_trailing(const Reading *reading)
{
    const Layout *layout = &reading->layout;
    const Row *first = &reading->rows[reading->header + 1];
    const Row *end = &reading->rows[reading->row_count];

    for (const Row *candidate = first; candidate < end; candidate++) {
        int votes = 0;

        for (const Row *row = first; row < end; row++)
            if (fits(layout, row))
                votes += row->record.count == candidate->record.count ? 1 : -1;
        if (votes > 0)
            return candidate->record.count - layout->column_count;
    }
    return 0;
}

/* Values that COPY would take without complaint, though perhaps not as they were meant. */
static void refuse_ambiguous_values(const Reading *reading)
{
    const Layout *layout = &reading->layout;

    for (const Row *row = &reading->rows[reading->header + 1]; row < &reading->rows[reading->row_count];
         row++) {
        for (int i = 0; i < layout->column_count && fits(layout, row); i++) {
            Field field = row->record.fields[i];
            const char *advice = NULL;

            if (!reading->options->date_order && layout->columns[i]->kind == KIND_DATE &&
                date_needs_order(field))
                advice = "does not start with a four-digit year; give --date-order dmy, mdy or ymd";
            if (!reading->options->null_text && !field.quoted && field.length == 2 &&
                memcmp(field.text, "\\N", 2) == 0)
                advice = "may stand for NULL; give --null '\\N' if it does, or --null '' if not";
            if (advice)
                fatal("%s, line %zu, column %s: \"%.*s\" %s", reading->input->name, row->line,
                      layout->columns[i]->name, shown_length(field), field.text, advice);
        }
    }
}

static bool quotes_typed_values(const Reading *reading)
{
    const Layout *layout = &reading->layout;

    for (const Row *row = &reading->rows[reading->header + 1]; row < &reading->rows[reading->row_count];
         row++)
        for (int i = 0; i < layout->column_count && fits(layout, row); i++)
            if (row->record.fields[i].quoted && layout->columns[i]->kind != KIND_ANY &&
                (layout->columns[i]->kind == KIND_NUMBER || row->record.fields[i].length == 0))
                return true;
    return false;
}

/* Files typed by hand have "a, b, c".  A reading stays spaced only if no row contradicts it. */
static bool read_spaced_or_plain(Reading *reading)
{
    bool enough = read_rows(reading);
    int spaced_rows = 0;
    bool contradicted = false;

    for (int i = 0; i < reading->row_count; i++) {
        spaced_rows += reading->rows[i].record.spaced;
        contradicted |= reading->rows[i].record.unspaced;
    }
    if (!reading->layout.syntax.spaced || (2 * spaced_rows > reading->row_count && !contradicted))
        return enough;
    reading->layout.syntax.spaced = false;
    return read_rows(reading);
}

static bool read_all(Reading *readings, int count)
{
    bool enough = true;

    for (int i = 0; i < count; i++)
        enough &= read_spaced_or_plain(&readings[i]);
    return enough;
}

void detect_layout(Input *input, const Table *table, const LoadOptions *options, Layout *layout)
{
    int count = options->delimiter ? 1 : (int)strlen(usual_delimiters);
    const char *delimiters = options->delimiter ? &options->delimiter : usual_delimiters;
    Reading *readings = xcalloc(count, sizeof *readings);
    Reading *best = readings;

    for (int i = 0; i < count; i++) {
        readings[i].input = input;
        readings[i].table = table;
        readings[i].options = options;
        readings[i].layout.syntax = (Syntax){.delimiter = delimiters[i],
                                             .newline = input->newline,
                                             .quotes = !options->no_quotes,
                                             .spaced = !options->delimiter && strchr(",;", delimiters[i])};
    }
    while (!read_all(readings, count) && input_read_more(input))
        continue;
    for (int i = 0; i < count; i++) {
        score(&readings[i]);
        if (compare_readings(&readings[i], best) > 0)
            best = &readings[i];
    }
    for (int i = 0; i < count; i++)
        if (&readings[i] != best)
            refuse_rival(best, &readings[i]);

    if (!best->named)
        find_unnamed_header(best);
    if (best->header >= 0)
        skip_header(best);
    refuse_ambiguous_values(best);
    if (best->layout.syntax.spaced)
        note("%s: a space follows every separator, and is dropped (--delimiter %s keeps it)", input->name,
             delimiter_name(best->layout.syntax.delimiter));
    best->layout.quotes_all = quotes_typed_values(best);
    best->layout.trailing = count_trailing(best);
    best->layout.crlf = best->row_count > 0 && best->rows[best->row_count / 2].end[-2] == '\r';
    *layout = best->layout;
    free(readings);
}
