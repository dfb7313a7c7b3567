/*
 * demo_tour.c
 *    The tour's steps, and how one is shown.  A new feature adds a row to the table of steps.
 */
#include <math.h>
#include <string.h>

#include "cli/demo.h"
#include "cli/progress.h"

typedef struct Step {
    const char *title;
    const char *explanation;
    const char *sql;
    bool on_twin; /* also run it on the heap tables and compare; the query must fix the order of its rows */
    const char *commands[2]; /* run before the query, each in a transaction of its own */
    const char *twin_sql;    /* if the heap tables need another query */
    bool needs_nodes;        /* such steps come last, so that the numbers have no gap */
} Step;

#define PRODUCT_QUERY                                                                                        \
    "SELECT count(*) AS sales, sum(amount) AS revenue\n"                                                     \
    "FROM sale\n"                                                                                            \
    "WHERE product_id BETWEEN 300 AND 309"

#define REGION_QUERY(table)                                                                                  \
    "SELECT region, count(DISTINCT store_id) AS stores, sum(amount) AS revenue\n"                            \
    "FROM " table " JOIN store USING (store_id)\n"                                                           \
    "GROUP BY region ORDER BY revenue DESC, region LIMIT 4"

#define STORE_QUERY(table)                                                                                   \
    "SELECT count(*) AS sales, sum(amount) AS revenue\n"                                                     \
    "FROM " table "\n"                                                                                       \
    "WHERE store_id = 1"

static const Step steps[] = {
    {"Columns pack tightly", "Each column is stored apart, in the encoding that suits its values.",
     "SELECT table_name, rows, pg_size_pretty(bytes) AS size,\n"
     "       pg_size_pretty(pg_table_size('" DEMO_TWIN_SCHEMA ".sale')) AS size_on_heap\n"
     "FROM aisle.tables\n"
     "WHERE table_name = 'sale'::regclass",
     false},
    {"A sign over every aisle",
     "Zone maps record the range of each column in each run of rows.  They need no DDL.",
     "SELECT extent, rows, minimum, maximum, encoding, bytes\n"
     "FROM aisle.zone_maps\n"
     "WHERE table_name = 'sale'::regclass AND column_name = 'sale_date'\n"
     "ORDER BY extent LIMIT 4",
     false},
    {"One day of four years", "The scan reads the signs and walks past every block that cannot hold the day.",
     "SELECT payment, count(*) AS sales, sum(amount) AS revenue\n"
     "FROM sale\n"
     "WHERE sale_date = '2024-06-15'\n"
     "GROUP BY payment ORDER BY payment",
     true},
    {"Skipping through an expression",
     "A cast or date_trunc keeps the order of its input, so it skips blocks too.",
     "SELECT count(*) AS sales, count(customer_id) AS with_card, max(amount) AS largest\n"
     "FROM sale\n"
     "WHERE date_trunc('month', sold_at) = '2023-12-01'",
     true},
    {"Skipping through a join", "The filter is on the calendar.  The dates that pass it prune the sales.",
     "SELECT region, sum(amount) AS revenue\n"
     "FROM sale JOIN day ON day_date = sale_date JOIN store USING (store_id)\n"
     "WHERE year = 2025 AND quarter = 1 AND is_weekend\n"
     "GROUP BY region ORDER BY revenue DESC, region LIMIT 4",
     true},
    {"Nothing to skip",
     "Every row counts here.  Threads work on vectors of values, and the money stays exact.",
     "SELECT department, sum(amount) AS revenue, sum(amount - cost) AS margin\n"
     "FROM sale JOIN product USING (product_id)\n"
     "GROUP BY department ORDER BY revenue DESC, department LIMIT 4",
     true},
    {"Many groups",
     "One group for each customer, on sparse 64-bit keys, and only the top of the list is kept.",
     "SELECT customer_id, count(*) AS sales, sum(amount) AS spent\n"
     "FROM sale\n"
     "WHERE customer_id IS NOT NULL\n"
     "GROUP BY customer_id ORDER BY spent DESC, customer_id LIMIT 3",
     true},
    {"Subqueries and windows",
     "They run in the engine too: the subquery becomes a join, and the rank a partial sort.",
     "SELECT region, store_name, revenue\n"
     "FROM (SELECT region, store_name, sum(amount) AS revenue,\n"
     "             rank() OVER (PARTITION BY region ORDER BY sum(amount) DESC) AS place\n"
     "      FROM sale JOIN store USING (store_id)\n"
     "      WHERE product_id IN (SELECT product_id FROM product WHERE department = 'Dairy')\n"
     "      GROUP BY region, store_name) ranked\n"
     "WHERE place = 1\n"
     "ORDER BY revenue DESC, store_name LIMIT 3",
     true},
    {"Scattered goods", "The sales are in time order, so every block may hold any product.", PRODUCT_QUERY,
     true},
    {"Restocking the aisles",
     "Grooming reorders the rows, online, so that either key skips most blocks.  There is no second copy.",
     PRODUCT_QUERY,
     true,
     {"ALTER TABLE sale SET (organize_on = 'sale_date, product_id')", "CALL aisle.groom('sale')"}},
    {"A join that is already done",
     "A join index stores joins and sums.  A query uses it without naming it, and no write leaves it behind.",
     "SELECT department, sum(amount) AS revenue, sum(amount - cost) AS margin\n"
     "FROM sale JOIN product USING (product_id)\n"
     "GROUP BY department ORDER BY revenue DESC, department LIMIT 4",
     true,
     {"CREATE MATERIALIZED VIEW " DEMO_JOIN_INDEX " WITH (join_index) AS\n"
      "    SELECT department, product_id, sum(amount) AS revenue, sum(amount - cost) AS margin\n"
      "    FROM sale JOIN product USING (product_id) GROUP BY 1, 2"}},
    {"Many hands",
     "On the grid each node joins and adds up its own sales.  Only the stores and the totals travel.",
     REGION_QUERY(DEMO_PLACED_TABLE),
     true,
     {"CREATE TABLE " DEMO_PLACED_TABLE " USING aisle WITH (distribute_on = 'store_id') AS TABLE sale"},
     REGION_QUERY("sale"),
     .needs_nodes = true},
    {"One store, one node", "The key tells which node has the store's sales.  The others are not asked.",
     STORE_QUERY(DEMO_PLACED_TABLE), true, .twin_sql = STORE_QUERY("sale"), .needs_nodes = true},
};

typedef struct Answer {
    PGresult *rows;
    double milliseconds;
} Answer;

/* The better of two runs, so that neither side pays for cold caches. */
static Answer time_query(PGconn *conn, const char *sql)
{
    Answer answer = {.milliseconds = INFINITY};

    for (int run = 0; run < 2; run++) {
        PQclear(answer.rows);

        double start = monotonic_seconds();

        answer.rows = run_query(conn, sql, 0, NULL);
        answer.milliseconds = fmin(answer.milliseconds, 1000 * (monotonic_seconds() - start));
    }
    return answer;
}

static bool same_rows(const PGresult *a, const PGresult *b)
{
    if (PQntuples(a) != PQntuples(b) || PQnfields(a) != PQnfields(b))
        return false;
    for (int row = 0; row < PQntuples(a); row++)
        for (int column = 0; column < PQnfields(a); column++)
            if (PQgetisnull(a, row, column) != PQgetisnull(b, row, column) ||
                strcmp(PQgetvalue(a, row, column), PQgetvalue(b, row, column)) != 0)
                return false;
    return true;
}

static void print_sql(const char *sql)
{
    for (const char *end; *(end = strchrnul(sql, '\n')); sql = end + 1)
        printf("    %.*s\n", (int)(end - sql), sql);
    printf("    %s;\n\n", sql);
}

/* Row -1 is the heading. */
static const char *cell(const PGresult *rows, int row, int column)
{
    return row < 0 ? PQfname(rows, column) : PQgetvalue(rows, row, column);
}

static int column_width(const PGresult *rows, int column)
{
    size_t width = 0;

    for (int row = -1; row < PQntuples(rows); row++)
        if (strlen(cell(rows, row, column)) > width)
            width = strlen(cell(rows, row, column));
    return (int)width;
}

static void print_rows(const PGresult *rows)
{
    for (int row = -1; row < PQntuples(rows); row++) {
        for (int column = 0; column < PQnfields(rows); column++)
            printf("%s%*s", column == 0 ? "    " : " | ", column_width(rows, column),
                   cell(rows, row, column));
        putchar('\n');
    }
}

static bool compare_with_twin(PGconn *conn, const char *sql, Answer answer)
{
    PGresult *last = run_query(
        conn,
        "SELECT blocks_read, blocks_total, fell_back, nullif(nodes_used, 0), pg_size_pretty(bytes_moved) "
        "FROM aisle.last_query",
        0, NULL);

    printf("\n    aisle %8.1f ms", answer.milliseconds);
    if (PQntuples(last) == 1) {
        printf("   read %s of %s blocks", PQgetvalue(last, 0, 0), PQgetvalue(last, 0, 1));
        if (!PQgetisnull(last, 0, 3))
            printf("; nodes used: %s; moved %s", PQgetvalue(last, 0, 3), PQgetvalue(last, 0, 4));
        if (!PQgetisnull(last, 0, 2))
            printf("; left the engine: %s", PQgetvalue(last, 0, 2));
    }
    putchar('\n');
    fflush(stdout);
    PQclear(last);
    run_sql(conn, "SET search_path = " DEMO_TWIN_SCHEMA);

    Answer twin = time_query(conn, sql);
    bool agreed = same_rows(answer.rows, twin.rows);

    printf("    heap  %8.1f ms   %.1f times as long, %s\n", twin.milliseconds,
           twin.milliseconds / answer.milliseconds, agreed ? "same answer" : "DIFFERENT ANSWER:");
    if (!agreed)
        print_rows(twin.rows);
    PQclear(twin.rows);
    return agreed;
}

static void run_command(PGconn *conn, const char *sql)
{
    double start = monotonic_seconds();

    run_sql(conn, sql);
    printf("    %s;   -- %.0f ms\n", sql, 1000 * (monotonic_seconds() - start));
}

bool run_tour(PGconn *conn)
{
    bool agreed = true, is_grid = has_rows(conn, "SELECT FROM aisle.nodes");

    for (size_t i = 0; i < ARRAY_LENGTH(steps) && (is_grid || !steps[i].needs_nodes); i++) {
        const Step *step = &steps[i];

        printf("\n%zu. %s\n   %s\n\n", i + 1, step->title, step->explanation);
        run_sql(conn, "SET search_path = " DEMO_SCHEMA);
        for (size_t at = 0; at < ARRAY_LENGTH(step->commands) && step->commands[at]; at++)
            run_command(conn, step->commands[at]);
        print_sql(step->sql);

        Answer answer =
            step->on_twin ? time_query(conn, step->sql) : (Answer){run_query(conn, step->sql, 0, NULL), 0};

        print_rows(answer.rows);
        if (step->on_twin)
            agreed &= compare_with_twin(conn, step->twin_sql ? step->twin_sql : step->sql, answer);
        PQclear(answer.rows);
        fflush(stdout);
    }
    return agreed;
}
