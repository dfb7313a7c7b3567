/*
 * window.c
 *    Sorts each pile of rows on all threads, and cuts it into spans of whole partitions.
 *
 * A short span is one morsel: the worker that gives its rows computes its functions, within its cache.  A
 * long one has its functions computed beforehand, one to a thread, and is then given as many morsels.  A
 * pile that stays on disk is one paged span, and one morsel.  A long table is not sorted at all if the
 * functions are totals over whole partitions, and those can be numbered.
 */
#include "engine/window/leaders.h"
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
    Strip *frames;    /* for each member that owns one */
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
    const Numbering *numbering; /* instead of an ordering */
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

static Span sorted_span(const WindowStep *self, Range rows)
{
    return (Span){self->table,
                  self->ordering.rows + rows.start,
                  {self->ordering.marks + rows.start},
                  rows.end - rows.start,
                  self->keys + self->partition_keys};
}

static Solved *solved_create(const WindowStep *self, Span span, Arena *arena)
{
    Solved *solved = ARENA_NEW(arena, Solved);

    *solved =
        (Solved){span, ARENA_ZEROS(arena, Strip, self->count), ARENA_ZEROS(arena, Answers, self->count)};
    return solved;
}

static void find_frames(const WindowStep *self, Solved *solved, int index, Arena *arena)
{
    const Member *member = &self->members[index];

    if (member->function.frame && member->frame_owner == index && !self->numbering)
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
                     self->numbering,
                     arena,
                     scratch};

    solved->answers[index] = kind <= WINDOW_NTILE          ? window_number(&call)
                             : kind <= WINDOW_LAST         ? window_pick(&call)
                             : kind <= WINDOW_BEST         ? window_fold(&call)
                             : kind <= WINDOW_HOST_SUMMARY ? window_host(&call)
                                                           : window_summary(&call);
    arena_reset(scratch);
}

static Solved *solve(const WindowStep *self, Span span, Arena *arena, Arena *scratch)
{
    Solved *solved = solved_create(self, span, arena);

    for (int i = 0; i < self->count; i++) {
        find_frames(self, solved, i, arena);
        find_answers(self, solved, i, arena, scratch);
    }
    return solved;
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

static void add_portions(WindowStep *self, Solved *solved)
{
    for (uint32_t done = 0, part; done < solved->span.count; done += part) {
        part = LESSER(solved->span.paging ? UINT32_MAX : MORSEL_ROWS, solved->span.count - done);
        add_portion(self, (Portion){solved, {done, done + part}});
    }
}

static void cut_into_spans(WindowStep *self)
{
    const Span all = sorted_span(self, (Range){0, self->table->rows});

    for (Range rows = {0, 0}; (rows.start = rows.end) < all.count;) {
        rows.end = partition_end(&all, rows.start + LESSER(MORSEL_ROWS, all.count - rows.start) - 1);

        uint32_t count = rows.end - rows.start;
        if (count <= LONG_SPAN_ROWS) {
            add_portion(self, (Portion){NULL, rows});
            continue;
        }

        Solved *solved = solved_create(self, sorted_span(self, rows), self->arena);
        self->long_spans =
            ARENA_GROW(self->arena, Solved *, self->long_spans, self->long_count, &self->long_capacity);
        self->long_spans[self->long_count++] = solved;
        add_portions(self, solved);
    }
}

static void sort_table(WindowStep *self, SortRequest order)
{
    LongWork work = {self, arena_create_child(self->arena), false};

    self->ordering = table_sort(self->table, order, self->arena);
    for (Member *member = self->members; member < self->members + self->count; member++)
        if (member->function.kind == WINDOW_BEST && member->function.order.column->shape.type != VALUE_INT)
            member->ranks = table_ranks(self->table, &member->function.order, order.threads, self->arena);
    cut_into_spans(self);
    for (int round = 0; round < 2 && self->long_count > 0; round++) {
        work.has_frames = round > 0;
        pool_for(order.threads, (size_t)self->long_count * (size_t)self->count, work_on_long_span, &work);
    }
    arena_destroy(work.frames);
}

static bool is_partition_total(const WindowFunction *function)
{
    const Frame *frame = function->frame;

    if (function->kind != WINDOW_FOLD &&
        (function->kind != WINDOW_BEST || function->order.column->shape.type != VALUE_INT))
        return false;
    return frame->start.unit == EDGE_PARTITION && frame->exclusion == EXCLUDE_NOTHING &&
           (frame->end.unit == EDGE_PARTITION || (frame->end.unit == EDGE_GROUPS && frame->end.offset >= 0));
}

/* A short table is sorted all the same, so that its rows are shown partition by partition. */
static bool needs_no_sort(const WindowStep *self)
{
    for (int i = 0; i < self->count; i++)
        if (!is_partition_total(&self->members[i].function))
            return false;
    return self->key_count == self->partition_keys && self->table && self->table->rows > LONG_SPAN_ROWS;
}

static size_t member_bytes_a_row(const WindowStep *self)
{
    return SORT_BYTES_A_ROW + MEMBER_BYTES_A_ROW * (size_t)self->count;
}

/* Makes the next pile the step's morsels. */
static bool window_advance(Step *step)
{
    WindowStep *self = (WindowStep *)step;
    SortRequest order = {self->keys, self->key_count, step->job->threads, true, self->partition_keys};
    Pile pile = piles_next(self->piles);

    if (!pile.arena)
        return false;
    self->arena = pile.arena;
    self->table = pile.table;
    self->portion_count = self->portion_capacity = self->long_count = self->long_capacity = 0;
    for (int i = 0; i < self->count; i++)
        self->members[i].ranks = NULL;
    self->numbering = needs_no_sort(self) ? numbering_create(pile.table, self->keys, self->key_count,
                                                             order.threads, pile.arena)
                                          : NULL;
    if (pile.table && !self->numbering) {
        sort_table(self, order);
    } else {
        Span span = pile.table ? (Span){pile.table, .count = pile.table->rows}
                               : paged_span_create(step, pile, order, member_bytes_a_row(self));

        add_portions(self, solve(self, span, pile.arena, arena_create_child(pile.arena)));
    }
    morsels_init(&self->morsels, (size_t)self->portion_count, order.threads);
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

    self->piles = piles_gather(step, &self->kept, &self->leaders.partition, member_bytes_a_row(self));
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

    self->solved = solve(step, sorted_span(step, portion->rows), self->span_arena, self->scratch);
    self->left = (Range){0, self->solved->span.count};
}

/* `numbers` are the rows' places among the answers, if those are not in the rows' order. */
static Vector answers_at(const WindowStream *self, int index, const uint64_t *numbers, uint32_t count)
{
    const Member *member = &((WindowStep *)self->stream.step)->members[index];
    const Answers answers = self->solved->answers[index];
    VectorBuffer *buffer = &self->buffers[index];
    uint32_t picks[VECTOR_ROWS];

    if (strip_exists(answers.picks)) {
        for (uint32_t i = 0; numbers && i < count; i++)
            picks[i] = STRIP_GET(uint32_t, answers.picks, (uint32_t)numbers[i]);
        return span_fetch(&self->solved->span, member->function.arg,
                          numbers ? picks : &STRIP_GET(uint32_t, answers.picks, self->left.start), count,
                          buffer, self->scratch);
    }

    Vector values = long_from(&answers.values, numbers ? 0 : self->left.start);
    if (numbers) {
        for (uint32_t i = 0; values.nulls && i < count; i++)
            buffer->nulls[i] = values.nulls[numbers[i]];
        for (uint32_t i = 0; answers.values.stride == sizeof(Wide) && i < count; i++)
            buffer->wides[i] = values.wides[numbers[i]];
        for (uint32_t i = 0; answers.values.stride == sizeof(int64_t) && i < count; i++)
            buffer->ints[i] = values.ints[numbers[i]];
        values = (Vector){.values = buffer->ints, .nulls = values.nulls ? buffer->nulls : NULL};
    }
    if (values.nulls && !memchr(values.nulls, 1, count))
        values.nulls = NULL;
    return values;
}

static Vector passed_at(const Span *span, const Column *name, uint32_t first, uint32_t count,
                        VectorBuffer *buffer)
{
    if (span->paging)
        return long_from(paged_column(span, name), first);

    const TableColumn *column = table_column(span->table, name);
    return span->rows ? table_fetch(column, span->rows + first, count, buffer)
                      : table_read(column, first + 1, count, buffer);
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

    const Span *span = &self->solved->span;
    uint32_t first = self->left.start,
             count = LESSER(LESSER(VECTOR_ROWS, self->left.end - first), span_run(span, first));
    uint64_t numbers[VECTOR_ROWS];

    arena_reset(self->scratch);
    if (step->numbering)
        numbering_read(step->numbering, first, count, numbers);

    /* Picking rows turns a column's pages, so it comes before the column itself is given. */
    for (int i = 0; i < step->count; i++)
        batch[step->members[i].result->slot] = answers_at(self, i, step->numbering ? numbers : NULL, count);
    for (int i = 0; i < step->passed.count; i++)
        batch[step->passed.items[i]->slot] =
            passed_at(span, step->passed.items[i], first, count, &self->buffers[step->count + i]);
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
