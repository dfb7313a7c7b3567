/*
 * load.c
 *    Loads files into a table.  All go in one transaction, and a failure exits without committing.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/load/load.h"
#include "cli/socket.h"

typedef struct Load {
    const LoadOptions *options;
    PGconn *conn;
    Table table;
    Progress progress;
    Rejects rejects;
    bool tolerates; /* bad rows are set aside */
    int64_t rows;
} Load;

/* 0 if any input is a pipe.  A missing file is found here, before the others have been loaded. */
static uint64_t check_files(char *const *paths, int count, const char *rejects_path)
{
    uint64_t total = 0;
    bool known = true;
    struct stat status, rejects;
    bool rejects_exist = rejects_path && stat(rejects_path, &rejects) == 0 && S_ISREG(rejects.st_mode);

    for (int i = 0; i < count; i++) {
        if (strcmp(paths[i], "-") == 0 ? fstat(STDIN_FILENO, &status) : stat(paths[i], &status))
            fatal("could not open %s: %m", paths[i]);
        if (rejects_exist && status.st_dev == rejects.st_dev && status.st_ino == rejects.st_ino)
            usage_error("the rejected rows would overwrite %s, which is to be loaded", rejects_path);
        known &= S_ISREG(status.st_mode);
        total += status.st_size;
    }
    return known ? total : 0;
}

static void begin_load(Load *load)
{
    widen_local_socket(PQsocket(load->conn));
    cancel_on_interrupt(load->conn);
    run_sql(load->conn, "SET client_encoding = 'UTF8'; BEGIN");
    if (load->tolerates)
        run_sql(load->conn, "SET CONSTRAINTS ALL IMMEDIATE");
}

static Failure send_file(Load *load, Input *input, const Layout *layout)
{
    Copy copy = copy_prepare(load->conn, input->name, &load->table, layout);
    Failure failure = stream_rows(&copy, input, load->tolerates ? &load->rejects : NULL, &load->rows);

    free(copy.statement);
    return failure;
}

/*
 * A file's first thousands separator can come long after its first chunk.  To look for it in every file would
 * slow the clean ones, so the load is tried again if the whole file shows what that chunk did not.
 */
static Failure send_file_again(Load *load, File *file, const Layout *first, Failure failure)
{
    Input input = input_open(file, &load->options->rules, NULL);
    Layout *layout = memcpy(xcalloc(1, sizeof *layout), first, sizeof *first);
    bool differs = false;

    survey_spellings(&input, load->options, true, layout);
    for (int i = 0; i < layout->column_count; i++)
        differs |= layout->respelled[i] > first->respelled[i] ||
                   layout->slots[i].readings != first->slots[i].readings;
    if (differs || layout->quotes_typed_values != first->quotes_typed_values) {
        run_sql(load->conn, "ROLLBACK TO file");
        failure_free(&failure);
        failure = send_file(load, &input, layout);
    }
    input_close(&input);
    free(layout);
    return failure;
}

static void load_file(Load *load, File *file, Layout *layout)
{
    const LoadOptions *options = load->options;
    Input input = input_open(file, &options->rules, &load->progress);
    int64_t rows_before = load->rows;

    if (!options->creates)
        detect_layout(&input, &load->table, options, layout);
    survey_spellings(&input, options, load->tolerates && source_is_repeatable(input.source), layout);
    run_sql(load->conn, "SAVEPOINT file");

    Failure failure = send_file(load, &input, layout);

    if (failure.may_be_spelling && !load->tolerates && source_is_repeatable(input.source)) {
        load->rows = rows_before;
        failure = send_file_again(load, file, layout, failure);
    }
    if (failure.message)
        fail_load(failure);
    run_sql(load->conn, "RELEASE file");
    input_close(&input);
    if (file->spool)
        fclose(file->spool);
}

Totals load_files(const LoadOptions *options, const char *table_name, char *const *paths, int path_count)
{
    uint64_t size = check_files(paths, path_count, options->rejects_path);
    File *files = xcalloc(path_count, sizeof *files);
    Layout *layouts = xcalloc(options->creates ? path_count : 1, sizeof *layouts);
    Load load = {.options = options,
                 .conn = connect_to_target(),
                 .rejects = {.path = options->rejects_path, .limit = options->rules.max_errors},
                 .tolerates = options->rules.max_errors != 0 || options->rejects_path};

    for (int i = 0; i < path_count; i++)
        files[i].path = paths[i];
    begin_load(&load);
    load.table = options->creates
                     ? create_table_for(load.conn, table_name, options, files, path_count, layouts)
                     : table_open(load.conn, table_name);
    if (load.rejects.path && !(load.rejects.file = fopen(load.rejects.path, "we")))
        fatal("could not create %s: %m", load.rejects.path);
    load.progress = progress_start(load.table.sql_name, "B", size);
    for (int i = 0; i < path_count; i++)
        load_file(&load, &files[i], &layouts[options->creates ? i : 0]);
    if (load.rejects.file && fclose(load.rejects.file) != 0)
        fatal("could not write %s: %m; nothing was loaded", load.rejects.path);
    run_sql(load.conn, "COMMIT");
    progress_erase();
    printf("loaded %lld row%s into %s", (long long)load.rows, load.rows == 1 ? "" : "s", load.table.sql_name);
    printf(load.rejects.count ? ", and rejected %lld\n" : "\n", (long long)load.rejects.count);
    table_close(&load.table);
    PQfinish(load.conn);
    free(layouts);
    free(files);
    return (Totals){load.rows, load.rejects.count};
}
