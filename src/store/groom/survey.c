/*
 * survey.c
 *    Reads runs out of the extents' levels, and decides which are due to be merged.
 *
 * A run is left alone while it is several times as large as all smaller ones together.  So there are few
 * runs, and a row is copied a few times each time that the table grows fivefold, not each time that it is
 * groomed.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/rel.h"

#include "engine/organize/rebuild.h"
#include "engine/runtime/pool.h"
#include "store/column_type.h"
#include "store/extent_writer.h"
#include "store/groom/survey.h"

/* A level is the keys' fingerprint, this bit, and the run. */
#define FULL_BIT (1U << RUN_BITS)
#define FINGERPRINT_BITS (~(2 * FULL_BIT - 1))

/* The tail's rows are held as read, as columns, as segments, and again in the rebuild. */
#define TAIL_COPIES 4

static Unit classify(const Survey *survey, const MoveUnit *stored)
{
    bool is_current = survey->keys.count > 0 && (stored->level & FINGERPRINT_BITS) == survey->fingerprint;

    return (Unit){*stored, is_current ? (int)(stored->level & LAST_RUN) : LOOSE,
                  !stored->is_tail && !(stored->level & FULL_BIT) &&
                      stored->live_rows + stored->dead_rows <= EXTENT_ROWS / 2 &&
                      stored->bytes <= EXTENT_VALUE_BYTES / 4};
}

Survey survey_table(Relation relation)
{
    Survey survey = {.relation = relation, .keys = organizing_keys(relation)};
    const MoveUnit *stored = move_list_units(relation, &survey.unit_count);

    survey.fingerprint = organizing_keys_fingerprint(&survey.keys) & FINGERPRINT_BITS;
    survey.units = palloc(survey.unit_count * sizeof(Unit));
    for (int i = 0; i < survey.unit_count; i++) {
        survey.units[i] = classify(&survey, &stored[i]);
        survey.bytes +=
            stored[i].bytes * stored[i].live_rows / Max(stored[i].live_rows + stored[i].dead_rows, 1);
    }
    return survey;
}

uint32 survey_level(const Survey *survey, int run, bool is_full)
{
    return survey->fingerprint | (is_full ? FULL_BIT : 0) | (uint32)run;
}

void survey_weigh(Survey *survey)
{
    MemoryContext context =
        AllocSetContextCreate(CurrentMemoryContext, "aisle survey", ALLOCSET_DEFAULT_SIZES);
    MemoryContext outer = MemoryContextSwitchTo(context);
    MoveUnit *extents = palloc(survey->unit_count * sizeof(MoveUnit));
    AttrNumber *attributes;
    int columns = live_attributes(survey->relation, &attributes), count = 0;

    for (int i = 0; i < survey->unit_count; i++)
        if (!survey->units[i].stored.is_tail)
            extents[count++] = survey->units[i].stored;

    const Segment *segments = move_peek(survey->relation, extents, count, attributes, columns)->segments;

    for (Unit *unit = survey->units; unit < survey->units + survey->unit_count; unit++) {
        if (unit->stored.is_tail) {
            unit->footprint = TAIL_COPIES * unit->stored.bytes;
        } else {
            unit->footprint =
                rebuild_footprint(segments, columns, unit->stored.live_rows, EXTENT_VALUE_BYTES);
            segments += columns;
        }
    }
    MemoryContextSwitchTo(outer);
    MemoryContextDelete(context);
}

static int larger_first(const ListCell *a, const ListCell *b)
{
    const Run *first = lfirst(a), *second = lfirst(b);

    return first->rows != second->rows ? (first->rows > second->rows ? -1 : 1) : first->id - second->id;
}

List *survey_runs(const List *units)
{
    Run **by_id = palloc0((LAST_RUN + 1) * sizeof(Run *));
    List *runs = NIL;
    ListCell *cell;

    foreach (cell, units) {
        const Unit *unit = lfirst(cell);
        Run *run = by_id[unit->run];

        if (unit->run == LOOSE)
            continue;
        if (!run) {
            run = by_id[unit->run] = palloc0(sizeof *run);
            runs = lappend(runs, run);
        }
        run->id = unit->run;
        run->rows += unit->stored.live_rows;
        run->is_tiny = ++run->units == 1 && unit->is_short && run->rows < TINY_ROWS;
    }
    pfree(by_id);
    list_sort(runs, larger_first);
    return runs;
}

List *runs_to_merge(const List *runs, uint64 more_rows)
{
    int first = list_length(runs);
    uint64 smaller = more_rows;

    for (int i = list_length(runs) - 1; i >= 0; i--) {
        const Run *run = list_nth(runs, i);

        if (smaller > 0 && (run->is_tiny || run->rows < LEVEL_RATIO * smaller))
            first = i;
        smaller += run->rows;
    }
    return list_copy_tail(runs, first);
}

bool percent_organized(Relation relation, double *percent)
{
    if (organizing_keys(relation).count == 0)
        return false;

    Survey survey = survey_table(relation);
    List *units = NIL;
    uint64 rows = 0, organized = 0;

    for (int i = 0; i < survey.unit_count; i++) {
        units = lappend(units, &survey.units[i]);
        rows += survey.units[i].stored.live_rows;
    }

    List *runs = survey_runs(units);
    int due = list_length(runs_to_merge(runs, 0));

    /* The others are merged into the largest. */
    for (int i = 0; i < list_length(runs) - Max(due - 1, 0); i++)
        organized += ((const Run *)list_nth(runs, i))->rows;
    *percent = organized == rows ? 100 : 100 * (double)organized / (double)rows;
    return true;
}

Batch batch_of_view(Relation relation, const TableView *view, const AttrNumber *attributes, OrderKeys *keys)
{
    StoredKind *kinds = palloc(view->column_count * sizeof(StoredKind));
    Batch batch = {.extents = palloc(view->extent_count * sizeof(BatchExtent)),
                   .extent_count = view->extent_count,
                   .kinds = kinds,
                   .column_count = (int)view->column_count,
                   .workers = pool_thread_limit()};

    for (uint32 i = 0; i < view->column_count; i++)
        kinds[i] =
            column_type_of(TupleDescAttr(RelationGetDescr(relation), attributes[i] - 1)->atttypid, InvalidOid)
                .kind;
    for (uint32 i = 0; i < view->extent_count; i++)
        batch.extents[i] = (BatchExtent){view->segments + (size_t)i * view->column_count,
                                         view->extent_rows[i], view->live ? view->live[i] : NULL};
    for (OrderKey *key = keys->keys; key < keys->keys + keys->count; key++) {
        int column = 0;

        while (attributes[column] != key->column + 1)
            column++;
        key->column = column;
    }
    return batch;
}
