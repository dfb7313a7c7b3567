/*
 * values.c
 *    Asks a table about the values of a column that might place its rows.
 */
#include "postgres.h"

#include "executor/spi.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "advisor/scheme.h"
#include "grid/connection.h"
#include "grid/table/node_sql.h"
#include "pg/catalog.h"

static const char *column_sql(const Table *table, AttrNumber attribute)
{
    return quote_identifier(get_attname(table->id, attribute, false));
}

static double number_in(uint64 row, int column)
{
    const char *text = SPI_getvalue(SPI_tuptable->vals[row], SPI_tuptable->tupdesc, column);

    return text ? strtod(text, NULL) : 0;
}

static double number_from(const char *query)
{
    SPI_connect();
    SPI_execute(query, true, 0);

    double number = number_in(0, 1);

    SPI_finish();
    return number;
}

/* The first rows only name the suspects, which are then counted in all. */
double commonest_share(const Table *table, AttrNumber attribute)
{
    double rows = number_from(
        psprintf("SELECT max(count) FROM (SELECT count(*) FROM %1$s WHERE %2$s IN (SELECT value FROM (SELECT "
                 "%2$s AS value FROM %1$s LIMIT 65536) AS first GROUP BY 1 ORDER BY count(*) DESC LIMIT 8) "
                 "GROUP BY %2$s) AS suspects",
                 relation_sql(table->id), column_sql(table, attribute)));

    return rows / Max(table->rows, 1);
}

bool column_determines(const Table *table, AttrNumber counted, AttrNumber key)
{
    return number_from(psprintf("SELECT count(*) - count(DISTINCT counted) FROM (SELECT DISTINCT %2$s AS "
                                "counted, %3$s AS key FROM %1$s WHERE %2$s IN (SELECT %2$s FROM %1$s WHERE "
                                "%2$s IS NOT NULL LIMIT 10000)) AS pairs",
                                relation_sql(table->id), column_sql(table, counted),
                                column_sql(table, key))) == 0;
}

/* People read these, and doubled quotes are hard to. */
static char *dollar_quoted(const char *text)
{
    return strchr(text, '$') ? quote_literal_cstr(text) : psprintf("$$%s$$", text);
}

typedef struct Share {
    const char *node;
    StringInfoData values;
    double rows;
} Share;

static Share *share_with_fewest(Share *shares, int count)
{
    Share *least = shares;

    for (int i = 1; i < count; i++)
        least = shares[i].rows < least->rows ? &shares[i] : least;
    return least;
}

/* The commonest first, each to the node with the fewest rows.  Returns the rows, or 0 past `most` values. */
static double deal_values(const char *table, const char *column, Share *shares, int count, int most)
{
    int settings = node_pin_formats();
    double rows = 0;

    SPI_connect();
    SPI_execute(psprintf("SELECT quote_literal(%2$s), count(*) FROM %1$s WHERE %2$s IS NOT NULL "
                         "GROUP BY %1$s.%2$s ORDER BY 2 DESC, 1 LIMIT %3$d",
                         table, column, most + 1),
                true, 0);
    for (uint64 row = 0; row < SPI_processed && SPI_processed <= (uint64)most; row++) {
        Share *share = share_with_fewest(shares, count);

        appendStringInfo(&share->values, "%s%s", share->values.len ? ", " : "",
                         SPI_getvalue(SPI_tuptable->vals[row], SPI_tuptable->tupdesc, 1));
        share->rows += number_in(row, 2);
        rows += number_in(row, 2);
    }
    SPI_finish();
    AtEOXact_GUC(true, settings);
    return rows;
}

/* The emptiest node also takes nulls and values that are still to come, so that no row is refused. */
char *criteria_statement(const Table *table, Scheme *scheme)
{
    const char *name = relation_sql(table->id),
               *column = column_sql(table, (AttrNumber)linitial_int(scheme->columns));
    int count = 0;
    Share *shares = palloc0(sizeof(Share) * bms_num_members(scheme->nodes));
    StringInfo named = makeStringInfo(), sql = makeStringInfo();

    for (int node = -1; (node = bms_next_member(scheme->nodes, node)) >= 0; count++) {
        shares[count].node = quote_literal_cstr(NameStr(grid_node((NodeId)node)->name));
        initStringInfo(&shares[count].values);
    }

    double rows = deal_values(name, column, shares, count, 2 * VALUES_TO_HASH * count);
    Share *rest = share_with_fewest(shares, count);

    if (rest->rows == 0)
        return NULL;
    rest->rows += Max(table->rows - rows, 0);
    scheme->fullest = 0;
    for (int i = 0; i < count; i++) {
        scheme->fullest = Max(scheme->fullest, shares[i].rows / Max(table->rows, rows));
        if (&shares[i] != rest)
            appendStringInfo(named, "%s%s", named->len ? ", " : "", shares[i].values.data);
    }
    appendStringInfo(sql, "CALL aisle.partition_by(%s", quote_literal_cstr(name));
    for (int i = 0; i < count; i++)
        appendStringInfo(
            sql, ",\n    %s, %s", shares[i].node,
            dollar_quoted(&shares[i] == rest
                              ? psprintf("%1$s NOT IN (%2$s) OR %1$s IS NULL", column, named->data)
                              : psprintf("%s IN (%s)", column, shares[i].values.data)));
    appendStringInfoChar(sql, ')');
    return sql->data;
}
