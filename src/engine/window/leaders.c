/*
 * leaders.c
 *    Each worker keeps the best scores that it has seen in each partition.  A score is a coarse form of the
 *    first key: a row with a worse one sorts later, and one with the same may or may not.
 */
#include "engine/step/group_keys.h"
#include "engine/step/scan.h"
#include "engine/window/leaders.h"

/* With so many partitions that their scores take more, a worker gives up and passes every row. */
#define MOST_TABLE_BYTES ((size_t)16 * 1024 * 1024)

typedef struct LeaderStep {
    Step step;
    LeaderSpec spec;
    size_t most_bytes;
    GroupKeys keys;
    GroupLayout layout; /* a group's states are its scores, worst first */
} LeaderStep;

typedef struct LeaderStream {
    Stream stream;
    GroupTable *table;
    GroupFinder *finder;
    Group only_group; /* without a partition key */
    VectorBuffer *buffers;
} LeaderStream;

static int64_t score_of(const Vector *values, ValueType type, uint32_t row)
{
    uint64_t leading = 0;

    if (type == VALUE_WIDE)
        return (int64_t)GREATER(LESSER(values->wides[row], INT64_MAX), INT64_MIN);

    Bytes value = vector_bytes(values, row);
    memcpy(&leading, value.data, LESSER(value.length, sizeof leading));
    return (int64_t)(__builtin_bswap64(leading) ^ (uint64_t)1 << 63);
}

static void score_rows(const OrderKey *key, const Vector *values, uint32_t count, int64_t *scores)
{
    ValueType type = key->column->shape.type;
    int64_t flip = key->descending ? -1 : 0;

    for (uint32_t row = 0; row < count; row++)
        scores[row] = (type == VALUE_INT ? values->ints[row] : score_of(values, type, row)) ^ flip;
    for (uint32_t row = 0; values->nulls && row < count; row++)
        if (values->nulls[row])
            scores[row] = key->nulls_first ? INT64_MIN : INT64_MAX;
}

/* The score is better than the worst. */
static void admit(const LeaderSpec *spec, int64_t *best, int64_t score)
{
    uint32_t worse = 1;

    for (uint32_t end = spec->wanted; worse < end;) {
        uint32_t middle = (worse + end) / 2;

        if (best[middle] > score)
            worse = middle + 1;
        else
            end = middle;
    }
    if (spec->counts_peers_once && worse < spec->wanted && best[worse] == score)
        return;
    memmove(best, best + 1, (worse - 1) * sizeof(int64_t));
    best[worse - 1] = score;
}

static uint32_t leading_rows(LeaderStream *self, const Vector *batch, uint32_t count, uint16_t *rows)
{
    const LeaderStep *step = (LeaderStep *)self->stream.step;
    const int first_word = step->layout.key_words;
    Group groups[VECTOR_ROWS];
    int64_t scores[VECTOR_ROWS];
    uint32_t hopeful = 0, kept = 0;

    if (self->finder)
        group_finder_find(self->finder, batch, count, groups);
    else
        for (uint32_t row = 0; row < count; row++)
            groups[row] = self->only_group;
    score_rows(&step->spec.key, &batch[step->spec.key.column->slot], count, scores);
    for (uint32_t row = 0; row < count; row++) {
        rows[hopeful] = (uint16_t)row;
        hopeful += scores[row] <= (int64_t)groups[row][first_word] ? 1 : 0;
    }
    for (uint32_t i = 0; i < hopeful; i++)
        if (scores[rows[i]] < (int64_t)groups[rows[i]][first_word])
            admit(&step->spec, (int64_t *)groups[rows[i]] + first_word, scores[rows[i]]);
    for (uint32_t i = 0; i < hopeful; i++) {
        uint16_t row = rows[kept] = rows[i];

        kept += scores[row] <= (int64_t)groups[row][first_word];
    }
    return kept;
}

static uint32_t leaders_next(Stream *stream)
{
    LeaderStream *self = (LeaderStream *)stream;
    Vector *batch = stream->worker->batch;
    uint16_t rows[VECTOR_ROWS];

    for (uint32_t count; (count = stream_next(stream->input)) > 0;) {
        if (self->table->rows * sizeof(uint64_t) * (size_t)self->table->layout.row_words >
            ((LeaderStep *)stream->step)->most_bytes)
            return count;

        uint32_t kept = leading_rows(self, batch, count, rows);
        if (kept == 0)
            continue;
        if (kept < count)
            batch_take(batch, &stream->step->outputs, rows, kept, self->buffers);
        return kept;
    }
    return 0;
}

static Stream *leaders_open(Step *step, Worker *worker)
{
    const LeaderStep *leaders = (LeaderStep *)step;
    LeaderStream *self = stream_create(step, worker, sizeof *self, leaders_next, true);

    self->table = group_table_create(worker->arena, leaders->layout);
    if (leaders->keys.count > 0)
        self->finder = group_finder_create(worker->arena, &leaders->keys, self->table, step->row_bound);
    else
        group_table_find(self->table, &(Group){&(uint64_t){0}}, 1, &self->only_group);
    self->buffers = ARENA_ARRAY(worker->arena, VectorBuffer, step->outputs.count);
    return &self->stream;
}

/* The window above wants the keys too, so they are among the outputs. */
static void leaders_prepare(Step *step)
{
    LeaderStep *self = (LeaderStep *)step;
    Arena *arena = step->job->arena;

    step_prepare(step->input, &step->outputs);
    scan_prefer(step->input, self->spec.key.column, self->spec.key.descending);
    self->most_bytes =
        LESSER(MOST_TABLE_BYTES, arena_share(step_arena(step)) / 4 / (size_t)step->job->threads);
    self->keys = group_keys_place(arena, &self->spec.partition, &self->layout);
    self->layout.row_words = self->layout.key_words + (int)self->spec.wanted;

    uint64_t *new_states = ARENA_ARRAY(arena, uint64_t, self->layout.row_words);
    for (int word = 0; word < self->layout.row_words; word++)
        new_states[word] = INT64_MAX;
    self->layout.new_states = new_states;
}

Step *leaders_create(Job *job, Step *input, LeaderSpec spec)
{
    static const StepMethods methods = {.prepare = leaders_prepare, .open = leaders_open};
    LeaderStep *self = step_create(job, sizeof *self, &methods, input);

    self->step.adds_no_rows = true;
    self->spec = spec;
    return &self->step;
}
