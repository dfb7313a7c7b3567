/*
 * pipeline.c
 *    Moves runs of records through their stages: cut, parsed, finished on the host, encoded, written.
 *
 * Any thread parses and encodes, in any order.  The host cuts, finishes and writes, in the order of the
 * input.  The load stops before the first record that the parser refuses, and PostgreSQL's own COPY goes on
 * from there: it raises the error, or finds the end marker.  It also puts a small remainder in the tail.
 */
#include "postgres.h"

#include <pthread.h>
#include <time.h>

#include "access/xact.h"
#include "commands/progress.h"
#include "pgstat.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "engine/runtime/pool.h"
#include "engine/text/scan.h"
#include "exec/copy/feed.h"
#include "exec/copy/host_rows.h"
#include "exec/copy/pipeline.h"
#include "exec/copy/report.h"
#include "store/extent_writer.h"
#include "store/hold.h"
#include "store/host.h"
#include "store/organizing_keys.h"
#include "store/shipping.h"

/* One host cannot read and write for more. */
#define MAX_WORKERS 16
#define MAX_RUNS (2 * MAX_WORKERS + 1)
#define MAX_RUN_VALUE_BYTES (2 * EXTENT_VALUE_BYTES)
#define MAX_FOOTPRINT ((size_t)768 * 1024 * 1024)
#define NAP_NANOSECONDS 10000000

typedef enum Stage {
    STAGE_PARSE,
    STAGE_FINISH,
    STAGE_ENCODE,
    STAGE_WRITE
} Stage;

typedef struct Run {
    TextRun cut;
    Rows rows;
    EncodedSegment *segments;
    void *parcel; /* in their place, for a table whose rows are elsewhere */
    uint64 first_row;
    size_t footprint; /* the most memory that it is likely to take */

    /* Under the lock.  The fields above belong to the thread that has taken the run. */
    Stage stage;
    bool is_taken;
    bool stops; /* PostgreSQL goes on from the end of its rows */
} Run;

typedef struct Pipeline {
    Target target;
    Source source;
    Cutter cutter;
    HostRows *host_rows;
    OrderKeys keys;
    Shipper *shipper; /* may be NULL */
    Stamp stamp;
    Arena *arena;
    uint32 max_rows;
    int max_runs;

    /* The host's alone. */
    bool is_cut;
    size_t footprint;
    CopyReport report;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    Run runs[MAX_RUNS];
    uint64 oldest; /* the runs in progress are numbered from this up to `next` */
    uint64 next;
    bool is_done;
} Pipeline;

static Run *run_at(Pipeline *pipeline, uint64 number)
{
    return &pipeline->runs[number % MAX_RUNS];
}

static void announce(Pipeline *pipeline)
{
    pthread_cond_broadcast(&pipeline->changed);
    pthread_mutex_unlock(&pipeline->lock);
}

static void pass_on(Pipeline *pipeline, Run *run, Stage stage, bool keep)
{
    pthread_mutex_lock(&pipeline->lock);
    run->stage = stage;
    run->is_taken = keep;
    run->stops = run->rows.parsed.length < run->cut.text.length;
    announce(pipeline);
}

static void encode_extent(Pipeline *pipeline, Run *run, Arena *scratch)
{
    const uint32 *order = pipeline->keys.count == 0
                              ? NULL
                              : order_rows(&pipeline->keys, fetch_from_array, run->rows.columns,
                                           run->rows.parsed.rows, 1, run->rows.arena);

    run->segments = ARENA_ZEROS(run->cut.arena, EncodedSegment, pipeline->target.attribute_count);
    for (int index = 0; index < pipeline->target.attribute_count; index++) {
        ColumnValues values = run->rows.columns[index];

        pool_checkpoint();
        if (order)
            values = column_values_take(&values, order, values.rows, scratch);
        if (values.rows > 0)
            segment_encode(&values, run->cut.arena, scratch, &run->segments[index]);
        arena_reset(scratch);
    }
    run->rows.order = order;
}

static void encode_run(Pipeline *pipeline, Run *run, Arena *scratch)
{
    Shipper *shipper = pipeline->shipper;

    if (shipper)
        run->parcel = shipper->pack(shipper, fetch_from_array, run->rows.columns, run->rows.parsed.rows, 1);
    else
        encode_extent(pipeline, run, scratch);
    if (!host_rows_are_indexed(pipeline->host_rows))
        arena_destroy(run->rows.arena);
    pass_on(pipeline, run, STAGE_WRITE, false);
}

static void parse_run(Pipeline *pipeline, Run *run, Arena *scratch)
{
    ParsedRun *parsed = &run->rows.parsed;

    run->rows.arena = arena_create_child(run->cut.arena);
    ISA_PICK(parse_kernels)
        ->parse(&pipeline->target.record, run->cut.text, run->cut.rows, run->rows.arena, scratch, parsed);
    arena_reset(scratch);

    if (parsed->length < run->cut.text.length &&
        (parsed->rows == 0 || is_tail_sized(parsed->rows, parsed->length)))
        *parsed = (ParsedRun){0};
    if (parsed->rows == 0) {
        pass_on(pipeline, run, STAGE_WRITE, false);
    } else if (rows_arrange(&pipeline->target, &run->rows)) {
        pass_on(pipeline, run, STAGE_FINISH, false);
    } else {
        pass_on(pipeline, run, STAGE_ENCODE, true);
        encode_run(pipeline, run, scratch);
    }
}

typedef struct Finishing {
    Pipeline *pipeline;
    Run *run;
} Finishing;

static void finish_run(void *argument)
{
    Pipeline *pipeline = ((Finishing *)argument)->pipeline;
    Run *run = ((Finishing *)argument)->run;

    host_rows_finish(pipeline->host_rows, &run->cut, &run->rows);
    run->footprint += 2 * run->rows.host_bytes;
    pipeline->footprint += 2 * run->rows.host_bytes;
    pass_on(pipeline, run, STAGE_ENCODE, false);
}

static void index_run(void *argument)
{
    Run *run = ((Finishing *)argument)->run;

    host_rows_index(((Finishing *)argument)->pipeline->host_rows, &run->cut, &run->rows, run->first_row);
}

static void ship_run(void *argument)
{
    Shipper *shipper = ((Finishing *)argument)->pipeline->shipper;

    shipper->send(shipper, ((Finishing *)argument)->run->parcel);
}

static void write_run(Pipeline *pipeline, Run *run)
{
    if (run->rows.parsed.rows > 0) {
        if (pipeline->shipper)
            pool_call_host(ship_run, &(Finishing){pipeline, run});
        else
            run->first_row = extent_write(pipeline->target.state->rel, pipeline->stamp, run->segments);
        if (host_rows_are_indexed(pipeline->host_rows))
            pool_call_host(index_run, &(Finishing){pipeline, run});
        pipeline->report.extents++;
        pipeline->report.fast_rows += run->rows.parsed.rows;
        last_copy = pipeline->report;
        pgstat_progress_update_param(PROGRESS_COPY_TUPLES_PROCESSED, (int64)pipeline->report.fast_rows);
    }
    if (!run->stops)
        arena_destroy(run->cut.arena);
    pipeline->footprint -= run->footprint;

    pthread_mutex_lock(&pipeline->lock);
    pipeline->oldest += !run->stops;
    pipeline->is_done = run->stops;
    announce(pipeline);
}

static void cut_run(Pipeline *pipeline)
{
    TextRun cut;

    pipeline->is_cut = true;
    if (!cutter_next(&pipeline->cutter, pipeline->max_rows, &cut))
        return;

    /* Text may be held as read, unescaped and encoded; a value as parsed, left to the host and encoded. */
    size_t footprint = 3 * (cut.text.length + cut.rows * pipeline->target.row_bytes) +
                       (pipeline->target.text_grows ? MOST_GROWTH * cut.text.length : 0);

    pipeline->is_cut = cut.is_last;
    pipeline->footprint += footprint;
    pthread_mutex_lock(&pipeline->lock);
    *run_at(pipeline, pipeline->next++) = (Run){.cut = cut, .footprint = footprint};
    announce(pipeline);
}

typedef struct Choice {
    Run *to_write;
    Run *to_finish;
    Run *to_work_on;
    bool stops;
} Choice;

/* Call with the lock held. */
static Choice survey(Pipeline *pipeline)
{
    Choice choice = {0};
    bool earlier_are_finished = true;

    for (uint64 number = pipeline->oldest; number < pipeline->next && !choice.stops; number++) {
        Run *run = run_at(pipeline, number);

        if (run->stage == STAGE_WRITE && number == pipeline->oldest)
            choice.to_write = run;
        if (run->stage == STAGE_FINISH && earlier_are_finished)
            choice.to_finish = run;
        if ((run->stage == STAGE_PARSE || run->stage == STAGE_ENCODE) && !run->is_taken && !choice.to_work_on)
            choice.to_work_on = run;
        earlier_are_finished &= run->stage > STAGE_FINISH;
        choice.stops = run->stops;
    }
    return choice;
}

/* Call with the lock held.  Releases it and returns true if it found something to do. */
static bool do_host_work(Pipeline *pipeline, Choice choice)
{
    bool has_room = pipeline->footprint < MAX_FOOTPRINT;
    bool can_finish =
        choice.to_finish && (has_room || choice.to_finish == run_at(pipeline, pipeline->oldest));
    bool can_cut = !pipeline->is_cut && !choice.stops && has_room &&
                   pipeline->next - pipeline->oldest < (uint64)pipeline->max_runs;

    if (pipeline->is_cut && pipeline->oldest == pipeline->next) {
        pipeline->is_done = true;
        announce(pipeline);
        return true;
    }
    if (!choice.to_write && !can_finish && !can_cut)
        return false;
    pthread_mutex_unlock(&pipeline->lock);
    if (choice.to_write)
        write_run(pipeline, choice.to_write);
    else if (can_finish)
        pool_call_host(finish_run, &(Finishing){pipeline, choice.to_finish});
    else
        cut_run(pipeline);
    return true;
}

/* Not for ever, because nothing announces an error or a cancel. */
static void nap(Pipeline *pipeline)
{
    struct timespec deadline;

    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_nsec += NAP_NANOSECONDS;
    deadline.tv_sec += deadline.tv_nsec / 1000000000;
    deadline.tv_nsec %= 1000000000;
    pthread_cond_clockwait(&pipeline->changed, &pipeline->lock, CLOCK_MONOTONIC, &deadline);
    pthread_mutex_unlock(&pipeline->lock);
}

static void work(void *argument, int worker)
{
    Pipeline *pipeline = argument;
    Arena *scratch = arena_create_child(pipeline->arena);

    for (;;) {
        pool_checkpoint();
        pthread_mutex_lock(&pipeline->lock);
        if (pipeline->is_done)
            break;

        Choice choice = survey(pipeline);
        Run *run = choice.to_work_on;

        if (worker == 0 && do_host_work(pipeline, choice))
            continue;
        if (!run) {
            nap(pipeline);
            continue;
        }
        run->is_taken = true;
        pthread_mutex_unlock(&pipeline->lock);
        (run->stage == STAGE_PARSE ? parse_run : encode_run)(pipeline, run, scratch);
    }
    pthread_mutex_unlock(&pipeline->lock);
}

static void load_extents(Pipeline *pipeline)
{
    size_t fitting_rows = Max(MAX_RUN_VALUE_BYTES / pipeline->target.row_bytes, 1);

    if (fitting_rows > BLOCK_ROWS)
        fitting_rows -= fitting_rows % BLOCK_ROWS;
    if (rows_are_elsewhere(pipeline->target.state->rel))
        pipeline->shipper = shipping->begin(pipeline->target.state->rel, GetCurrentCommandId(true));
    pipeline->max_rows =
        (uint32)Min(fitting_rows, pipeline->shipper ? pipeline->shipper->run_rows : EXTENT_ROWS);
    cut_run(pipeline);
    if (pipeline->next == 0)
        return;

    int workers = pipeline->is_cut ? 1 : Min(pool_thread_limit(), MAX_WORKERS);

    pipeline->max_runs = workers == 1 ? 1 : 2 * workers + 1;
    pipeline->stamp = insert_stamp(pipeline->target.state->rel, GetCurrentCommandId(true),
                                   pipeline->target.state->opts.freeze);
    target_learn_time_zone(&pipeline->target);
    pipeline->keys = organizing_keys(pipeline->target.state->rel);
    pipeline->host_rows = host_rows_begin(&pipeline->target);
    pool_run(workers, work, pipeline);
    if (pipeline->shipper)
        pipeline->shipper->finish(pipeline->shipper);
    host_rows_end(pipeline->host_rows);
}

/* Puts PostgreSQL's reader in the state that it would have reached by itself, and lets it go on. */
static uint64 load_rest(Pipeline *pipeline)
{
    CopyFromState state = pipeline->target.state;
    const TextFormat *format = &pipeline->target.record.format;
    const Cutter *cutter = &pipeline->cutter;
    int64 lines = cutter->lines;
    Bytes held[MAX_RUNS + 1];
    int count = 0;

    for (uint64 number = pipeline->oldest; number < pipeline->next; number++) {
        const Run *run = run_at(pipeline, number);
        Bytes text = run->cut.text;
        size_t loaded = count == 0 ? run->rows.parsed.length : 0;

        if (count == 0)
            lines = run->cut.lines_before + (int64)text_count_lines(format, (Bytes){text.data, loaded});
        held[count++] = (Bytes){text.data + loaded, text.length - loaded};
    }
    if (cutter->length > 0)
        held[count++] = (Bytes){cutter->buffer, cutter->length};
    if (count > 0)
        held[count - 1].length -= cutter->padding;

    if (pipeline->oldest > 0 || pipeline->report.fast_rows > 0) {
        state->cur_lineno = (uint64)lines;
        state->eol_type = format->crlf ? EOL_CRNL : EOL_NL;
    }
    return feed_rest(&pipeline->source, format, held, count);
}

uint64 pipeline_load(CopyFromState state, const TextFormat *format)
{
    Pipeline *pipeline = palloc(sizeof *pipeline);

    *pipeline = (Pipeline){.arena = arena_in_context(state->copycontext, SIZE_MAX),
                           .report.table = RelationGetRelid(state->rel),
                           .lock = PTHREAD_MUTEX_INITIALIZER,
                           .changed = PTHREAD_COND_INITIALIZER};
    last_copy = pipeline->report;
    target_describe(&pipeline->target, state, format);
    source_take_over(&pipeline->source, state);
    if (cutter_begin(&pipeline->cutter, &pipeline->source, &pipeline->target.record.format, pipeline->arena))
        load_extents(pipeline);

    uint64 rest = load_rest(pipeline);

    ereport(DEBUG1, errmsg_internal("COPY into \"%s\" loaded " UINT64_FORMAT " rows as " UINT64_FORMAT
                                    " extents, and " UINT64_FORMAT " row by row",
                                    RelationGetRelationName(state->rel), pipeline->report.fast_rows,
                                    pipeline->report.extents, rest));
    return pipeline->report.fast_rows + rest;
}
