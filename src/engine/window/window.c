/*
 * window.c
 *    Sorts each pile of rows on all threads, and cuts it into spans of whole partitions.
 *
 * A short span is one morsel: the worker that gives its rows computes its functions, within its cache.  A
 * long one has its functions computed beforehand, one to a thread, and is then given as many morsels.
 */
#include "engine/window/leaders.h"
#include "engine/window/piles.h"
#include "engine/window/span.h"

#define SORT_BYTES_A_ROW 32
#define MEMBER_BYTES_A_ROW 24
#define MORSEL_ROWS 8192
#define LONG_SPAN_ROWS (16 * MORSEL_ROWS)

typedef struct Member {
    WindowFunction function;
    Column *result;
    int frame_owner; /* the first member with the same frame */
    const uint32_t *ranks;
} Member;

typedef struct Solved {
    Span span;
    Range **frames;   /* for each member that owns one */
    Answers *answers; /* for each member */
} Solved;

typedef struct Portion {
    Solved *solved; /* of a long span; else NULL */
    Range rows;     /* in the order, or in the long span */
} Portion;

typedef struct WindowStep {
    Step step;
    const OrderKey *keys;
    int key_count;
    int partition_keys;
    Member *members;
    int count, capacity;
    LeaderSpec leaders;
    ColumnList passed; /* the outputs that are the input's */
    ColumnList kept;
    Piles *piles;

    /* Of the current pile. */
    Arena *arena;
    Table *table;
    Ordering ordering;
    Portion *portions;
    int portion_count, portion_capacity;
    Solved **long_spans;
    int long_count, long_capacity;
    Morsels morsels;
} WindowStep;

typedef struct WindowStream {
    Stream stream;
    Arena *span_arena;
    Arena *scratch;
    const Solved *solved;
    Range left;
    VectorBuffer *buffers;
} WindowStream;

static Solved *solved_create(const WindowStep *self, Range rows, Arena *arena)
{
    Solved *solved = ARENA_NEW(arena, Solved);

    *solved = (Solved){{self->table, self->ordering.rows + rows.start, self->ordering.marks + rows.start,
                        rows.end - rows.start, self->keys + self->partition_keys},
                       ARENA_ZEROS(arena, Range *, self->count),
                       ARENA_ZEROS(arena, Answers, self->count)};
    return solved;
}

static void find_frames(const WindowStep *self, Solved *solved, int index, Arena *arena)
{
    const Member *member = &self->members[index];

    if (member->function.frame && member->frame_owner == index)
        solved->frames[index] = span_frames(&solved->span, member->function.frame, arena);
}

static void find_answers(const WindowStep *self, Solved *solved, int index, Arena *arena, Arena *scratch)
{
    const Member *member = &self->members[index];
    WindowKind kind = member->function.kind;
    SpanCall call = {&solved->span,
                     &member->function,
                     member->result->shape.type,
                     solved->frames[member->frame_owner],
                     member->ranks,
                     arena,
                     scratch};

    solved->answers[index] = kind <= WINDOW_NTILE          ? window_number(&call)
                             : kind <= WINDOW_LAST         ? window_pick(&call)
                             : kind <= WINDOW_BEST         ? window_fold(&call)
                             : kind <= WINDOW_HOST_SUMMARY ? window_host(&call)
                                                           : window_summary(&call);
    arena_reset(scratch);
}

typedef struct LongWork {
    const WindowStep *step;
    Arena *frames;
    bool has_frames;
} LongWork;

static void work_on_long_span(void *argument, size_t task, int worker)
{
    const LongWork *work = argument;
    const WindowStep *self = work->step;
    Solved *solved = self->long_spans[task / (size_t)self->count];
    int index = (int)(task % (size_t)self->count);

    if (work->has_frames)
        find_answers(self, solved, index, arena_create_child(self->arena), arena_create_child(work->frames));
    else
        find_frames(self, solved, index, arena_create_child(work->frames));
}

static void add_portion(WindowStep *self, Portion portion)
{
    self->portions =
        ARENA_GROW(self->arena, Portion, self->portions, self->portion_count, &self->portion_capacity);
    self->portions[self->portion_count++] = portion;
}

static void cut_into_spans(WindowStep *self)
{
    const Span all = {.marks = self->ordering.marks, .count = self->table->rows};

    for (Range rows = {0, 0}; (rows.start = rows.end) < all.count;) {
        rows.end = partition_end(&all, rows.start + LESSER(MORSEL_ROWS, all.count - rows.start) - 1);

        uint32_t count = rows.end - rows.start;
        if (count <= LONG_SPAN_ROWS) {
            add_portion(self, (Portion){NULL, rows});
            continue;
        }

        Solved *solved = solved_create(self, rows, self->arena);
        self->long_spans =
            ARENA_GROW(self->arena, Solved *, self->long_spans, self->long_count, &self->long_capacity);
        self->long_spans[self->long_count++] = solved;
        for (uint32_t done = 0, part; done < count; done += part) {
            part = LESSER(MORSEL_ROWS, count - done);
            add_portion(self, (Portion){solved, {done, done + part}});
        }
    }
}

/* Makes the next pile the step's morsels. */
static bool window_advance(Step *step)
{
    WindowStep *self = (WindowStep *)step;
    int threads = step->job->threads;
    Pile pile = piles_next(self->piles);

    if (!pile.table)
        return false;

    LongWork work = {self, arena_create_child(pile.arena), false};
    Table *table = self->table = pile.table;

    self->arena = pile.arena;
    self->portion_count = self->portion_capacity = self->long_count = self->long_capacity = 0;
    self->ordering = table_sort(
        table, (SortRequest){self->keys, self->key_count, threads, true, self->partition_keys}, self->arena);
    for (Member *member = self->members; member < self->members + self->count; member++)
        if (member->function.kind == WINDOW_BEST && member->function.order.column->shape.type != VALUE_INT)
            member->ranks = table_ranks(table, &member->function.order, threads, self->arena);
    cut_into_spans(self);
    for (int round = 0; round < 2 && self->long_count > 0; round++) {
        work.has_frames = round > 0;
        pool_for(threads, (size_t)self->long_count * (size_t)self->count, work_on_long_span, &work);
    }
    arena_destroy(work.frames);
    morsels_init(&self->morsels, (size_t)self->portion_count, threads);
    return true;
}

static void keep_columns_of(WindowStep *self, const WindowFunction *function)
{
    const HostRange *start = function->frame ? function->frame->start.host : NULL;
    const HostRange *end = function->frame ? function->frame->end.host : NULL;
    Column *columns[] = {function->arg, function->parameter, function->order.column,
                         start ? start->column : NULL, end ? end->column : NULL};

    for (size_t i = 0; i < COUNT_OF(columns); i++)
        if (columns[i])
            column_list_add(self->step.job, &self->kept, columns[i]);
    if (function->host)
        column_list_add_all(self->step.job, &self->kept, &function->host->args);
}

/* Drops the members that nothing wants.  True if those left depend on earlier rows alone. */
static bool choose_members(WindowStep *self)
{
    bool only_ranks = true;
    int kept = 0;

    for (int i = 0; i < self->count; i++) {
        Member member = self->members[i];

        if (!column_list_has(&self->step.outputs, member.result))
            continue;
        self->members[kept] = member;
        while (self->members[member.frame_owner].function.frame != member.function.frame)
            member.frame_owner++;
        self->members[kept++] = member;
        keep_columns_of(self, &member.function);
        only_ranks &= member.function.kind <= WINDOW_DENSE_RANK;
    }
    self->count = kept;
    return only_ranks;
}

/*
 * The leaders hold every row up to the wanted rank, so those rows keep their ranks.  The others that they
 * hold all still come after those, so their ranks may fall but stay too high.
 */
static void add_leaders(WindowStep *self)
{
    Job *job = self->step.job;

    if (self->leaders.wanted == 0 || self->key_count == self->partition_keys ||
        self->keys[self->partition_keys].host)
        return;
    self->leaders.key = self->keys[self->partition_keys];
    self->step.input = leaders_create(job, self->step.input, self->leaders);
}

static void window_prepare(Step *step)
{
    WindowStep *self = (WindowStep *)step;
    Job *job = step->job;

    self->passed = column_list_select(job, &step->outputs, &step->input->columns, true);
    column_list_add_all(job, &self->kept, &self->passed);
    for (int i = 0; i < self->key_count; i++)
        column_list_add(job, &self->kept, self->keys[i].column);
    for (int i = 0; i < self->partition_keys; i++)
        column_list_add(job, &self->leaders.partition, self->keys[i].column);
    if (choose_members(self))
        add_leaders(self);
    step_prepare(step->input, &self->kept);

    self->piles = piles_gather(step, &self->kept, &self->leaders.partition,
                               SORT_BYTES_A_ROW + MEMBER_BYTES_A_ROW * (size_t)self->count);
    window_advance(step);
}

static void begin_portion(WindowStream *self, const Portion *portion)
{
    const WindowStep *step = (WindowStep *)self->stream.step;

    self->solved = portion->solved;
    self->left = portion->rows;
    if (portion->solved)
        return;
    arena_reset(self->span_arena);

    Solved *solved = solved_create(step, portion->rows, self->span_arena);
    for (int i = 0; i < step->count; i++) {
        find_frames(step, solved, i, self->span_arena);
        find_answers(step, solved, i, self->span_arena, self->scratch);
    }
    self->solved = solved;
    self->left = (Range){0, solved->span.count};
}

static Vector fetch_picks(const TableColumn *column, const uint32_t *picks, uint32_t count,
                          VectorBuffer *buffer)
{
    Vector vector = table_fetch(column, picks, count, buffer);

    for (uint32_t i = 0; !vector.nulls && i < count; i++)
        buffer->nulls[i] = picks[i] == 0;
    vector.nulls = memchr(buffer->nulls, 1, count) ? buffer->nulls : NULL;
    return vector;
}

static uint32_t window_next(Stream *stream)
{
    WindowStream *self = (WindowStream *)stream;
    WindowStep *step = (WindowStep *)stream->step;
    Vector *batch = stream->worker->batch;

    if (self->left.start == self->left.end) {
        if (!morsels_claim(&step->morsels, stream->worker))
            return 0;
        begin_portion(self, &step->portions[stream->worker->morsel]);
    }

    uint32_t first = self->left.start, count = LESSER(VECTOR_ROWS, self->left.end - first);

    table_fetch_batch(step->table, &step->passed, self->solved->span.rows + first, count, batch,
                      self->buffers + step->count);
    for (int i = 0; i < step->count; i++) {
        const Member *member = &step->members[i];
        const Answers *answers = &self->solved->answers[i];

        batch[member->result->slot] = answers->picks
                                          ? fetch_picks(table_column(step->table, member->function.arg),
                                                        answers->picks + first, count, &self->buffers[i])
                                          : vector_from(&answers->values, member->result->shape.type, first);
    }
    self->left.start += count;
    return count;
}

static Stream *window_open(Step *step, Worker *worker)
{
    WindowStream *self = stream_create(step, worker, sizeof *self, window_next, false);

    self->span_arena = arena_create_child(worker->arena);
    self->scratch = arena_create_child(worker->arena);
    self->buffers = ARENA_ARRAY(worker->arena, VectorBuffer, step->outputs.count);
    return &self->stream;
}

/* Whole partitions can be left out, and so can rows past the greatest rank that is of use. */
static bool window_narrow(Step *step, Column *column, const ValueSet *set, bool required)
{
    WindowStep *self = (WindowStep *)step;

    for (int i = 0; i < self->partition_keys; i++)
        if (self->keys[i].column == column)
            return step_narrow(step->input, column, set, required);
    for (const Member *member = self->members; member < self->members + self->count; member++) {
        if (member->result != column || member->function.kind > WINDOW_DENSE_RANK || set->range_count == 0)
            continue;

        int64_t most = GREATER(set->ranges[set->range_count - 1].high, 1);
        if (most <= MOST_LEADERS && (self->leaders.wanted == 0 || most < self->leaders.wanted)) {
            self->leaders.wanted = (uint32_t)most;
            self->leaders.counts_peers_once = member->function.kind == WINDOW_DENSE_RANK;
        }
    }
    return false;
}

static Morsels *window_morsels(Step *step)
{
    return &((WindowStep *)step)->morsels;
}

Step *window_create(Job *job, Step *input, const OrderKey *keys, int key_count, int partition_keys)
{
    static const StepMethods methods = {.prepare = window_prepare,
                                        .open = window_open,
                                        .narrow = window_narrow,
                                        .morsels = window_morsels,
                                        .advance = window_advance};
    WindowStep *self = step_create(job, sizeof *self, &methods, input);

    self->step.adds_no_rows = true;
    self->keys = keys;
    self->key_count = key_count;
    self->partition_keys = partition_keys;
    return &self->step;
}

static bool result_shape(const WindowFunction *function, int64_t rows, Shape *shape)
{
    switch (function->kind) {
    case WINDOW_ROW_NUMBER:
    case WINDOW_RANK:
    case WINDOW_DENSE_RANK:
    case WINDOW_NTILE:
        *shape = int_shape(1, GREATER(rows, 1), function->parameter != NULL);
        return true;
    case WINDOW_PERCENT_RANK:
    case WINDOW_CUME_DIST:
    case WINDOW_PERCENTILE_CONTINUOUS:
        *shape = any_shape(VALUE_INT);
        return true;
    case WINDOW_FOLD:
        return aggregate_shape(function->aggregate, function->arg, rows, true, shape);
    default:
        *shape = function->host ? function->host_shape : function->arg->shape;
        shape->nullable = true;
        return true;
    }
}

static bool same_fold(const WindowFunction *a, const WindowFunction *b)
{
    return a->kind == WINDOW_FOLD && b->kind == WINDOW_FOLD && a->aggregate == b->aggregate &&
           a->arg == b->arg && a->frame == b->frame;
}

Column *window_add(Step *step, WindowFunction function)
{
    WindowStep *self = (WindowStep *)step;
    Job *job = step->job;
    Shape shape;

    if (function.kind == WINDOW_FOLD &&
        (function.aggregate == AGGREGATE_MIN || function.aggregate == AGGREGATE_MAX)) {
        function.kind = WINDOW_BEST;
        function.order =
            (OrderKey){.column = function.arg, .descending = function.aggregate == AGGREGATE_MAX};
    }
    for (const Member *other = self->members; other < self->members + self->count; other++)
        if (same_fold(&other->function, &function))
            return other->result;
    if (!result_shape(&function, (int64_t)LESSER(step->row_bound, UINT32_MAX), &shape))
        return NULL;

    Column *result = column_create(job, shape);
    self->members = ARENA_GROW(job->arena, Member, self->members, self->count, &self->capacity);
    self->members[self->count++] = (Member){.function = function, .result = result};
    column_list_append(job, &step->columns, result);
    return result;
}
