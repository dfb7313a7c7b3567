/*
 * answer.c
 *    Decides whether two answers to one query are the same.
 *
 * Values are compared by DuckDB's type for the column: exactly, but for the spelling, unless it is a float.
 * Rows that the query leaves unordered may come in any order.  Where LIMIT or OFFSET cuts through such rows,
 * each system may pick its own, and Aisle's are looked up in DuckDB's uncut answer.
 */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bench.h"

typedef enum Kind {
    KIND_TEXT,
    KIND_DECIMAL,
    KIND_DOUBLE,
    KIND_REAL,
    KIND_BOOLEAN,
    KIND_MOMENT
} Kind;

typedef struct Shape {
    int width;
    char **names;
    Kind *kinds;
} Shape;

typedef char **Row;

/* The cells point into the CSV text. */
typedef struct Rows {
    size_t count;
    Row *rows;
} Rows;

char cut_field(char **text)
{
    char *in = *text;
    char *out = in;
    bool quoted = false;

    for (; *in && (quoted || (*in != ',' && *in != '\n')); in++) {
        if (*in == '"' && quoted && in[1] == '"')
            *out++ = *in++;
        else if (*in == '"')
            quoted = !quoted;
        else if (quoted || *in != '\r')
            *out++ = *in;
    }

    char ender = *in;

    *out = '\0';
    *text = in + (ender != '\0');
    return ender;
}

static void drop_suffix(char *text, const char *suffix)
{
    size_t length = strlen(text);

    if (length >= strlen(suffix) && strcmp(text + length - strlen(suffix), suffix) == 0)
        text[length - strlen(suffix)] = '\0';
}

void drop_trailing(char *text, char byte)
{
    for (size_t length = strlen(text); length > 0 && text[length - 1] == byte;)
        text[--length] = '\0';
}

static void normalize(char *cell, Kind kind)
{
    if (kind == KIND_TEXT) {
        drop_trailing(cell, ' '); /* DuckDB does not pad char(n) */
    } else if (kind == KIND_DECIMAL && strchr(cell, '.')) {
        drop_trailing(cell, '0');
        drop_suffix(cell, ".");
    } else if (kind == KIND_BOOLEAN && *cell) {
        cell[1] = '\0';
    } else if (kind == KIND_MOMENT) {
        drop_suffix(cell, "+00");
        drop_suffix(cell, " 00:00:00");
    }
}

static Rows parse_rows(char *csv, const Shape *shape)
{
    Rows parsed = {0};

    for (size_t capacity = 0; *csv;) {
        Row row = xcalloc(shape->width, sizeof(char *));

        for (int column = 0; column < shape->width; column++) {
            row[column] = csv;
            if ((cut_field(&csv) == ',') != (column + 1 < shape->width))
                fatal("an answer does not have the %d columns that DuckDB describes", shape->width);
            normalize(row[column], shape->kinds[column]);
        }
        if (parsed.count == capacity) {
            capacity = 2 * capacity + 16;
            parsed.rows = xrealloc(parsed.rows, capacity * sizeof(Row));
        }
        parsed.rows[parsed.count++] = row;
    }
    return parsed;
}

static void free_rows(Rows rows)
{
    for (size_t i = 0; i < rows.count; i++)
        free(rows.rows[i]);
    free(rows.rows);
}

static Kind kind_of(const char *type)
{
    if (strcmp(type, "DOUBLE") == 0)
        return KIND_DOUBLE;
    if (strcmp(type, "FLOAT") == 0)
        return KIND_REAL;
    if (strcmp(type, "BOOLEAN") == 0)
        return KIND_BOOLEAN;
    if (strncmp(type, "DATE", 4) == 0 || strncmp(type, "TIMESTAMP", 9) == 0)
        return KIND_MOMENT;
    return strncmp(type, "DECIMAL", 7) == 0 || (strstr(type, "INT") && !strstr(type, "INTERVAL"))
               ? KIND_DECIMAL
               : KIND_TEXT;
}

static char *ask(Client *duckdb, char *sql)
{
    char *csv = client_query(duckdb, sql, NULL);

    if (!csv)
        fatal("DuckDB could not run: %s", sql);
    free(sql);
    return csv;
}

static Shape parse_shape(char *description)
{
    Rows columns = parse_rows(description, &(Shape){.width = 2, .kinds = (Kind[]){KIND_TEXT, KIND_TEXT}});
    Shape shape = {(int)columns.count, xcalloc(columns.count, sizeof(char *)),
                   xcalloc(columns.count, sizeof(Kind))};

    for (size_t i = 0; i < columns.count; i++) {
        shape.names[i] = columns.rows[i][0];
        shape.kinds[i] = kind_of(columns.rows[i][1]);
    }
    free_rows(columns);
    return shape;
}

static bool is_float(Kind kind)
{
    return kind == KIND_DOUBLE || kind == KIND_REAL;
}

static int compare_cells(const char *a, const char *b, Kind kind)
{
    if (!is_float(kind))
        return strcmp(a, b);

    char *a_end;
    char *b_end;
    double x = strtod(a, &a_end);
    double y = strtod(b, &b_end);

    if (*a_end || *b_end || isnan(x) || isnan(y))
        return strcasecmp(a, b);
    if (x == y || fabs(x - y) < (kind == KIND_REAL ? 1e-5 : 1e-9) * fmax(fabs(x), fabs(y)))
        return 0;
    return x < y ? -1 : 1;
}

/* Exact columns first, so that rounding cannot change the order of rows that differ in one. */
static int compare_rows(const void *a, const void *b, void *argument)
{
    const Shape *shape = argument;
    int order = 0;

    for (int floats = 0; floats < 2; floats++)
        for (int i = 0; i < shape->width && order == 0; i++)
            if (is_float(shape->kinds[i]) == floats)
                order = compare_cells((*(const Row *)a)[i], (*(const Row *)b)[i], shape->kinds[i]);
    return order;
}

static bool same_keys(Row a, Row b, const Ordering *ordering, const Shape *shape)
{
    for (const int *key = ordering->keys; key < ordering->keys + ordering->key_count; key++)
        if (compare_cells(a[*key], b[*key], shape->kinds[*key]) != 0)
            return false;
    return true;
}

/* Sorts both.  Each row of whole accounts for one row of part at most. */
static bool contains(Rows whole, Rows part, Shape *shape)
{
    size_t found = 0;

    qsort_r(whole.rows, whole.count, sizeof(Row), compare_rows, shape);
    qsort_r(part.rows, part.count, sizeof(Row), compare_rows, shape);
    for (size_t i = 0; i < whole.count && found < part.count; i++)
        found += compare_rows(&whole.rows[i], &part.rows[found], shape) == 0;
    return found == part.count;
}

static size_t first_difference(Rows aisle, Rows duck, Shape *shape)
{
    size_t at = 0;

    while (at < aisle.count && compare_rows(&aisle.rows[at], &duck.rows[at], shape) == 0)
        at++;
    return at;
}

static void show_row(const char *system, Row row, const Shape *shape)
{
    fprintf(stderr, "%8s:", system);
    for (int i = 0; i < shape->width; i++)
        fprintf(stderr, "%s%s", i ? " | " : " ", row[i]);
    fputc('\n', stderr);
}

static bool differ_at(size_t at, Rows aisle, Rows duck, const Shape *shape)
{
    show_row("Aisle", aisle.rows[at], shape);
    show_row("DuckDB", duck.rows[at], shape);
    return false;
}

static bool in_uncut_answer(Client *duckdb, const char *sql, const Ordering *ordering, Rows aisle,
                            Shape *shape)
{
    char *csv = ask(duckdb, format_text("%.*s", (int)ordering->unlimited_size, sql));
    Rows uncut = parse_rows(csv, shape);
    bool found = uncut.count > 0 && contains(uncut, aisle, shape);

    free_rows(uncut);
    free(csv);
    return found;
}

static bool agree_but_for_ties(Client *duckdb, const char *sql, const Ordering *ordering, Rows aisle,
                               Rows duck, Shape *shape)
{
    for (size_t at = 0; at < aisle.count; at++)
        if (!same_keys(aisle.rows[at], duck.rows[at], ordering, shape))
            return differ_at(at, aisle, duck, shape);
    /* With equal keys row for row, equal sets of rows can differ only in the order of ties. */
    if (contains(duck, aisle, shape))
        return true;
    /* Which rows a hidden key lets through cannot be told, so they must be the same. */
    if (ordering->is_cut && !ordering->hidden_keys && in_uncut_answer(duckdb, sql, ordering, aisle, shape))
        return true;
    return differ_at(first_difference(aisle, duck, shape), aisle, duck, shape);
}

bool answers_agree(Client *duckdb, const char *sql, char *aisle_csv, char *duckdb_csv, const char **verdict)
{
    char *description = ask(duckdb, format_text("SELECT column_name, column_type FROM (DESCRIBE %s)", sql));
    Shape shape = parse_shape(description);
    Ordering ordering = find_ordering(sql, shape.names, shape.width);
    Rows aisle = parse_rows(aisle_csv, &shape);
    Rows duck = parse_rows(duckdb_csv, &shape);
    bool agree = aisle.count == duck.count;

    *verdict = aisle.count > 0 ? "equal" : "equal (no rows)";
    if (!agree) {
        fprintf(stderr, "   Aisle: %zu rows\n  DuckDB: %zu rows\n", aisle.count, duck.count);
    } else if (first_difference(aisle, duck, &shape) < aisle.count) {
        agree = agree_but_for_ties(duckdb, sql, &ordering, aisle, duck, &shape);
        *verdict = ordering.hidden_keys ? "equal (order not checked)" : "equal but for ties";
    }
    if (!agree)
        *verdict = "DIFFERENT";
    free_rows(aisle);
    free_rows(duck);
    free(shape.names);
    free(shape.kinds);
    free(description);
    return agree;
}
