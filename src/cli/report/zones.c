/*
 * zones.c
 *    The section that pictures each column's zone maps.
 */
#include <math.h>
#include <string.h>

#include "cli/report/report.h"
#include "cli/report/zone_scale.h"

#define MOST_BARS 120
#define PICTURE_SIZE 600
#define LEAST_HEIGHT 16

/* By the share of the table that a lookup reads. */
#define CLUSTERED_SHARE 0.2
#define SCATTERED_SHARE 0.75

#define ZONES_WORTH_A_KEY 4

static const char pictured_tables[] = "SELECT table_name::oid AS id, * FROM aisle.tables WHERE extents > 1 "
                                      "ORDER BY bytes DESC, table_name::text";

/*
 * Each column, with the expression that orders its bounds.  Only PostgreSQL's own types are cast to, since a
 * domain's check or a user's cast would run that user's code.  For others, the order of the text must do.
 */
static const char table_columns[] =
    "WITH RECURSIVE typed AS ("
    "    SELECT attnum, attname, attcollation, atttypid AS type FROM pg_attribute "
    "    WHERE attrelid = $1::oid AND attnum > 0 AND NOT attisdropped "
    "    UNION ALL "
    "    SELECT attnum, attname, attcollation, typbasetype FROM typed JOIN pg_type ON oid = type AND typtype "
    "= 'd'), "
    "filtered AS ("
    "    SELECT column_name, sum(calls) AS calls FROM ("
    "        SELECT DISTINCT query_id, user_name, calls, column_name FROM aisle.query_log_columns "
    "        WHERE table_name IN (SELECT $1::oid UNION SELECT relid FROM pg_partition_ancestors($1::oid)) "
    "            AND used_for IN ('equality', 'range')) AS shapes GROUP BY 1) "
    "SELECT attname, calls, "
    "    position(', ' || quote_ident(attname) || ', ' IN ', ' || aisle.table_option($1::oid, 'organize_on') "
    "|| ', ') "
    "        AS key_position, "
    "    format('(%s, %L)', row_number() OVER (ORDER BY attnum) - 1, attname) AS place_and_name, "
    "        CASE WHEN typtype = 'e' "
    "                 THEN format('(SELECT enumsortorder FROM pg_enum WHERE enumtypid = %s AND enumlabel = "
    "bound)', type) "
    "             WHEN typcategory IN ('B', 'D', 'I', 'N', 'T') AND typnamespace = "
    "'pg_catalog'::regnamespace "
    "                 AND typname !~ '^reg' THEN 'bound::' || format_type(type, -1) "
    "             WHEN attcollation <> 0 THEN 'bound COLLATE ' || attcollation::regcollation "
    "             ELSE 'bound COLLATE \"C\"' END AS ordering "
    "FROM typed JOIN pg_type ON oid = type AND typtype <> 'd' LEFT JOIN filtered ON column_name = attname "
    "ORDER BY attnum";

/* A zone with values but no bounds can never be skipped, so it spans all ranks. */
static const char ranked_zones[] =
    "WITH bounds AS MATERIALIZED ("
    "    SELECT column_name, extent, rows, nulls, unnest(ARRAY[minimum, maximum]) AS bound "
    "    FROM aisle.table_zone_maps($1::oid)) "
    "SELECT place, rows, "
    "    CASE WHEN nulls = rows THEN 0 WHEN count(bound) < 2 THEN 1 ELSE min(dense_rank) END AS low, "
    "    CASE WHEN nulls = rows THEN 0 WHEN count(bound) < 2 THEN max(max(dense_rank)) OVER (PARTITION BY "
    "place) + 1 "
    "         ELSE max(dense_rank) END AS high "
    "FROM (%s) AS ranked GROUP BY place, extent, rows, nulls ORDER BY place, extent";

/* One pass ranks all the columns that are ordered as the first is. */
static void write_ranking(FILE *text, const PGresult *columns, int first, bool *is_ranked)
{
    const char *ordering = text_at(columns, first, "ordering");

    fprintf(text, "SELECT *, dense_rank() OVER (PARTITION BY place ORDER BY %s) FROM bounds JOIN (VALUES ",
            ordering);
    for (int column = first; column < PQntuples(columns); column++) {
        if (strcmp(text_at(columns, column, "ordering"), ordering) == 0) {
            fprintf(text, "%s%s", column > first ? ", " : "", text_at(columns, column, "place_and_name"));
            is_ranked[column] = true;
        }
    }
    fputs(") AS places (place, column_name) USING (column_name)", text);
}

static PGresult *read_zones(PGconn *conn, const char *table, const PGresult *columns)
{
    char *rankings;
    size_t length;
    FILE *text = open_text(&rankings, &length);
    bool *is_ranked = xcalloc(PQntuples(columns), sizeof(bool));

    for (int column = 0; column < PQntuples(columns); column++) {
        if (!is_ranked[column]) {
            fputs(column ? " UNION ALL " : "", text);
            write_ranking(text, columns, column, is_ranked);
        }
    }
    free(is_ranked);
    close_text(text);

    char *sql = format_text(ranked_zones, rankings);
    PGresult *zones = run_query(conn, sql, 1, &table);

    free(sql);
    free(rankings);
    return zones;
}

/* Where there are too many zones, the one in the middle of a run stands for it. */
static void write_picture(FILE *out, const Zone *zones, int count, double rows, const char *class)
{
    int run = (count + MOST_BARS - 1) / MOST_BARS;
    double before = 0;

    html(out, "<svg class=%s viewBox='0 0 %d %d' preserveAspectRatio=none aria-hidden=true><path d='", class,
         PICTURE_SIZE, PICTURE_SIZE);
    for (int first = 0; first < count; first += run) {
        int end = first + run < count ? first + run : count;
        const Zone *zone = &zones[(first + end) / 2];
        double left = round(PICTURE_SIZE * before / rows);
        double height = fmax(PICTURE_SIZE * (zone->top - zone->bottom), LEAST_HEIGHT);

        for (int i = first; i < end; i++)
            before += zones[i].rows;

        double width = round(PICTURE_SIZE * before / rows) - left;

        if (zone->low > 0)
            html(out, "M%.0f %.0fh%.0fv%.0fH%.0fz", left,
                 fmin(PICTURE_SIZE * (1 - zone->top), PICTURE_SIZE - height), width > 12 ? width - 3 : width,
                 height, left);
    }
    html(out, "'/></svg>");
}

static void write_column(FILE *out, const PGresult *columns, int column, Zone *zones, int count)
{
    const char *name = text_at(columns, column, "attname");
    double calls = number_at(columns, column, "calls"), rows = 0, read = 0;

    scale_zones(zones, count);
    for (int i = 0; i < count; i++) {
        rows += zones[i].rows;
        read += zones[i].rows * (zones[i].top - zones[i].bottom);
    }
    if (rows == 0)
        return;

    /* A table of few zones can do no better than to read one. */
    const char *class = read <= rows * fmax(CLUSTERED_SHARE, 1.3 / count) && count > 1 ? "good"
                        : read <= rows * SCATTERED_SHARE                               ? "fair"
                        : calls > 0 && count >= ZONES_WORTH_A_KEY                      ? "bad"
                                                                                       : "dull";

    html(out, "<figure><figcaption><b title='%s'>%s</b></figcaption>", name, name);
    write_picture(out, zones, count, rows, class);
    if (read > 0)
        html(out, "<small>a lookup reads %s</small>", percent_figure(round(read), rows).text);
    else
        html(out, "<small>has only nulls</small>");
    html(out, "<span class=tags>");
    if (number_at(columns, column, "key_position") > 0)
        html(out, "<span class='tag key'>organizing key</span>");
    if (calls > 0)
        html(out, "<span class=tag title='by %s logged queries'>filtered</span>", count_figure(calls).text);
    html(out, "</span></figure>\n");
}

static void write_panels(FILE *out, PGconn *conn, const char *table, const PGresult *columns)
{
    PGresult *found = read_zones(conn, table, columns);
    Zone *zones = xcalloc(PQntuples(found) + 1, sizeof *zones);

    for (int row = 0; row < PQntuples(found); row++)
        zones[row] = (Zone){number_at(found, row, "rows"), (int)number_at(found, row, "low"),
                            (int)number_at(found, row, "high")};
    for (int first = 0, end; first < PQntuples(found); first = end) {
        end = end_of_group(found, first, "place");
        write_column(out, columns, (int)number_at(found, first, "place"), zones + first, end - first);
    }
    free(zones);
    PQclear(found);
}

static void write_zones(FILE *out, PGconn *conn)
{
    PGresult *tables = run_query(conn, pictured_tables, 0, NULL);

    if (PQntuples(tables) > 0)
        html(out, "<p>Each picture runs through a table from left to right, with a bar from the least to the "
                  "greatest "
                  "value of each stretch. A query skips the stretches that miss its value, so <b>the emptier "
                  "the picture, "
                  "the faster a search on that column</b>. Tables of one stretch are not shown.</p>\n"
                  "<p class=legend><span><i class=good></i>clustered</span><span><i class=fair></i>partly "
                  "clustered</span>"
                  "<span><i class=dull></i>scattered</span><span><i class=bad></i>scattered in a large "
                  "table, and queries "
                  "filter on it"
                  "</span></p>\n");
    for (int row = 0; row < PQntuples(tables); row++) {
        const char *table = text_at(tables, row, "id"), *keys = text_at(tables, row, "organize_on");
        PGresult *columns = run_query(conn, table_columns, 1, &table);

        html(out, "<article><h3>%s <small>%s rows · %s · %s%s%s</small></h3><div class=panels>\n",
             text_at(tables, row, "table_name"), count_figure(number_at(tables, row, "rows")).text,
             bytes_figure(number_at(tables, row, "bytes")).text,
             *keys ? "organized on " : "in order of arrival", keys,
             strcmp(text_at(tables, row, "placement"), "controller") != 0 ? " · drawn node after node" : "");
        if (PQntuples(columns) > 0)
            write_panels(out, conn, table, columns);
        html(out, "</div></article>\n");
        PQclear(columns);
    }
    PQclear(tables);
}

const Section zones_section = {"Clustering", write_zones};
