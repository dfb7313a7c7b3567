/*
 * result.c
 *    Runs the last pipeline in rounds.  They start small, so that a LIMIT or a cursor costs little, and
 *    grow until one gives about ROUND_ROWS.  Chunks are given in morsel order, so a plain scan always
 *    returns rows in the order that they were stored.  A cursor that moves backward relies on that.
 */
#include "engine/runtime/pool.h"
#include "engine/step/result.h"
#include "engine/step/step.h"

#define ROUND_ROWS EXTENT_ROWS
#define ROUND_BYTES ((size_t)64 * 1024 * 1024)

typedef struct Lane {
    Stream *stream;
    Collector *collector;
    Chunk *next_chunk;
    bool stopped_early;
} Lane;

struct Result {
    Step *step;
    ColumnList columns;
    Lane *lanes;
    int lanes_used;
    size_t lane_rows; /* a lane stops early once it has this many */
    size_t round_morsels;
    bool finished;

    bool holds;
    Collector **held;
    int held_count, held_capacity;
};

Result *result_open(Step *step, ColumnList columns)
{
    Result *result = ARENA_NEW(step->job->arena, Result);
    ColumnList needed = {0};

    *result = (Result){.step = step, .columns = columns, .lane_rows = 1, .round_morsels = 1};
    result->lanes = ARENA_ZEROS(step->job->arena, Lane, step->job->threads);
    column_list_add_all(step->job, &needed, &columns);
    step_prepare(step, &needed);
    return result;
}

static void fill_lane(void *argument, int worker)
{
    Result *result = argument;
    Lane *lane = &result->lanes[worker];
    Arena *arena = result->step->job->arena;

    if (lane->next_chunk)
        return;
    if (!lane->stream)
        lane->stream = pipeline_open(result->step, arena);
    lane->collector = collector_create(arena, &result->columns);

    size_t most_bytes =
        LESSER(arena_share(lane->collector->strings) / (size_t)result->lanes_used, ROUND_BYTES);
    for (lane->stopped_early = false; !lane->stopped_early;) {
        uint32_t count = stream_next(lane->stream);

        if (count == 0)
            break;
        collector_add(lane->collector, lane->stream->worker->batch, count);
        lane->collector->last->morsel = lane->stream->worker->morsel;
        lane->stopped_early =
            lane->collector->rows >= result->lane_rows || arena_held(lane->collector->strings) >= most_bytes;
    }
    lane->next_chunk = lane->collector->first;
}

/* Lets the next morsels be begun.  False if there are none. */
static bool release_morsels(Result *result, size_t rows_before)
{
    Morsels *morsels = step_morsels(result->step);
    int threads = result->step->job->threads;

    while (result->lanes_used > 0 && morsels->next == morsels->count) {
        if (!step_advance(result->step))
            return false;
        morsels = step_morsels(result->step);
    }
    if (result->lanes_used > 0 && rows_before < (size_t)ROUND_ROWS * (size_t)threads / 2)
        result->round_morsels = LESSER(result->round_morsels * 4, (size_t)threads * 16);
    else
        result->round_morsels = GREATER(result->round_morsels / 2, 1);
    morsels->limit = LESSER(morsels->next + result->round_morsels, morsels->count);
    result->lanes_used = (int)GREATER(1, LESSER((size_t)morsels->workers, morsels->limit - morsels->next));
    return true;
}

void result_hold_chunks(Result *result)
{
    result->holds = true;
}

void result_free_held(Result *result)
{
    while (result->held_count > 0)
        collector_destroy(result->held[--result->held_count]);
}

static void retire(Result *result, Collector *collector)
{
    result->held = ARENA_GROW(result->step->job->arena, Collector *, result->held, result->held_count,
                              &result->held_capacity);
    result->held[result->held_count++] = collector;
    if (!result->holds)
        result_free_held(result);
}

static bool run_round(Result *result)
{
    size_t rows = 0;
    bool unfinished = false;

    for (Lane *lane = result->lanes; lane < result->lanes + result->lanes_used; lane++) {
        rows += lane->collector->rows;
        unfinished |= lane->stopped_early;
        if (!lane->next_chunk)
            retire(result, lane->collector);
    }
    if (!unfinished && !release_morsels(result, rows))
        return false;
    /* Batches of one row are for a reader that must not meet a later row's error. */
    if ((unfinished && result->step->job->batch_rows != 1) || result->lanes_used > 1)
        result->lane_rows = result->lanes_used > 1
                                ? 4 * ROUND_ROWS
                                : LESSER(result->lane_rows * 2 + VECTOR_ROWS, 8 * VECTOR_ROWS);
    pool_run(result->lanes_used, fill_lane, result);
    return true;
}

/* The morsel that the lane's next rows come from, whether or not it has made them yet; else SIZE_MAX. */
static size_t next_morsel(const Lane *lane)
{
    if (lane->next_chunk)
        return lane->next_chunk->morsel;
    return lane->stopped_early ? lane->stream->worker->morsel : SIZE_MAX;
}

const Chunk *result_next(Result *result)
{
    while (!result->finished) {
        Lane *first = NULL;

        for (Lane *lane = result->lanes; lane < result->lanes + result->lanes_used; lane++)
            if (!first || next_morsel(lane) < next_morsel(first))
                first = lane;
        if (first && first->next_chunk) {
            const Chunk *chunk = first->next_chunk;

            first->next_chunk = chunk->next;
            return chunk;
        }
        result->finished = !run_round(result);
    }
    return NULL;
}
