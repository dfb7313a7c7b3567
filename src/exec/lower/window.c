/*
 * window.c
 *    Lowers a REL_WINDOW: its keys, its frames and its functions.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "engine/codec/decimal.h"
#include "engine/step/rowwise.h"
#include "exec/lower/grouping.h"
#include "exec/lower/host.h"
#include "exec/lower/membership.h"

/* Differences of numbers with no more digits fit a WIDE. */
#define MEASURED_DIGITS 36

typedef struct WindowSteps {
    GroupSteps steps;
    const Rel *rel;
    OrderKey *keys;
    List *known_frames; /* pairs of a WindowClause and its Frame */
} WindowSteps;

/* One end of a frame, as the query gives it. */
typedef struct Bound {
    bool is_end;
    bool precedes;
    Datum offset;
    Oid offset_type;
} Bound;

typedef struct FunctionRange {
    HostRange range;
    ExprContext *context;
    DatumReader reader;
    FmgrInfo in_range;
    Oid collation;
    bool ascends;
    Bound bound;
} FunctionRange;

static bool is_past_by_function(const HostRange *range, const Vector *values, uint32 row, uint32 current)
{
    FunctionRange *self = (FunctionRange *)range;
    MemoryContext before = MemoryContextSwitchTo(self->context->ecxt_per_tuple_memory);
    bool within = DatumGetBool(
        FunctionCall5Coll(&self->in_range, self->collation, datum_read(&self->reader, values, row).value,
                          datum_read(&self->reader, values, current).value, self->bound.offset,
                          BoolGetDatum(self->bound.precedes == self->ascends),
                          BoolGetDatum(self->bound.is_end == self->ascends)));

    MemoryContextSwitchTo(before);
    ResetExprContext(self->context);
    return within != self->bound.is_end;
}

static Edge edge_by_function(const WindowSteps *self, const WindowClause *clause, Bound bound, Var *key)
{
    Lowering *lowering = self->steps.lowering;
    FunctionRange *range = palloc(sizeof(FunctionRange));
    Value value = lower_expression(lowering, (Expr *)key);

    *range = (FunctionRange){.range.is_past = is_past_by_function,
                             .context = lowering->context,
                             .reader = datum_reader(lowering, key->vartype, &value),
                             .collation = clause->inRangeColl,
                             .ascends = clause->inRangeAsc,
                             .bound = bound};
    range->range.column = compute_add(self->steps.derived, value.term);
    fmgr_info(bound.is_end ? clause->endInRangeFunc : clause->startInRangeFunc, &range->in_range);
    return (Edge){EDGE_VALUES, 0, &range->range};
}

/* A distance between keys, as a fraction of their integers' unit.  The divisor is 0 if there is none. */
typedef struct Distance {
    Wide dividend;
    Wide divisor;
} Distance;

static Distance numeric_distance(Datum offset, int key_scale)
{
    ColumnType type = column_type_of(NUMERICOID, InvalidOid);
    Wide digits;
    int scale;

    if (!decimal_from_numeric(column_bytes_from_datum(&type, offset), &digits, &scale) ||
        key_scale > MEASURED_DIGITS || digits < 0 || digits >= decimal_power(MEASURED_DIGITS - key_scale))
        return (Distance){0, 0};
    return (Distance){digits * decimal_power(key_scale), decimal_power(scale)};
}

/* Months vary, as do days in most time zones.  Near the ends of time, PostgreSQL has errors to raise. */
static Distance time_distance(const Interval *offset, Oid type, Shape keys)
{
    Wide unit = type == DATEOID ? USECS_PER_DAY : 1,
         length = (Wide)offset->day * USECS_PER_DAY + offset->time;
    long zone;

    if (offset->month != 0 || offset->day < 0 || offset->time < 0 ||
        (type == TIMESTAMPTZOID && offset->day != 0 && !pg_get_timezone_offset(session_timezone, &zone)) ||
        keys.low * unit - length < MIN_TIMESTAMP + USECS_PER_DAY ||
        keys.high * unit + length >= END_TIMESTAMP - USECS_PER_DAY)
        return (Distance){0, 0};
    return (Distance){length, unit};
}

static Distance distance_of(Bound bound, Oid function, Value key, Shape shape)
{
    ColumnType offset_type = column_type_of(bound.offset_type, InvalidOid);

    switch (function) {
    case F_IN_RANGE_INT2_INT2_INT2_BOOL_BOOL:
    case F_IN_RANGE_INT2_INT2_INT4_BOOL_BOOL:
    case F_IN_RANGE_INT2_INT2_INT8_BOOL_BOOL:
    case F_IN_RANGE_INT4_INT4_INT2_BOOL_BOOL:
    case F_IN_RANGE_INT4_INT4_INT4_BOOL_BOOL:
    case F_IN_RANGE_INT4_INT4_INT8_BOOL_BOOL:
    case F_IN_RANGE_INT8_INT8_INT8_BOOL_BOOL:
        return (Distance){column_int_from_datum(&offset_type, bound.offset), 1};
    case F_IN_RANGE_NUMERIC_NUMERIC_NUMERIC_BOOL_BOOL:
        return key.view.kind == STORED_DECIMAL && shape_magnitude(shape) < decimal_power(MEASURED_DIGITS)
                   ? numeric_distance(bound.offset, key.view.scale)
                   : (Distance){0, 0};
    case F_IN_RANGE_DATE_DATE_INTERVAL_BOOL_BOOL:
        return time_distance(DatumGetIntervalP(bound.offset), DATEOID, shape);
    case F_IN_RANGE_TIMESTAMP_TIMESTAMP_INTERVAL_BOOL_BOOL:
        return time_distance(DatumGetIntervalP(bound.offset), TIMESTAMPOID, shape);
    case F_IN_RANGE_TIMESTAMPTZ_TIMESTAMPTZ_INTERVAL_BOOL_BOOL:
        return time_distance(DatumGetIntervalP(bound.offset), TIMESTAMPTZOID, shape);
    default:
        return (Distance){0, 0};
    }
}

static Edge edge_by_values(const WindowSteps *self, const WindowClause *clause, Bound bound)
{
    Var *var = llast(self->rel->keys);
    const OrderKey *key = &self->keys[self->rel->partition_keys];
    Distance distance = distance_of(bound, bound.is_end ? clause->endInRangeFunc : clause->startInRangeFunc,
                                    lower_expression(self->steps.lowering, (Expr *)var), key->column->shape);

    if (key->host || distance.divisor == 0 || distance.dividend < 0)
        return edge_by_function(self, clause, bound, var);

    /* An edge between two integers moves in to the one that the frame holds. */
    Wide whole =
        (distance.dividend + (bound.precedes == bound.is_end ? distance.divisor - 1 : 0)) / distance.divisor;
    return (Edge){EDGE_VALUES, bound.precedes ? -whole : whole};
}

static Edge lower_edge(const WindowSteps *self, const WindowClause *clause, bool is_end)
{
    int options = clause->frameOptions;
    EdgeUnit unit = options & FRAMEOPTION_ROWS ? EDGE_ROWS : EDGE_GROUPS;
    Node *offset = is_end ? clause->endOffset : clause->startOffset;
    const char *side = is_end ? "ending" : "starting";
    bool is_null = true;

    if (options & (is_end ? FRAMEOPTION_END_UNBOUNDED_FOLLOWING : FRAMEOPTION_START_UNBOUNDED_PRECEDING))
        return (Edge){EDGE_PARTITION};
    if (!offset)
        return (Edge){unit};

    Bound bound = {
        is_end,
        (options & (is_end ? FRAMEOPTION_END_OFFSET_PRECEDING : FRAMEOPTION_START_OFFSET_PRECEDING)) != 0, 0,
        exprType(offset)};
    required_datum(self->steps.lowering, (Expr *)offset, &bound.offset, &is_null);
    if (is_null)
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                errmsg("frame %s offset must not be null", side));
    if (options & FRAMEOPTION_RANGE)
        return edge_by_values(self, clause, bound);

    int64 steps = DatumGetInt64(bound.offset);
    if (steps < 0)
        ereport(ERROR, errcode(ERRCODE_INVALID_PRECEDING_OR_FOLLOWING_SIZE),
                errmsg("frame %s offset must not be negative", side));
    return (Edge){unit, bound.precedes ? -steps : steps};
}

static const Frame *lower_frame(WindowSteps *self, WindowClause *clause)
{
    int options = clause->frameOptions;

    for (int i = 0; i < list_length(self->known_frames); i += 2)
        if (equal(list_nth(self->known_frames, i), clause))
            return list_nth(self->known_frames, i + 1);

    Frame *frame = palloc(sizeof(Frame));
    frame->start = lower_edge(self, clause, false);
    frame->end = lower_edge(self, clause, true);
    frame->exclusion = options & FRAMEOPTION_EXCLUDE_CURRENT_ROW ? EXCLUDE_ROW
                       : options & FRAMEOPTION_EXCLUDE_GROUP     ? EXCLUDE_PEERS
                       : options & FRAMEOPTION_EXCLUDE_TIES      ? EXCLUDE_OTHER_PEERS
                                                                 : EXCLUDE_NOTHING;
    self->known_frames = lappend(lappend(self->known_frames, clause), frame);
    return frame;
}

static Value add_function(const GroupSteps *steps, WindowFunction function, ColumnView view)
{
    return (Value){term_column(steps->lowering->job, window_add(steps->step, function)), view};
}

static void set_parameter(const GroupSteps *steps, WindowFunction *function, const Aggref *call,
                          const Value *args, int position, int sign)
{
    Job *job = steps->lowering->job;
    Term *term = position < list_length(call->args) ? args[position].term : term_integer(job, 1);

    if (!term->shape.nullable && term->shape.low == term->shape.high)
        function->constant = sign * (int64)term->shape.low;
    else
        function->parameter = compute_add(steps->derived, term_multiply(job, term, term_integer(job, sign)));
}

static Value lower_pick(const GroupSteps *steps, WindowKind kind, const Aggref *call, const Value *args,
                        int sign)
{
    WindowFunction function = {kind, kind == WINDOW_LEAD ? NULL : steps->frame, args[0].term->column};

    set_parameter(steps, &function, call, args, 1, sign);
    return add_function(steps, function, args[0].view);
}

/* Of equal values, min and max give the last, except for char(n), where that shows only if the padding
 * varies. */
static Value lower_best(const GroupSteps *steps, const Aggref *call, Value value)
{
    SortGroupClause order = {.sortop = extreme_operator(call)};
    Expr *arg = OidIsValid(order.sortop) ? argument_of(call) : NULL;

    if (!arg || (call->aggtype == BPCHAROID &&
                 (exprTypmod((Node *)arg) < 0 || !equality_is_bytewise(call->inputcollid))))
        return NO_VALUE;
    return add_function(
        steps,
        (WindowFunction){WINDOW_BEST, steps->frame, value.term->column,
                         .order = lower_order_key(steps->lowering, steps->derived, value, arg, &order)},
        value.view);
}

static Value lower_window_aggregate(const GroupSteps *steps, Aggref *call, const Value *args)
{
    Value value = lower_best(steps, call, args[0]);

    if (!value.term && !OidIsValid(extreme_operator(call)))
        value = lower_native_aggregate(steps, call, args, NULL);
    if (value.term)
        return value;

    HostResult host =
        host_aggregate_create(steps->lowering, steps->derived, call, args, filter_among(call, args),
                              steps->frame->start.unit != EDGE_PARTITION);
    return add_function(
        steps, (WindowFunction){WINDOW_HOST, steps->frame, .host = host.aggregate, .host_shape = host.shape},
        host.view);
}

static Value lower_function(const GroupSteps *steps, Aggref *call, const Value *args)
{
    const ColumnView integer = {STORED_INT}, real = {STORED_FLOAT};
    WindowFunction tiles = {WINDOW_NTILE};

    switch (call->aggfnoid) {
    case F_ROW_NUMBER:
        return add_function(steps, (WindowFunction){WINDOW_ROW_NUMBER}, integer);
    case F_RANK_:
        return add_function(steps, (WindowFunction){WINDOW_RANK}, integer);
    case F_DENSE_RANK_:
        return add_function(steps, (WindowFunction){WINDOW_DENSE_RANK}, integer);
    case F_PERCENT_RANK_:
        return add_function(steps, (WindowFunction){WINDOW_PERCENT_RANK}, real);
    case F_CUME_DIST_:
        return add_function(steps, (WindowFunction){WINDOW_CUME_DIST}, real);
    case F_NTILE:
        set_parameter(steps, &tiles, call, args, 0, 1);
        return add_function(steps, tiles, integer);
    case F_LAG_ANYELEMENT:
    case F_LAG_ANYELEMENT_INT4:
        return lower_pick(steps, WINDOW_LEAD, call, args, -1);
    case F_LEAD_ANYELEMENT:
    case F_LEAD_ANYELEMENT_INT4:
        return lower_pick(steps, WINDOW_LEAD, call, args, 1);
    case F_FIRST_VALUE:
    case F_NTH_VALUE:
        return lower_pick(steps, WINDOW_NTH, call, args, 1);
    case F_LAST_VALUE:
        return lower_pick(steps, WINDOW_LAST, call, args, 1);
    default:
        return lower_window_aggregate(steps, call, args);
    }
}

/* Partitions need only be told apart.  They come in their keys' order where the engine knows it. */
static OrderKey lower_key(const WindowSteps *self, int position)
{
    Lowering *lowering = self->steps.lowering;
    Expr *var = list_nth(self->rel->keys, position);
    const SortGroupClause *clause = list_nth(self->rel->clauses, position);
    Value value = lower_expression(lowering, var);

    if (position >= self->rel->partition_keys)
        return lower_order_key(lowering, self->steps.derived, value, var, clause);
    return (OrderKey){equality_column(&self->steps, value, var, clause->eqop),
                      operator_relationship(clause->sortop, exprCollation((Node *)var)).test == TEST_GREATER,
                      clause->nulls_first};
}

Step *lower_window(Lowering *lowering, const Rel *rel, Step *input)
{
    Job *job = lowering->job;
    int key_count = list_length(rel->keys);
    WindowSteps self = {
        {lowering, compute_create(job, input)}, rel, ARENA_ARRAY(job->arena, OrderKey, key_count)};
    Value *results = palloc(sizeof(Value) * list_length(rel->columns));
    List *arguments = NIL;
    ListCell *cell;

    foreach (cell, rel->expressions)
        arguments = lappend(arguments, lower_arguments(&self.steps, lfirst(cell)));
    self.steps.derived = compute_create(job, self.steps.args);
    for (int i = 0; i < key_count; i++)
        self.keys[i] = lower_key(&self, i);
    self.steps.step = window_create(job, self.steps.derived, self.keys, key_count, rel->partition_keys);
    foreach (cell, rel->expressions) {
        int i = foreach_current_index(cell);

        self.steps.frame = lower_frame(&self, list_nth(rel->frames, i));
        results[i] = lower_function(&self.steps, lfirst(cell), list_nth(arguments, i));
    }

    Step *finals = compute_create(job, self.steps.step);
    foreach (cell, rel->columns)
        bind_column(lowering, lfirst(cell), compute_add(finals, results[foreach_current_index(cell)].term),
                    results[foreach_current_index(cell)].view);
    return finals;
}

void narrow_window(Lowering *lowering, const Rel *rel, Step *window, List *conditions)
{
    ListCell *cell;

    foreach (cell, conditions) {
        Membership membership;

        if (bms_is_subset(columns_used(lfirst(cell)), columns_used(rel->columns)) &&
            find_membership(lowering, lfirst(cell), &membership) && membership.subject->form == TERM_COLUMN)
            step_narrow(window, membership.subject->column, membership.set, false);
    }
}
