/*
 * join_probe.c
 *    Streams a join's probe side past its index.
 */
#include "engine/runtime/pool.h"
#include "engine/step/join_step.h"
#include "engine/term/evaluate.h"

typedef struct ProbeStream {
    Stream stream;
    Evaluator *key;
    Evaluator *condition;

    /* The probe batch in hand.  Giving a batch overwrites the worker's vectors, so these are copies. */
    uint32_t count;
    Vector *outputs;
    Vector *tested;
    uint32_t position;                /* the first row whose matches are not all listed */
    uint32_t candidates[VECTOR_ROWS]; /* for each row, the next build row with its key */
    uint8_t matched[VECTOR_ROWS];

    uint16_t probe_rows[VECTOR_ROWS];
    uint32_t build_rows[VECTOR_ROWS];
    VectorBuffer *probe_buffers;
    VectorBuffer *build_buffers;

    uint32_t lone_next, lone_end;
} ProbeStream;

static void save_vectors(const Vector *batch, const ColumnList *columns, Vector *saved)
{
    for (int i = 0; i < columns->count; i++)
        saved[i] = batch[columns->items[i]->slot];
}

static void take_saved(ProbeStream *self, const ColumnList *columns, const Vector *saved, uint32_t count)
{
    for (int i = 0; i < columns->count; i++)
        self->stream.worker->batch[columns->items[i]->slot] = vector_take(
            &saved[i], columns->items[i]->shape.type, self->probe_rows, count, &self->probe_buffers[i]);
}

static void fetch_build(ProbeStream *self, const ColumnList *columns, const uint32_t *rows, uint32_t count)
{
    const JoinStep *join = (JoinStep *)self->stream.step;

    table_fetch_batch(join->table, columns, rows, count, self->stream.worker->batch, self->build_buffers);
}

/* Reads a probe batch and finds each row's first candidate.  Sets whether every row has one. */
static uint32_t read_probe_batch(ProbeStream *self, bool *all_found)
{
    uint32_t count = stream_next(self->stream.input);

    if (count > 0) {
        Vector keys = evaluate(self->key, self->stream.worker->batch, count);

        *all_found = key_index_find(((JoinStep *)self->stream.step)->index, &keys, count, self->candidates);
    }
    return count;
}

/* For a join in which each probe row's first candidate settles it. */
static uint32_t next_by_first_match(Stream *stream)
{
    ProbeStream *self = (ProbeStream *)stream;
    const JoinStep *join = (JoinStep *)stream->step;
    bool wants_unmatched = join->spec.lone_probe == LONE_UNMATCHED;
    bool all_found = false;

    for (uint32_t count; (count = read_probe_batch(self, &all_found)) > 0;) {
        uint32_t *rows = self->candidates;

        if (wants_unmatched ? !join->spec.gives_pairs : !all_found) {
            uint32_t kept = 0;

            for (uint32_t i = 0; i < count; i++) {
                uint32_t row = rows[i];

                self->probe_rows[kept] = (uint16_t)i;
                rows[kept] = row;
                kept += (row != 0) != wants_unmatched;
            }
            if (kept == 0)
                continue;
            if (kept < count)
                batch_take(stream->worker->batch, &join->probe_outputs, self->probe_rows, kept,
                           self->probe_buffers);
            count = kept;
        }
        fetch_build(self, &join->build_outputs, rows, count);
        return count;
    }
    return 0;
}

static uint32_t list_candidate_pairs(ProbeStream *self)
{
    const JoinStep *join = (JoinStep *)self->stream.step;
    const KeyIndex index = *join->index;
    bool one_match_settles = !join->spec.gives_pairs && !join->build_matched;
    bool marks_whole_chains = !join->spec.gives_pairs && join->build_matched && !self->condition;
    uint32_t pairs = 0, position = self->position;

    for (; index.unique && position < self->count; position++) {
        self->probe_rows[pairs] = (uint16_t)position;
        self->build_rows[pairs] = self->candidates[position];
        pairs += self->candidates[position] != 0;
    }
    for (; position < self->count; position++) {
        uint32_t row = self->candidates[position];

        /* A chain that one worker has begun to mark is marked to its end by that worker. */
        if (one_match_settles
                ? self->matched[position]
                : marks_whole_chains && __atomic_load_n(&join->build_matched[row], __ATOMIC_RELAXED))
            continue;
        for (; row != 0 && pairs < VECTOR_ROWS; row = key_index_next(&index, row)) {
            self->probe_rows[pairs] = (uint16_t)position;
            self->build_rows[pairs++] = row;
        }
        self->candidates[position] = row;
        if (row != 0)
            break;
    }
    self->position = position;
    return pairs;
}

static uint32_t keep_true_pairs(ProbeStream *self, uint32_t pairs)
{
    const JoinStep *join = (JoinStep *)self->stream.step;
    uint16_t kept[VECTOR_ROWS];

    take_saved(self, &join->probe_tested, self->tested, pairs);
    fetch_build(self, &join->build_tested, self->build_rows, pairs);

    Vector truth = evaluate(self->condition, self->stream.worker->batch, pairs);
    uint32_t count = vector_true_rows(&truth, pairs, kept);
    for (uint32_t i = 0; count < pairs && i < count; i++) {
        self->probe_rows[i] = self->probe_rows[kept[i]];
        self->build_rows[i] = self->build_rows[kept[i]];
    }
    return count;
}

static uint32_t list_matches(ProbeStream *self)
{
    const JoinStep *join = (JoinStep *)self->stream.step;
    uint32_t pairs = list_candidate_pairs(self);

    if (self->condition && pairs > 0)
        pairs = keep_true_pairs(self, pairs);
    for (uint32_t i = 0; join->spec.lone_probe != LONE_NONE && i < pairs; i++)
        self->matched[self->probe_rows[i]] = 1;
    for (uint32_t i = 0; join->build_matched && i < pairs; i++)
        if (!__atomic_load_n(&join->build_matched[self->build_rows[i]], __ATOMIC_RELAXED))
            __atomic_store_n(&join->build_matched[self->build_rows[i]], 1, __ATOMIC_RELAXED);
    return join->spec.gives_pairs ? pairs : 0;
}

static uint32_t list_lone_probe_rows(ProbeStream *self)
{
    LoneRows wanted = ((JoinStep *)self->stream.step)->spec.lone_probe;
    uint32_t count = 0;

    for (uint32_t i = 0; wanted != LONE_NONE && i < self->count; i++) {
        self->probe_rows[count] = (uint16_t)i;
        self->build_rows[count] = 0;
        count += self->matched[i] == (wanted == LONE_MATCHED);
    }
    self->count = self->position = 0;
    return count;
}

static uint32_t next_lone_build_rows(ProbeStream *self)
{
    JoinStep *join = (JoinStep *)self->stream.step;
    uint8_t wanted = join->spec.lone_build == LONE_MATCHED;
    uint32_t count = 0;

    while (count == 0) {
        if (self->lone_next == self->lone_end) {
            if (!morsels_claim(&join->lone_build_morsels, self->stream.worker))
                return 0;
            self->lone_next = (uint32_t)self->stream.worker->morsel * LONE_ROWS_A_MORSEL + 1;
            self->lone_end =
                (uint32_t)LESSER((size_t)self->lone_next + LONE_ROWS_A_MORSEL, join->table->rows + 1);
        }
        for (; self->lone_next < self->lone_end && count < VECTOR_ROWS; self->lone_next++) {
            self->build_rows[count] = self->lone_next;
            count += join->build_matched[self->lone_next] == wanted;
        }
    }
    batch_set_nulls(self->stream.worker->batch, &join->probe_outputs, count, self->probe_buffers);
    fetch_build(self, &join->build_outputs, self->build_rows, count);
    return count;
}

static uint32_t next_by_pairs(Stream *stream)
{
    ProbeStream *self = (ProbeStream *)stream;
    const JoinStep *join = (JoinStep *)stream->step;
    uint32_t count = 0;
    bool all_found;

    if (join->giving_lone_build)
        return next_lone_build_rows(self);
    while (count == 0) {
        if (self->count == 0) {
            self->count = read_probe_batch(self, &all_found);
            if (self->count == 0)
                return 0;
            save_vectors(stream->worker->batch, &join->probe_outputs, self->outputs);
            save_vectors(stream->worker->batch, &join->probe_tested, self->tested);
            memset(self->matched, 0, self->count);
        }
        pool_checkpoint();
        count = self->position < self->count ? list_matches(self) : list_lone_probe_rows(self);
    }
    take_saved(self, &join->probe_outputs, self->outputs, count);
    fetch_build(self, &join->build_outputs, self->build_rows, count);
    return count;
}

static uint32_t next_unchanged(Stream *stream)
{
    return stream->input ? stream_next(stream->input) : 0;
}

Stream *join_open(Step *step, Worker *worker)
{
    const JoinStep *join = (JoinStep *)step;
    const JoinSpec *spec = &join->spec;
    Arena *arena = worker->arena;

    if (join->gives_nothing || step->passes_rows)
        return stream_create(step, worker, sizeof(Stream), next_unchanged, !join->gives_nothing);

    bool first_match_settles =
        !spec->condition && !join->build_matched && (join->index->unique || !spec->gives_pairs);
    ProbeStream *self = stream_create(step, worker, sizeof *self,
                                      first_match_settles ? next_by_first_match : next_by_pairs, true);

    self->key = evaluator_create(arena, join->probe_index_key);
    self->condition = spec->condition ? evaluator_create(arena, spec->condition) : NULL;
    self->outputs = ARENA_ARRAY(arena, Vector, join->probe_outputs.count);
    self->tested = ARENA_ARRAY(arena, Vector, join->probe_tested.count);
    self->probe_buffers =
        ARENA_ARRAY(arena, VectorBuffer, GREATER(join->probe_outputs.count, join->probe_tested.count));
    self->build_buffers =
        ARENA_ARRAY(arena, VectorBuffer, GREATER(join->build_outputs.count, join->build_tested.count));
    return &self->stream;
}
