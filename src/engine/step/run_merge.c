/*
 * run_merge.c
 *    A tree of losers over one block of each run.  A batch ends where some block does, so its strings need
 *    no copying.
 */
#include "engine/runtime/pool.h"
#include "engine/step/run_merge.h"

#define MOST_RUNS 512

typedef struct Cursor {
    uint64_t prefix;     /* of the first key: a smaller prefix sorts first */
    uint32_t row, count; /* no rows are left once the count is 0 */
    Vector *batch;
    const Spool *run;
    int next_block;
    Arena *arena;
} Cursor;

struct RunMerge {
    const SpoolFormat *format;
    const OrderKey *keys;
    int key_count;
    bool needs_host;
    Arena *arena;
    Cursor *cursors;
    int count;
    int *losers; /* and the winner, at 0 */
    uint64_t to_give;
    VectorBuffer *buffers;

    uint32_t picked;
    const Cursor *picked_cursors[VECTOR_ROWS];
    uint32_t picked_rows[VECTOR_ROWS];
};

static uint64_t prefix_of(const OrderKey *key, const Vector *values, uint32_t row)
{
    uint64_t word = 0;

    if (vector_is_null(values, row))
        return key->nulls_first ? 0 : UINT64_MAX;
    if (key->column->shape.type != VALUE_BYTES) {
        Wide value = vector_wide(values, key->column->shape.type, row);

        word = (uint64_t)(int64_t)GREATER(LESSER(value, INT64_MAX), INT64_MIN) ^ 1ULL << 63;
    } else if (!key->host) {
        memcpy(&word, values->bytes[row].data, LESSER(values->bytes[row].length, sizeof word));
        word = __builtin_bswap64(word);
    }
    return key->descending ? ~word : word;
}

static void set_prefix(const RunMerge *merge, Cursor *cursor)
{
    cursor->prefix = cursor->count == 0 || merge->key_count == 0
                         ? UINT64_MAX
                         : prefix_of(merge->keys, &cursor->batch[merge->keys->column->slot], cursor->row);
}

static bool wins_tie(const RunMerge *merge, const Cursor *a, const Cursor *b)
{
    if (a->count == 0 || b->count == 0)
        return a->count != 0;
    for (int i = 0; i < merge->key_count; i++) {
        int slot = merge->keys[i].column->slot;
        int order = order_compare(&merge->keys[i], &a->batch[slot], a->row, &b->batch[slot], b->row);

        if (order != 0)
            return order < 0;
    }
    return a < b;
}

static ALWAYS_INLINE bool wins(const RunMerge *merge, int first, int second)
{
    const Cursor *a = &merge->cursors[first], *b = &merge->cursors[second];

    return a->prefix != b->prefix ? a->prefix < b->prefix : wins_tie(merge, a, b);
}

/* Nodes from `count` on are the cursors. */
static int play_all(RunMerge *merge, int node)
{
    if (node >= merge->count)
        return node - merge->count;

    int left = play_all(merge, 2 * node), right = play_all(merge, 2 * node + 1);
    bool left_wins = wins(merge, left, right);

    merge->losers[node] = left_wins ? right : left;
    return left_wins ? left : right;
}

static void replay_winner(RunMerge *merge)
{
    int winner = merge->losers[0];

    for (int node = (winner + merge->count) / 2; node > 0; node /= 2) {
        int other = merge->losers[node];
        bool other_wins = wins(merge, other, winner);

        merge->losers[node] = other_wins ? winner : other;
        winner = other_wins ? other : winner;
    }
    merge->losers[0] = winner;
}

static void read_block(const RunMerge *merge, Cursor *cursor)
{
    arena_reset(cursor->arena);
    cursor->row = cursor->count = 0;
    if (cursor->next_block < cursor->run->count)
        cursor->count = spool_read(merge->format, &cursor->run->blocks[cursor->next_block++], cursor->batch,
                                   cursor->arena);
    set_prefix(merge, cursor);
}

static void pick_rows(void *argument)
{
    RunMerge *merge = argument;

    if (merge->losers[0] < 0)
        merge->losers[0] = play_all(merge, 1);

    Cursor *cursor = &merge->cursors[merge->losers[0]];
    if (cursor->row == cursor->count) {
        read_block(merge, cursor);
        replay_winner(merge);
    }
    for (merge->picked = 0; merge->picked < LESSER(VECTOR_ROWS, merge->to_give);) {
        cursor = &merge->cursors[merge->losers[0]];
        if (cursor->count == 0)
            break;
        merge->picked_cursors[merge->picked] = cursor;
        merge->picked_rows[merge->picked++] = cursor->row++;
        if (cursor->row == cursor->count)
            break;
        set_prefix(merge, cursor);
        replay_winner(merge);
    }
}

static Vector gather(const RunMerge *merge, const Column *column, VectorBuffer *buffer)
{
    uint8_t any_null = 0;

    for (uint32_t i = 0; i < merge->picked; i++) {
        const Vector *from = &merge->picked_cursors[i]->batch[column->slot];
        uint32_t row = merge->picked_rows[i];

        any_null |= buffer->nulls[i] = vector_is_null(from, row);
        if (column->shape.type == VALUE_INT)
            buffer->ints[i] = from->ints[row];
        else
            buffer->bytes[i] = from->bytes[row];
    }
    return (Vector){.values = buffer->ints, .nulls = any_null ? buffer->nulls : NULL};
}

uint32_t run_merge_next(RunMerge *merge, Vector *batch)
{
    const ColumnList *columns = merge->format->columns;

    if (merge->needs_host)
        pool_call_host(pick_rows, merge);
    else
        pick_rows(merge);
    for (int i = 0; i < columns->count; i++)
        batch[columns->items[i]->slot] = gather(merge, columns->items[i], &merge->buffers[i]);
    merge->to_give -= merge->picked;
    return merge->picked;
}

static RunMerge *open_runs(const RunMerge *model, const Job *job, const Spool *runs, int count)
{
    Arena *arena = arena_create_child(model->format->arena);
    RunMerge *merge = ARENA_NEW(arena, RunMerge);

    *merge = *model;
    merge->arena = arena;
    merge->count = count;
    merge->cursors = ARENA_ZEROS(arena, Cursor, count);
    merge->losers = ARENA_ARRAY(arena, int, count);
    merge->losers[0] = -1;
    merge->buffers = ARENA_ARRAY(arena, VectorBuffer, model->format->columns->count);
    for (int i = 0; i < count; i++) {
        merge->cursors[i] = (Cursor){.batch = ARENA_ARRAY(arena, Vector, job->column_count),
                                     .run = &runs[i],
                                     .arena = arena_create_child(arena)};
        read_block(merge, &merge->cursors[i]);
    }
    return merge;
}

static Spool merge_into_one(const RunMerge *model, const Job *job, const Spool *runs, int count)
{
    RunMerge *merge = open_runs(model, job, runs, count);
    SpoolWriter *writer = spool_writer_create(model->format, model->format->arena);
    Vector *batch = ARENA_ARRAY(merge->arena, Vector, job->column_count);
    Spool merged = {0};

    for (uint32_t rows; (rows = run_merge_next(merge, batch)) > 0;)
        spool_write(writer, &merged, batch, NULL, rows);
    spool_writer_destroy(writer);
    arena_destroy(merge->arena);
    return merged;
}

/* A cursor holds a block as it is in the file and as vectors, in chunks that are partly unused. */
static int runs_at_once(const Step *step, const Spool *runs, int count)
{
    size_t block_bytes = (size_t)8 * 1024;

    for (int i = 0; i < count; i++)
        block_bytes = GREATER(block_bytes, runs[i].bytes / (size_t)GREATER(runs[i].count, 1));
    return (int)LESSER(GREATER(step_share(step) / (4 * block_bytes), 4), MOST_RUNS);
}

RunMerge *run_merge_create(Step *step, const SpoolFormat *format, const OrderKey *keys, int key_count,
                           Spool *runs, int run_count, uint64_t wanted)
{
    RunMerge model = {.format = format, .keys = keys, .key_count = key_count, .to_give = wanted};
    int at_once = runs_at_once(step, runs, run_count);

    for (int i = 0; i < key_count; i++)
        model.needs_host |= order_needs_host(&keys[i]);
    while (run_count > at_once) {
        int merged = 0;

        for (int first = 0; first < run_count;) {
            int excess = merged + run_count - first - at_once;
            int taken = LESSER(LESSER(at_once, run_count - first), GREATER(excess, 0) + 1);

            runs[merged++] = taken > 1 ? merge_into_one(&model, step->job, runs + first, taken) : runs[first];
            first += taken;
        }
        run_count = merged;
    }
    return open_runs(&model, step->job, runs, run_count);
}
