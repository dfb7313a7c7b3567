/*
 * table.c
 *    The target table's columns, and what a field's text suggests about them.
 *
 * Types serve here only as evidence for the layout.  The server alone decides whether a value is valid.
 */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "cli/load/load.h"

/* Citus takes the COPY of a table that it distributes, and knows none of Aisle's options. */
static bool has_citus(PGconn *conn)
{
    return has_rows(conn, "SELECT FROM pg_extension WHERE extname = 'citus'");
}

Table table_open(PGconn *conn, const char *name)
{
    PGresult *rows = run_query(
        conn,
        "SELECT c.oid::regclass, m.amname = 'aisle', a.attname, quote_ident(a.attname),"
        "       t.typcategory, coalesce(base.typname, t.typname), greatest(a.atttypmod, t.typtypmod),"
        "       t.typcategory = 'D' AND EXISTS (SELECT FROM pg_constraint WHERE conrelid = c.oid"
        "           AND conkey = ARRAY[a.attnum] AND starts_with(conname, 'type_limit_of_'))"
        "  FROM pg_class c"
        "  JOIN pg_attribute a ON a.attrelid = c.oid"
        "  JOIN pg_type t ON t.oid = a.atttypid"
        "  LEFT JOIN pg_type base ON base.oid = t.typbasetype"
        "  LEFT JOIN pg_am m ON m.oid = c.relam"
        " WHERE c.oid = to_regclass($1) AND a.attnum > 0 AND a.attgenerated = ''"
        " ORDER BY a.attnum",
        1, &name);
    Table table = {.column_count = PQntuples(rows), .catalog_rows = rows};

    if (table.column_count == 0)
        fatal("table %s does not exist, or has no columns", name);
    table.sql_name = PQgetvalue(rows, 0, 0);
    table.is_aisle = *PQgetvalue(rows, 0, 1) == 't' && !has_citus(conn);
    table.columns = xcalloc(table.column_count, sizeof(Column));
    for (int i = 0; i < table.column_count; i++)
        table.columns[i] = (Column){.name = PQgetvalue(rows, i, 2),
                                    .sql_name = PQgetvalue(rows, i, 3),
                                    .slot = slot_for_type(*PQgetvalue(rows, i, 4), PQgetvalue(rows, i, 5),
                                                          (int)strtol(PQgetvalue(rows, i, 6), NULL, 10)),
                                    .is_money = strcmp(PQgetvalue(rows, i, 5), "money") == 0};
    /* Db2's TIMESTAMP(12) would lose digits. */
    for (int i = 0; i < table.column_count; i++)
        if (*PQgetvalue(rows, i, 7) == 't')
            table.columns[i].slot.limit = MICROSECOND_DIGITS;
    return table;
}

void table_close(Table *table)
{
    free(table->columns);
    PQclear(table->catalog_rows);
}

static bool is_word_break(char c)
{
    return c == ' ' || c == '_' || c == '-' || c == '\t' || c == '"' || c == '\n' || c == '\r';
}

/* "Unit Price", "unit_price" and "UnitPrice" are one name. */
static bool loosely_equal(Field field, const char *name)
{
    for (size_t at = 0;; at++, name++) {
        while (at < field.length && is_word_break(field.text[at]))
            at++;
        while (is_word_break(*name))
            name++;
        if (at == field.length || !*name)
            return at == field.length && !*name;
        if (tolower((unsigned char)field.text[at]) != tolower((unsigned char)*name))
            return false;
    }
}

const Column *table_column_named(const Table *table, Field name)
{
    const Column *found = NULL;
    int matches = 0;

    for (const Column *column = table->columns; column < table->columns + table->column_count; column++) {
        if (strlen(column->name) == name.length && memcmp(column->name, name.text, name.length) == 0)
            return column;
        if (name.length > 0 && loosely_equal(name, column->name)) {
            found = column;
            matches++;
        }
    }
    return matches == 1 ? found : NULL;
}

static bool is_one_of(Field field, const char *const *words)
{
    for (; *words; words++)
        if (loosely_equal(field, *words))
            return true;
    return false;
}

Evidence weigh_field(ValueKind kind, Field field)
{
    static const char *const numbers[] = {"nan", "inf", "infinity", NULL};
    static const char *const moments[] = {"infinity", "epoch",     "now",      "today",
                                          "tomorrow", "yesterday", "allballs", NULL};
    static const char *const truths[] = {"t", "f", "true", "false", "y", "n", "yes", "no", "on", "off", NULL};
    const char *first = field.text;
    size_t digits = 0;

    while (first < field.text + field.length && *first == ' ')
        first++;
    if (!is_typed(kind) || first == field.text + field.length)
        return EVIDENCE_NONE;
    for (size_t at = 0; at < field.length; at++)
        digits += isdigit((unsigned char)field.text[at]) != 0;

    bool is_word = isalpha((unsigned char)*first) || *first == '_' || (unsigned char)*first >= 0x80;

    switch (kind) {
    case KIND_INTEGER:
    case KIND_NUMBER:
        is_word = (is_word || memchr(field.text, ';', field.length)) && !is_one_of(field, numbers) &&
                  !shape_of(kind, field).fits;
        break;
    case KIND_DATE:
    case KIND_TIME:
    case KIND_INTERVAL:
        is_word = is_word && digits < 3 && !is_one_of(field, moments) && !(*first == 'P' && digits > 0);
        break;
    case KIND_BOOLEAN:
        is_word = is_word && !is_one_of(field, truths);
        break;
    default:
        is_word = is_word && field.length < 32;
    }
    return is_word ? EVIDENCE_LABEL : EVIDENCE_VALUE;
}
