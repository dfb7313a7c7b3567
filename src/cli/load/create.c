/*
 * create.c
 *    Makes a table for files, from every one of their values.
 *
 * A column is text unless another type gives back what each value says: 00501 and +49 are not numbers,
 * and 1.10 keeps its zero.
 */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "cli/load/load.h"

#define MAX_NAME_BYTES 63
#define SUFFIX_BYTES 5
#define INTEGER_DIGITS 9
#define BIGINT_DIGITS 18

/* What a column's values have been so far. */
typedef struct Guess {
    char name[MAX_NAME_BYTES + 1];
    int64_t values;
    bool not_number, not_date, not_time, not_boolean;
    Census numbers, dates;
    int digits, least_scale, most_scale;
    bool scale_unknown; /* an exponent, or a mark that may be either */
    bool oddly_grouped; /* 192.168.100.200, or 555 123 456 */
    bool may_be_lists;  /* "1,2", in a file that commas separate */
    uint8_t open_centuries;
    int64_t times, zones;
} Guess;

typedef struct Design {
    const Layout *layout; /* of the file being read */
    const int *positions; /* of its fields among the guesses */
    int count;
    Guess guesses[MAX_FIELDS];
} Design;

static bool is_boolean(Field field)
{
    return (field.length == 4 && strncasecmp(field.text, "true", 4) == 0) ||
           (field.length == 5 && strncasecmp(field.text, "false", 5) == 0);
}

static void try_number(Guess *guess, const Rules *rules, Field field, int64_t line)
{
    Slot slot = {KIND_NUMBER, NO_LIMIT, rules->marks};
    Shape shape = census_add(&guess->numbers, rules, &slot, field, line);

    guess->not_number = !(shape.fits & rules->marks) || shape.is_code;
    guess->scale_unknown |= shape.has_exponent || shape.ambiguous;
    guess->oddly_grouped |= (shape.separator == '.' || shape.separator == ' ') && shape.scale == 0;
    guess->may_be_lists |= shape.fits == MARK_COMMA && shape.scale > 0 && rules->syntax.delimiter == ',' &&
                           !is_single(rules->marks);
    guess->digits = shape.digits > guess->digits ? shape.digits : guess->digits;
    guess->most_scale = shape.scale > guess->most_scale ? shape.scale : guess->most_scale;
    guess->least_scale =
        shape.scale < guess->least_scale || guess->values == 1 ? shape.scale : guess->least_scale;
}

static void try_date(Guess *guess, const Rules *rules, Field field, int64_t line)
{
    Slot slot = {KIND_DATE, NO_LIMIT, rules->orders};
    Shape shape = census_add(&guess->dates, rules, &slot, field, line);

    guess->not_date = !(shape.fits & rules->orders) || shape.is_code || shape.scale > MICROSECOND_DIGITS;
    guess->open_centuries |= shape.open_centuries;
    guess->times += shape.has_time;
    guess->zones += shape.has_zone;
}

/* 12:30 could be a score, or minutes and seconds. */
static bool is_time(Field field)
{
    Shape shape = shape_of(KIND_TIME, field);

    return shape.fits && !shape.is_code && !shape.has_zone && shape.scale <= MICROSECOND_DIGITS &&
           count_byte(field.text, field.length, ':') == 2;
}

static void guess_from_row(void *context, const Field *fields, int64_t line)
{
    Design *design = context;

    for (int i = 0; i < design->layout->column_count; i++) {
        Guess *guess = &design->guesses[design->positions[i]];
        Field field = without_blanks(fields[i]);

        if (field.length == 0)
            continue;
        guess->values++;
        if (!guess->not_number)
            try_number(guess, &design->layout->rules, field, line);
        if (!guess->not_date)
            try_date(guess, &design->layout->rules, field, line);
        guess->not_time = guess->not_time || !is_time(field);
        guess->not_boolean = guess->not_boolean || !is_boolean(field);
    }
}

static bool has_one_spelling(const Census *census)
{
    return census->votes[__builtin_ctz(census_readings(census, EVERY_ORDER))] == census->recognized;
}

static void write_type(FILE *sql, const Guess *guess, bool groups_are_usual)
{
    bool is_like_money = guess->least_scale == guess->most_scale && guess->most_scale > 1;
    bool holds_numbers = !guess->not_number && has_one_spelling(&guess->numbers) &&
                         (!guess->may_be_lists || is_like_money) &&
                         (!guess->oddly_grouped || guess->most_scale > 0 || groups_are_usual);
    bool holds_dates = !guess->not_date && has_one_spelling(&guess->dates) &&
                       (census_readings(&guess->dates, EVERY_ORDER) & ~guess->open_centuries) &&
                       (guess->zones == 0 || guess->zones == guess->values);

    if (guess->values == 0)
        fputs("text", sql);
    else if (!holds_numbers)
        fputs(holds_dates           ? (guess->zones   ? "timestamptz"
                                       : guess->times ? "timestamp"
                                                      : "date")
              : !guess->not_time    ? "time"
              : !guess->not_boolean ? "boolean"
                                    : "text",
              sql);
    else if (guess->scale_unknown || guess->least_scale != guess->most_scale ||
             guess->digits + guess->most_scale > BIGINT_DIGITS)
        fputs("numeric", sql);
    else if (guess->most_scale > 0)
        fprintf(sql, "numeric(%d, %d)", BIGINT_DIGITS, guess->most_scale);
    else
        fputs(guess->digits <= INTEGER_DIGITS ? "integer" : "bigint", sql);
}

/* "Unit Price (EUR)" becomes unit_price_eur, which needs no quotes. */
static void make_name(Field field, int position, char name[MAX_NAME_BYTES + 1])
{
    size_t length = 0;
    bool has_gap = false;

    for (size_t at = 0; at < field.length; at++) {
        unsigned char byte = field.text[at];
        bool is_letter = isalnum(byte) || byte == '_' || byte >= 0x80;

        if (length >= MAX_NAME_BYTES ||
            (length + SUFFIX_BYTES + 4 >= MAX_NAME_BYTES && (byte & 0xC0) != 0x80))
            break;
        if (is_letter && has_gap && length > 0)
            name[length++] = '_';
        if (is_letter)
            name[length++] = (char)tolower(byte);
        has_gap = !is_letter;
    }
    name[length] = '\0';
    if (length == 0)
        snprintf(name, MAX_NAME_BYTES + 1, "column%d", position + 1);
}

static bool is_taken(const Design *design, const int *positions, int count, const char *name)
{
    static const char *const system_columns[] = {"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"};

    for (size_t i = 0; i < ARRAY_LENGTH(system_columns); i++) {
        if (strcmp(name, system_columns[i]) == 0)
            return true;
    }
    for (int i = 0; i < count; i++) {
        if (strcmp(name, design->guesses[positions[i]].name) == 0)
            return true;
    }
    return false;
}

/* A name that an earlier file had is the same column. */
static void place_columns(Design *design, const Layout *layout, const Record *header, const char *file,
                          int *positions)
{
    for (int i = 0; i < layout->column_count; i++) {
        char base[MAX_NAME_BYTES + 1], name[2 * MAX_NAME_BYTES];
        int position = 0;

        make_name(header && i < header->count ? header->fields[i] : (Field){0}, i, base);
        snprintf(name, sizeof name, "%s", base);
        for (int suffix = 2; is_taken(design, positions, i, name); suffix++)
            snprintf(name, sizeof name, "%s_%d", base, suffix);
        while (position < design->count && strcmp(name, design->guesses[position].name) != 0)
            position++;
        if (position == MAX_FIELDS - 1)
            fatal("%s: a table cannot have more than %d columns", file, MAX_FIELDS - 1);
        design->count += position == design->count;
        memcpy(design->guesses[position].name, name, strnlen(name, MAX_NAME_BYTES));
        positions[i] = position;
    }
}

static void run_create(PGconn *conn, const char *name, const Design *design, bool groups_are_usual)
{
    PGresult *parts =
        run_query(conn,
                  "SELECT string_agg(quote_ident(part), '.' ORDER BY at),"
                  "       CASE WHEN EXISTS (SELECT FROM pg_am WHERE amname = 'aisle') THEN ' USING aisle' END"
                  "  FROM unnest(parse_ident($1)) WITH ORDINALITY AS name (part, at)",
                  1, &name);
    char *text;
    size_t size;
    FILE *sql = open_text(&text, &size);

    for (int i = 0; i < design->count; i++) {
        const char *column = design->guesses[i].name;
        PGresult *quoted = run_query(conn, "SELECT quote_ident($1)", 1, &column);

        fprintf(sql, "%s%s ", i ? ", " : "", PQgetvalue(quoted, 0, 0));
        write_type(sql, &design->guesses[i], groups_are_usual);
        PQclear(quoted);
    }
    close_text(sql);

    char *statement =
        format_text("CREATE TABLE %s (%s)%s", PQgetvalue(parts, 0, 0), text, PQgetvalue(parts, 0, 1));

    run_sql(conn, statement);
    note("%s", statement);
    free(statement);
    free(text);
    PQclear(parts);
}

/* Before the files are read, which can take long. */
static void refuse_existing(PGconn *conn, const char *name)
{
    PGresult *found = run_query(conn, "SELECT to_regclass($1)", 1, &name);

    if (!PQgetisnull(found, 0, 0))
        fatal("table %s already exists; leave out --create to load into it", name);
    PQclear(found);
}

Table create_table_for(PGconn *conn, const char *name, const LoadOptions *options, File *files,
                       int file_count, Layout *layouts)
{
    refuse_existing(conn, name);

    Design *design = xcalloc(1, sizeof *design);
    Record *header = xcalloc(1, sizeof *header);
    int(*positions)[MAX_FIELDS] = xcalloc(file_count, sizeof *positions);

    for (int i = 0; i < file_count; i++) {
        Input input = input_open(&files[i], &options->rules, NULL);

        input_keep(&input);

        bool has_header = detect_bare_layout(&input, options, &layouts[i], header);

        if (!has_header && layouts[i].column_count == design->count) {
            for (int column = 0; column < design->count; column++)
                positions[i][column] = column;
        } else {
            place_columns(design, &layouts[i], has_header ? header : NULL, input.name, positions[i]);
        }
        design->layout = &layouts[i];
        design->positions = positions[i];
        visit_rows(&input, &layouts[i], true, guess_from_row, design);
        input_close(&input);
    }
    run_create(conn, name, design, options->rules.marks == MARK_COMMA);

    Table table = table_open(conn, name);

    for (int i = 0; i < file_count; i++) {
        for (int column = 0; column < layouts[i].column_count; column++)
            layouts[i].columns[column] = &table.columns[positions[i][column]];
    }
    free(positions);
    free(header);
    free(design);
    return table;
}
