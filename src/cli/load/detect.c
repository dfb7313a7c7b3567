/*
 * detect.c
 *    Finds a file's separator, title, header and trailing separators from its first rows.
 *
 * The rows are read once with each possible separator, and the reading that fits the table best is taken.
 * No line is skipped, and no choice between two fitting readings is made, without evidence.
 */
#include <stdlib.h>
#include <string.h>

#include "cli/load/load.h"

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
    const char *start, *end;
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
        Split split = split_record(reading->layout.rules.syntax, at, reading->input->end, &row->record);

        if (split == SPLIT_INCOMPLETE)
            break;
        row->start = at;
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
        Evidence evidence = weigh_field(layout->columns[i]->slot.kind, row->record.fields[i]);

        tally.values += evidence == EVIDENCE_VALUE;
        tally.labels += evidence == EVIDENCE_LABEL;
        tally.typed_columns += is_typed(layout->columns[i]->slot.kind);
    }
    return tally;
}

static void map_by_position(Reading *reading)
{
    reading->layout.column_count = reading->table->column_count;
    for (int i = 0; i < reading->table->column_count; i++)
        reading->layout.columns[i] = &reading->table->columns[i];
}

/* Returns how many columns the row names, or 0 if it is no header. */
static int map_by_name(Reading *reading, const Row *row)
{
    static const Column unknown = {.name = "that is not loaded"};
    Layout *layout = &reading->layout;
    int names = 0;

    if (row->malformed || row->record.last_value >= MAX_FIELDS)
        return 0;
    layout->column_count = row->record.last_value;
    for (int i = 0; i < layout->column_count; i++) {
        const Column *column = table_column_named(reading->table, row->record.fields[i]);

        if (!column && !reading->options->skips_unknown)
            return 0;
        layout->columns[i] = column ? column : &unknown;
        names += column != NULL;
    }
    return names;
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
        int names = map_by_name(reading, row);

        if (names > most_names && only_titles_above(reading, i) &&
            (i == 0 || row->record.last_value > 1 || reading->table->column_count == 1)) {
            most_names = names;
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
    const char *name = delimiter_name(rival->layout.rules.syntax.delimiter);

    if (best->split_rows == 0 && !best->named && best->fitting_rows > 0 &&
        rival->split_rows == rival->row_count)
        fatal("%s: every row holds %s, but table %s has one column; if that is part of the values, give "
              "--delimiter %s",
              best->input->name, name, best->table->sql_name,
              delimiter_name(best->layout.rules.syntax.delimiter));
    if (!best->named && rival->split_rows > 0 && best->split_rows > 0 &&
        2 * rival->fitting_rows > rival->row_count && 2 * rival->typed_rows >= best->typed_rows)
        fatal("%s: both %s and %s split the rows into the table's %d columns; choose with --delimiter",
              best->input->name, delimiter_name(best->layout.rules.syntax.delimiter), name,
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
        fatal("%s, line %zu: the header names \"%.*s\", which is not a column that table %s can load; "
              "--skip-unknown leaves such fields out",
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
    Layout *layout = &reading->layout;

    layout->header_offset = row->start - reading->input->start;
    layout->skipped_size = row->end - reading->input->start;
    layout->skipped_lines = row->line - 1 + row->record.lines;
    if (reading->header > 0)
        note("%s: skipped the title above the header on line %zu", reading->input->name, row->line);
}

static void check_named_columns(Reading *reading)
{
    const char *file = reading->input->name;
    Layout *layout = &reading->layout;
    int names = 0;

    for (int i = 0; i < layout->column_count; i++) {
        names += layout->columns[i]->sql_name != NULL;
        for (int j = 0; j < i && layout->columns[i]->sql_name; j++)
            if (layout->columns[i] == layout->columns[j])
                fatal("%s, line %zu: the header names column %s twice", file,
                      reading->rows[reading->header].line, layout->columns[i]->name);
    }
    layout->skips_fields = names < layout->column_count;
    if (names < reading->table->column_count)
        note("%s: the header names %d of the %d columns; the others get their defaults", file, names,
             reading->table->column_count);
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

/* Such a file is a program's, as "aisle unload" writes it, and its rows of empty fields are rows of nulls. */
static bool quotes_every_value(const Reading *reading)
{
    for (const Row *row = reading->rows; row < &reading->rows[reading->row_count]; row++)
        for (int i = 0; i < row->record.last_value && i < MAX_FIELDS; i++)
            if (!row->record.fields[i].quoted && row->record.fields[i].length > 0)
                return false;
    return reading->header == 0;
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
    if (!reading->layout.rules.syntax.spaced || (2 * spaced_rows > reading->row_count && !contradicted))
        return enough;
    reading->layout.rules.syntax.spaced = false;
    return read_rows(reading);
}

static bool read_all(Reading *readings, int count)
{
    bool enough = true;

    for (int i = 0; i < count; i++)
        enough &= read_spaced_or_plain(&readings[i]);
    return enough;
}

/* Returns the readings, one for each possible separator.  The caller frees them. */
static Reading *read_sample(Input *input, const Table *table, const LoadOptions *options, int *count)
{
    Syntax given = options->rules.syntax;
    const char *delimiters = given.delimiter ? &given.delimiter : usual_delimiters;

    *count = given.delimiter ? 1 : (int)strlen(usual_delimiters);

    Reading *readings = xcalloc(*count, sizeof *readings);

    for (int i = 0; i < *count; i++) {
        Syntax *syntax = &readings[i].layout.rules.syntax;

        readings[i].input = input;
        readings[i].table = table;
        readings[i].options = options;
        readings[i].header = -1;
        readings[i].layout.rules = options->rules;
        syntax->delimiter = delimiters[i];
        syntax->newline = input->newline;
        syntax->spaced = !given.delimiter && strchr(",;", delimiters[i]);
    }
    while (!read_all(readings, *count) && input_read_more(input))
        continue;
    return readings;
}

static void finish_layout(Reading *reading, Layout *layout)
{
    if (reading->header >= 0)
        skip_header(reading);
    *layout = reading->layout;
    if (layout->rules.syntax.spaced)
        note("%s: a space follows every separator, and is dropped (--delimiter %s keeps it)",
             reading->input->name, delimiter_name(layout->rules.syntax.delimiter));
    if (!layout->rules.is_netezza)
        layout->rules.trailing = count_trailing(reading);
    layout->rules.keeps_empty_rows |= quotes_every_value(reading);
    layout->crlf = reading->row_count > 0 && reading->rows[reading->row_count / 2].end[-2] == '\r';
}

void detect_layout(Input *input, const Table *table, const LoadOptions *options, Layout *layout)
{
    int count;
    Reading *readings = read_sample(input, table, options, &count), *best = readings;

    for (int i = 0; i < count; i++) {
        score(&readings[i]);
        if (compare_readings(&readings[i], best) > 0)
            best = &readings[i];
    }
    for (int i = 0; i < count; i++)
        if (&readings[i] != best)
            refuse_rival(best, &readings[i]);
    if (best->named)
        check_named_columns(best);
    else
        find_unnamed_header(best);
    finish_layout(best, layout);
    free(readings);
}

/* With no table, the columns are as many as most rows have fields. */
static void score_bare(Reading *reading)
{
    const Row *rows = reading->rows, *end = rows + reading->row_count;

    for (const Row *candidate = rows; candidate < end; candidate++) {
        int votes = 0;

        for (const Row *row = rows; row < end; row++)
            votes += !row->malformed && row->record.count == candidate->record.count;
        if (votes > reading->fitting_rows ||
            (votes == reading->fitting_rows && candidate->record.count > reading->layout.column_count)) {
            reading->fitting_rows = votes;
            reading->layout.column_count = candidate->record.count;
        }
    }
}

static bool looks_typed(Field field)
{
    return shape_of(KIND_NUMBER, field).fits || shape_of(KIND_DATE, field).fits ||
           shape_of(KIND_TIME, field).fits;
}

/* Counts the row's numbers and dates as values, and as labels its words that have only those below them. */
static Tally weigh_bare_row(const Reading *reading, const Row *row)
{
    Tally tally = {0};

    for (int i = 0; i < reading->layout.column_count && i < row->record.count; i++) {
        int typed = 0, words = 0;

        for (const Row *below = row + 1; below < reading->rows + reading->row_count; below++) {
            if (i < below->record.count && below->record.fields[i].length > 0)
                ++*(looks_typed(below->record.fields[i]) ? &typed : &words);
        }
        if (looks_typed(row->record.fields[i]))
            tally.values++;
        else if (row->record.fields[i].length > 0 && typed > words)
            tally.labels++;
    }
    return tally;
}

/* A data frame's header has no name for its first column. */
static bool is_well_filled(const Record *record, int columns)
{
    return columns == 1 || 2 * record->values > columns ||
           (record->values == columns - 1 && record->fields[0].length == 0);
}

static void find_bare_header(Reading *reading)
{
    const char *file = reading->input->name;
    int columns = reading->layout.column_count, at = 0;

    while (
        at < search_depth(reading) &&
        !(fits(&reading->layout, &reading->rows[at]) && is_well_filled(&reading->rows[at].record, columns)) &&
        weigh_bare_row(reading, &reading->rows[at]).labels < 2)
        at++;
    if (search_depth(reading) == 0)
        return;
    at = at < search_depth(reading) ? at : 0;

    /* Above the names there may be a row that groups them. */
    while (at + 1 < search_depth(reading) && fits(&reading->layout, &reading->rows[at + 1]) &&
           reading->rows[at + 1].record.values > reading->rows[at].record.values &&
           weigh_bare_row(reading, &reading->rows[at]).values == 0 &&
           weigh_bare_row(reading, &reading->rows[at + 1]).labels > 1)
        at++;

    Tally tally = weigh_bare_row(reading, &reading->rows[at]);

    if (reading->options->header == HEADER_PRESENT || (tally.labels > 0 && tally.values == 0) ||
        tally.labels > 1) {
        reading->header = at;
    } else if (tally.labels > 0 || (tally.values == 0 && at > 0)) {
        fatal("%s, line %zu: cannot tell whether this is a header or a row; give --header or --no-header",
              file, reading->rows[at].line);
    } else if (tally.values == 0) {
        note("%s: line %zu is taken as the header (--no-header loads it as a row)", file,
             reading->rows[0].line);
        reading->header = 0;
    } else {
        note("%s: line %zu has numbers or dates, so it is loaded as a row (--header takes it as the names)",
             file, reading->rows[0].line);
    }
}

bool detect_bare_layout(Input *input, const LoadOptions *options, Layout *layout, Record *header)
{
    int count, last_value = 0;
    Reading *readings = read_sample(input, &(Table){.column_count = 2}, options, &count), *best = readings;

    for (Reading *reading = readings; reading < readings + count; reading++) {
        score_bare(reading);
        if (reading->layout.column_count > 1 &&
            (best->layout.column_count == 1 || reading->fitting_rows > best->fitting_rows))
            best = reading;
    }
    if (best->row_count == 0)
        fatal("%s has no row to make a table from", input->name);
    if (best->layout.column_count >= MAX_FIELDS)
        fatal("%s: a table cannot have more than %d columns", input->name, MAX_FIELDS - 1);

    /* A last field that is always empty comes of a trailing separator. */
    for (const Row *row = best->rows; row < best->rows + best->row_count; row++)
        last_value = row->record.last_value > last_value ? row->record.last_value : last_value;
    best->layout.column_count -= last_value < best->layout.column_count;
    find_bare_header(best);

    bool has_header = best->header >= 0;

    if (has_header)
        *header = best->rows[best->header].record;
    finish_layout(best, layout);
    free(readings);
    return has_header;
}
