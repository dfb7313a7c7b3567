/*
 * passes.c
 *    An external sort in which every step leaves a whole table.
 *
 * Loose rows are sorted a batch at a time, each into a run.  To merge runs, their extents are lined up in the
 * order of their middle rows, and neighbours in that line are sorted together.  So batches overlap a little
 * at their edges, which costs a scan a block or two, and no extent is ever half moved.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "store/groom/passes.h"
#include "store/host.h"

/* Writers of a batch's rows wait for it. */
#define MOST_BATCH_ROWS ((uint64)256 * EXTENT_ROWS)
#define MOST_BATCH_UNITS 4096

/* A batch's old pages are free only after its new ones are written, so the file grows by one batch. */
#define SORT_BATCHES 4
#define LEAST_SORT_BYTES ((uint64)16 * 1024 * 1024)
#define OTHER_BATCHES 8
#define MOST_OTHER_BYTES ((uint64)64 * 1024 * 1024)

/* A batch that takes fewer extents from each run is mostly edges. */
#define EXTENTS_FROM_EACH_RUN 4

/* What is worth a move to a groom that nobody asked for. */
#define DEAD_ONE_IN 12
#define LEAST_TAIL_ROWS 256

/* A batch may pass `bytes` until it has `rows`. */
typedef struct Limit {
    uint64 bytes;
    uint64 rows;
} Limit;

uint64 units_live_rows(const List *units)
{
    uint64 rows = 0;
    ListCell *cell;

    foreach (cell, units)
        rows += ((const Unit *)lfirst(cell))->stored.live_rows;
    return rows;
}

static List *cut_steps(Planning *planning, const List *units, Limit limit, int run)
{
    List *steps = NIL;
    GroomStep *step = NULL;
    uint64 memory = 0, bytes = 0, rows = 0;
    ListCell *cell;

    if (units && ((const Unit *)linitial(units))->footprint == 0)
        survey_weigh(&planning->survey);
    foreach (cell, units) {
        Unit *unit = lfirst(cell);

        if (!step || memory + unit->footprint > planning->memory ||
            (bytes >= limit.bytes && rows >= limit.rows) || rows >= MOST_BATCH_ROWS ||
            list_length(step->units) == MOST_BATCH_UNITS) {
            step = palloc0(sizeof *step);
            step->run = run;
            steps = lappend(steps, step);
            memory = bytes = rows = 0;
        }
        step->units = lappend(step->units, unit);
        memory += unit->footprint;
        bytes += unit->stored.bytes;
        rows += unit->stored.live_rows;
    }
    return steps;
}

static List *units_of_runs(const Planning *planning, const List *runs)
{
    Bitmapset *ids = NULL;
    List *units = NIL;
    ListCell *cell;

    foreach (cell, runs)
        ids = bms_add_member(ids, ((const Run *)lfirst(cell))->id);
    foreach (cell, planning->units)
        if (bms_is_member(((const Unit *)lfirst(cell))->run, ids))
            units = lappend(units, lfirst(cell));
    return units;
}

/* The units are extents, listed by row number. */
static List *in_key_order(const Survey *survey, List *units)
{
    if (survey->keys.count == 0 || list_length(units) < 2)
        return units;

    List *ordered = list_copy(units);
    MemoryContext context =
        AllocSetContextCreate(CurrentMemoryContext, "aisle middles", ALLOCSET_DEFAULT_SIZES);
    MemoryContext outer = MemoryContextSwitchTo(context);
    MoveUnit *stored = palloc(list_length(units) * sizeof(MoveUnit));
    OrderKeys keys = survey->keys;
    AttrNumber attributes[MOST_KEYS];

    for (int i = 0; i < list_length(units); i++)
        stored[i] = ((const Unit *)list_nth(units, i))->stored;
    for (int i = 0; i < keys.count; i++)
        attributes[i] = (AttrNumber)(keys.keys[i].column + 1);

    TableView *view = move_peek(survey->relation, stored, list_length(units), attributes, keys.count);
    Batch batch = batch_of_view(survey->relation, view, attributes, &keys);

    batch.middles_only = true;
    batch_number_rows(&batch);

    const uint32 *order = order_rows(&keys, batch_decode, &batch, batch.rows, batch.workers,
                                     arena_in_context(context, SIZE_MAX));

    for (int i = 0; i < list_length(units); i++)
        lfirst(list_nth_cell(ordered, i)) = list_nth(units, (int)order[i]);
    MemoryContextSwitchTo(outer);
    MemoryContextDelete(context);
    return ordered;
}

static bool tail_is_due(const Planning *planning)
{
    uint64 rows = 0;
    ListCell *cell;

    foreach (cell, planning->units) {
        const MoveUnit *stored = &((const Unit *)lfirst(cell))->stored;

        rows += stored->is_tail ? stored->live_rows : 0;
    }
    return planning->is_thorough || rows >= LEAST_TAIL_ROWS;
}

static void give_new_runs(const Survey *survey, List *steps)
{
    Bitmapset *taken = NULL;
    int run = LOOSE;
    ListCell *cell;

    for (int i = 0; i < survey->unit_count; i++)
        taken = bms_add_member(taken, survey->units[i].run);
    foreach (cell, steps) {
        do
            run = Min(run + 1, LAST_RUN);
        while (run < LAST_RUN && bms_is_member(run, taken));
        ((GroomStep *)lfirst(cell))->run = run;
    }
}

static List *plan_sort(Planning *planning)
{
    bool with_tail = tail_is_due(planning);
    List *loose = NIL;
    ListCell *cell;

    foreach (cell, planning->units) {
        Unit *unit = lfirst(cell);

        if (unit->run == LOOSE && (with_tail || !unit->stored.is_tail))
            loose = lappend(loose, unit);
    }
    if (!loose)
        return NIL;

    /* Runs that would be merged with the new one next come along now, if they fit. */
    List *joining =
        units_of_runs(planning, runs_to_merge(survey_runs(planning->units), units_live_rows(loose)));
    Limit joined = {planning->survey.bytes / SORT_BATCHES, 2 * EXTENT_ROWS};
    List *steps = joining ? cut_steps(planning, list_concat(joining, loose), joined, LOOSE) : NIL;

    if (list_length(steps) != 1)
        steps = cut_steps(planning, loose, (Limit){Max(joined.bytes, LEAST_SORT_BYTES)}, LOOSE);
    give_new_runs(&planning->survey, steps);
    return steps;
}

/*
 * Leaves out the extents of the largest run that no other run's comes near, as when rows arrive in key order
 * or a merge was cancelled.  The others together are at least a quarter as large, so their extents reach that
 * much further.
 */
static List *without_settled(const List *line, const Run *largest)
{
    int *reached = palloc0((largest->units + 1) * sizeof(int)); /* by how many more than the one before */
    int passed = 0, depth = 0;
    List *moving = NIL;
    ListCell *cell;

    foreach (cell, line) {
        if (((const Unit *)lfirst(cell))->run == largest->id) {
            passed++;
        } else {
            reached[Max(passed - LEVEL_RATIO, 0)]++;
            reached[Min(passed + LEVEL_RATIO, largest->units)]--;
        }
    }
    passed = 0;
    foreach (cell, line)
        if (((const Unit *)lfirst(cell))->run != largest->id || (depth += reached[passed++]) > 0)
            moving = lappend(moving, lfirst(cell));
    return moving;
}

static Limit modest_limit(const Planning *planning, uint64 rows)
{
    return (Limit){Min(planning->survey.bytes / OTHER_BATCHES, MOST_OTHER_BYTES), rows};
}

static List *plan_merge(Planning *planning)
{
    List *runs = runs_to_merge(survey_runs(planning->units), 0);

    if (!runs)
        return NIL;

    List *units = units_of_runs(planning, runs);
    List *largest_steps = cut_steps(planning, units, (Limit){UINT64_MAX}, LOOSE);
    int most_runs =
        Max(list_length(((GroomStep *)linitial(largest_steps))->units) / EXTENTS_FROM_EACH_RUN, 2);

    if (list_length(largest_steps) > 1 && list_length(runs) > most_runs) {
        runs = list_copy_tail(runs, list_length(runs) - most_runs);
        units = units_of_runs(planning, runs);
    }

    Limit limit = modest_limit(planning, (uint64)list_length(runs) * EXTENTS_FROM_EACH_RUN * EXTENT_ROWS);

    return cut_steps(planning, without_settled(in_key_order(&planning->survey, units), linitial(runs)), limit,
                     ((const Run *)linitial(runs))->id);
}

static bool has_dead_to_purge(const Planning *planning, const MoveUnit *stored)
{
    return planning->is_thorough ? stored->dead_rows > 0
                                 : stored->dead_rows * DEAD_ONE_IN >= stored->live_rows + stored->dead_rows;
}

static int fewer_rows_first(const ListCell *a, const ListCell *b)
{
    return (int)((const Unit *)lfirst(a))->stored.live_rows -
           (int)((const Unit *)lfirst(b))->stored.live_rows;
}

static int by_row_number(const ListCell *a, const ListCell *b)
{
    return (lfirst(a) > lfirst(b)) - (lfirst(a) < lfirst(b)); /* as they are in the survey */
}

/* Unasked, a short extent is not copied again for every few rows that trickle in. */
static List *with_short_extents(const Planning *planning, List *units, List *shorts)
{
    uint64 smaller = units_live_rows(units);
    int joining = 0;
    ListCell *cell;

    list_sort(shorts, fewer_rows_first);
    foreach (cell, shorts) {
        uint32 rows = ((const Unit *)lfirst(cell))->stored.live_rows;

        if (planning->is_thorough || rows < TINY_ROWS || rows < LEVEL_RATIO * smaller)
            joining = foreach_current_index(cell) + 1;
        smaller += rows;
    }
    if (!units && joining < 2)
        return NIL;
    units = list_concat(units, list_truncate(shorts, joining));
    list_sort(units, by_row_number);
    return units;
}

static List *pack_run(Planning *planning, int run)
{
    bool with_tail = tail_is_due(planning);
    List *units = NIL, *shorts = NIL;
    ListCell *cell;

    foreach (cell, planning->units) {
        Unit *unit = lfirst(cell);

        if (unit->run != run)
            continue;
        if (unit->stored.is_tail ? with_tail : has_dead_to_purge(planning, &unit->stored))
            units = lappend(units, unit);
        else if (unit->is_short)
            shorts = lappend(shorts, unit);
    }
    units = in_key_order(&planning->survey, with_short_extents(planning, units, shorts));
    return cut_steps(planning, units, modest_limit(planning, EXTENT_ROWS), run);
}

static List *plan_pack(Planning *planning)
{
    List *runs = survey_runs(planning->units), *steps = NIL;
    ListCell *cell;

    if (planning->survey.keys.count == 0)
        return pack_run(planning, LOOSE);
    foreach (cell, runs)
        steps = list_concat(steps, pack_run(planning, ((const Run *)lfirst(cell))->id));
    return steps;
}

List *plan_pass(Planning *planning, Phase phase)
{
    if (phase == PHASE_PACK)
        return plan_pack(planning);
    if (planning->survey.keys.count == 0)
        return NIL;
    return phase == PHASE_SORT ? plan_sort(planning) : plan_merge(planning);
}
