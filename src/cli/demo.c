/*
 * demo.c
 *    The "aisle demo" command: writes the generated tables to files, or loads them and starts the tour.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/demo.h"
#include "cli/progress.h"

typedef struct Destination {
    PGconn *conn;
    FILE *file;
    Progress progress;
} Destination;

static void consume_rows(void *argument, const char *bytes, size_t size, uint64_t rows)
{
    Destination *destination = argument;

    if (destination->conn && PQputCopyData(destination->conn, bytes, (int)size) < 0)
        fatal("%s", PQerrorMessage(destination->conn));
    if (destination->file && fwrite(bytes, 1, size, destination->file) != size)
        fatal("could not write to %s: %m", destination->progress.label);
    progress_advance(&destination->progress, rows);
}

static void generate(const DemoTable *table, const Dataset *data, Destination *destination)
{
    CsvWriter *csv = xcalloc(1, sizeof *csv);

    csv->consume = consume_rows;
    csv->destination = destination;
    for (const char *const *column = table->columns; *column; column++)
        csv_format(csv, "%.*s", (int)strcspn(*column, " "), *column);
    csv_end_row(csv);
    csv->rows = 0; /* the header is not progress */
    table->generate(data, csv);
    csv_flush(csv);
    free(csv);
}

static char *create_table_sql(const DemoTable *table)
{
    char *sql = format_text("CREATE TABLE %s (", table->name);

    for (const char *const *column = table->columns; *column; column++) {
        char *longer = format_text("%s\n    %s%s", sql, *column, column[1] ? "," : "\n)");

        free(sql);
        sql = longer;
    }
    return sql;
}

static FILE *create_file(const char *dir, const char *name, const char *extension)
{
    char *path = format_text("%s/%s.%s", dir, name, extension);
    FILE *file = fopen(path, "w");

    if (!file)
        fatal("could not create %s: %m", path);
    free(path);
    return file;
}

static void close_file(FILE *file, const char *dir)
{
    if (fclose(file) != 0)
        fatal("could not write to %s: %m", dir);
}

static void write_files(const Dataset *data, const char *dir)
{
    Destination destination = {.progress = progress_start(dir, " rows", dataset_rows(data))};

    if (mkdir(dir, 0777) != 0 && errno != EEXIST)
        fatal("could not create %s: %m", dir);
    for (const DemoTable *table = demo_tables; table->name; table++) {
        destination.file = create_file(dir, table->name, "csv");
        generate(table, data, &destination);
        close_file(destination.file, dir);
    }

    FILE *schema = create_file(dir, "schema", "sql");

    for (const DemoTable *table = demo_tables; table->name; table++) {
        char *sql = create_table_sql(table);

        fprintf(schema, "%s%s;\n", table == demo_tables ? "" : "\n", sql);
        free(sql);
    }
    close_file(schema, dir);
    progress_erase();
    printf("wrote schema.sql and %llu rows to %s\n", (unsigned long long)destination.progress.done, dir);
}

static void run_and_free(PGconn *conn, char *sql)
{
    run_sql(conn, sql);
    free(sql);
}

/* Replaces only the demo's own relations: without CASCADE, nothing that a user built on them is dropped. */
static void load_schema(PGconn *conn, const Dataset *data, const char *schema, const char *method)
{
    Destination destination = {.conn = conn, .progress = progress_start(method, " rows", dataset_rows(data))};
    /* FREEZE spares the twin's first queries the work of setting hint bits. */
    const char *freeze = strcmp(method, "heap") == 0 ? ", freeze" : "";

    run_and_free(conn, format_text("BEGIN; CREATE SCHEMA IF NOT EXISTS %s; SET LOCAL search_path = %s;"
                                   "SET LOCAL default_table_access_method = %s",
                                   schema, schema, method));
    run_and_free(conn, format_text("DROP MATERIALIZED VIEW IF EXISTS %s." DEMO_JOIN_INDEX, schema));
    run_and_free(conn, format_text("DROP TABLE IF EXISTS %s." DEMO_PLACED_TABLE, schema));
    for (const DemoTable *table = demo_tables; table->name; table++) {
        run_and_free(conn, format_text("DROP TABLE IF EXISTS %s.%s", schema, table->name));
        run_and_free(conn, create_table_sql(table));
        run_and_free(conn, format_text("COPY %s FROM STDIN (format csv, header%s)", table->name, freeze));
        generate(table, data, &destination);
        PQputCopyEnd(conn, NULL);
        for (PGresult *result; (result = PQgetResult(conn)); PQclear(result))
            if (PQresultStatus(result) != PGRES_COMMAND_OK)
                fatal("%s", PQerrorMessage(conn));
        run_and_free(conn, format_text("ANALYZE %s", table->name));
    }
    run_sql(conn, "COMMIT");
    progress_erase();
    printf("    %-5s  schema %-16s %5.1f s\n", method, schema,
           monotonic_seconds() - destination.progress.started);
    fflush(stdout);
}

static int load_and_tour(const Dataset *data)
{
    PGconn *conn = connect_to_target();

    run_sql(conn, "SET client_min_messages = warning; CREATE EXTENSION IF NOT EXISTS aisle");
    printf("Generating and loading four years of a supermarket chain: %llu sales to %llu customers.\n"
           "The same rows go into Aisle tables and into ordinary heap tables.  Neither has an index.\n\n",
           (unsigned long long)data->sales, (unsigned long long)data->customers);
    fflush(stdout);
    load_schema(conn, data, DEMO_SCHEMA, "aisle");
    load_schema(conn, data, DEMO_TWIN_SCHEMA, "heap");

    bool agreed = run_tour(conn);

    PQfinish(conn);
    if (!agreed)
        fatal("an answer differed from the heap twin's");
    puts("\nThe tables are yours to query:  aisle sql -c 'SELECT count(*) FROM " DEMO_SCHEMA ".sale'\n"
         "To remove them:  aisle sql -c 'DROP SCHEMA " DEMO_SCHEMA ", " DEMO_TWIN_SCHEMA " CASCADE'");
    return 0;
}

static double parse_scale(const char *text)
{
    char *end;
    double scale = strtod(text, &end);

    if (*end || !(scale > 0 && scale <= 100000))
        usage_error("--scale takes a number above 0 and up to 100000, not \"%s\"", text);
    return scale;
}

static int run_demo(int argc, char **argv)
{
    static const struct option known[] = {
        {"scale", required_argument, NULL, 's'},
        {"seed", required_argument, NULL, 'r'},
        {"write", required_argument, NULL, 'w'},
        {0},
    };
    const char *dir = NULL;
    double scale = 0.5;
    uint64_t seed = 1;
    int option;

    while ((option = next_option(argc, argv, "", known)) != -1) {
        if (option == 's')
            scale = parse_scale(optarg);
        else if (option == 'r')
            seed = integer_option("--seed", optarg, 0, INT64_MAX);
        else
            dir = optarg;
    }
    if (optind < argc)
        usage_error("unexpected argument \"%s\"", argv[optind]);

    Dataset data = dataset_at_scale(scale, seed);

    if (!dir)
        return load_and_tour(&data);
    write_files(&data, dir);
    return 0;
}

const Command demo_command = {
    .name = "demo",
    .arguments = "[--scale N] [--seed N] [--write DIR]",
    .summary = "generate a retail star schema and tour it",
    .help =
        "Loads generated sales into the schemas " DEMO_SCHEMA " and " DEMO_TWIN_SCHEMA ", replacing those\n"
        "of an earlier run, and shows queries on Aisle tables beside the same on heap tables.\n\n"
        "  --scale N     5 million sales for each unit (default: 0.5)\n"
        "  --seed N      another seed gives other rows (default: 1)\n"
        "  --write DIR   write schema.sql and a CSV file for each table instead; needs no server\n",
    .run = run_demo,
};
