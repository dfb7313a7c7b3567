/*
 * table_view.c
 *    Walks the directory and the tail once, and keeps the wanted columns of the facts that a snapshot sees.
 */
#include "postgres.h"

#include "pgstat.h"
#include "storage/predicate.h"
#include "utils/memutils.h"

#include "store/column_type.h"
#include "store/extent_writer.h"
#include "store/fact_log.h"
#include "store/host.h"
#include "store/ordered_zones.h"
#include "store/pending.h"
#include "store/row_list.h"
#include "store/table_view.h"

/* An arena maps a request of about 2 MB as one huge page, which a fresh connection faults in only once. */
#define HUGE_PAGE_BYTES ((size_t)2000 * 1024)
#define WORTH_A_HUGE_PAGE ((size_t)256 * 1024)

typedef struct ViewColumn {
    AttrNumber attribute;
    ColumnType type;
    const EncodedSegment *missing; /* the last one made; most extents have the same number of rows */
} ViewColumn;

typedef struct View {
    TableView shown;
    Arena *arena;
    TableFiles *files;
    ViewColumn *columns;
    uint32 capacity;
    uint32 *zone_bytes; /* beside each segment */
} View;

static void *regrow(Arena *arena, const void *items, size_t size, size_t used, size_t capacity)
{
    size_t bytes = size * capacity;
    void *larger = arena_alloc(arena, bytes > WORTH_A_HUGE_PAGE ? Max(bytes, HUGE_PAGE_BYTES) : bytes);

    return used > 0 ? memcpy(larger, items, size * used) : larger;
}

static void reserve_extents(View *view, uint32 capacity)
{
    TableView *shown = &view->shown;
    size_t columns = shown->column_count;

    shown->extent_rows =
        regrow(view->arena, shown->extent_rows, sizeof(uint32), shown->extent_count, capacity);
    shown->segments =
        regrow(view->arena, shown->segments, sizeof(Segment) * columns, shown->extent_count, capacity);
    view->zone_bytes =
        regrow(view->arena, view->zone_bytes, sizeof(uint32) * columns, shown->extent_count, capacity);
    shown->live = arena_alloc_zero(view->arena, sizeof(uint64 *) * capacity);
    view->capacity = capacity;
}

/* Returns the index of the extent's first segment. */
static size_t add_extent(View *view, uint32 rows)
{
    TableView *shown = &view->shown;

    if (shown->extent_count == view->capacity)
        reserve_extents(view, view->capacity * 2);
    shown->extent_rows[shown->extent_count] = rows;
    return (size_t)shown->extent_count++ * shown->column_count;
}

static void set_in_memory(View *view, size_t index, const EncodedSegment *segment)
{
    view->shown.segments[index] = (Segment){.summary = segment->summary, .memory = segment->data};
    view->zone_bytes[index] = 0;
}

static void add_stored_extent(View *view, Relation relation, const ExtentFact *extent)
{
    TupleDesc descriptor = RelationGetDescr(relation);
    size_t index = add_extent(view, extent->fact.rows);

    if (view->shown.column_count == 0)
        return;
    if (!view->files)
        view->files = table_files_create(relation);

    Stream *stream = ARENA_ARRAY(view->arena, Stream, 1);

    *stream = stream_open(view->files, &extent->place);
    for (uint32 i = 0; i < view->shown.column_count; i++, index++) {
        ViewColumn *column = &view->columns[i];

        if (LIKELY(column->attribute <= extent->fact.columns)) {
            const ExtentColumn *stored = &extent->columns[column->attribute - 1];

            column_check_kind(&column->type, &stored->summary,
                              TupleDescAttr(descriptor, column->attribute - 1));
            view->shown.segments[index] = extent_segment(stored, stream);
            view->zone_bytes[index] = stored->zone_bytes;
            continue;
        }
        if (!column->missing || column->missing->summary.rows != extent->fact.rows)
            column->missing =
                encode_missing_value(descriptor, column->attribute, extent->fact.rows, view->arena);
        set_in_memory(view, index, column->missing);
    }
}

static void add_tail_extent(View *view, Relation relation, const AttrNumber *attributes, RowList *rows)
{
    int count = (int)view->shown.column_count;
    size_t index = add_extent(view, rows->count);
    const EncodedSegment *segments =
        row_list_encode(rows, RelationGetDescr(relation), attributes, count, true, view->arena);

    for (int i = 0; i < count; i++)
        set_in_memory(view, index + i, &segments[i]);
    row_list_clear(rows);
}

static void add_tail(View *view, Relation relation, Snapshot snapshot, const AttrNumber *attributes,
                     LogPosition start)
{
    RowList rows = {.arena = arena_create_child(view->arena)};
    LogReader reader;

    log_reader_begin(&reader, relation, start);
    for (const Fact *fact; (fact = log_reader_next(&reader));) {
        if (!stamp_is_read(fact_stamp(fact), relation, snapshot))
            continue;
        if (rows.count + fact->rows > EXTENT_ROWS || rows.weight >= EXTENT_VALUE_BYTES)
            add_tail_extent(view, relation, attributes, &rows);
        row_list_add_fact(&rows, fact);
    }
    log_reader_end(&reader);
    if (rows.count > 0)
        add_tail_extent(view, relation, attributes, &rows);
    arena_destroy(rows.arena);
}

TableView *table_view_open(Relation relation, Snapshot snapshot, const AttrNumber *attributes, int count)
{
    View *view = palloc0(sizeof *view);
    TableView *shown = &view->shown;
    LogReader reader;

    pending_flush_visible(relation, snapshot);
    PredicateLockRelation(relation, snapshot);
    pgstat_count_heap_scan(relation);

    view->arena = arena_in_context(CurrentMemoryContext, SIZE_MAX);
    view->columns = ARENA_ARRAY(view->arena, ViewColumn, count);
    shown->column_count = count;
    shown->views = ARENA_ARRAY(view->arena, ColumnView, count);
    for (int i = 0; i < count; i++) {
        Oid type = TupleDescAttr(RelationGetDescr(relation), attributes[i] - 1)->atttypid;

        view->columns[i] = (ViewColumn){attributes[i], column_type_of(type, InvalidOid), NULL};
    }

    Meta meta = meta_read(relation);

    reserve_extents(view, log_totals(relation, &meta, LOG_DIRECTORY).facts + 1);
    log_reader_begin(&reader, relation, log_start(&meta, LOG_DIRECTORY));
    for (const Fact *fact; (fact = log_reader_next(&reader));)
        if (stamp_is_read(fact_stamp(fact), relation, snapshot))
            add_stored_extent(view, relation, (const ExtentFact *)fact);
    log_reader_end(&reader);
    if (meta.logs[LOG_TAIL].first != META_BLOCK)
        add_tail(view, relation, snapshot, attributes, log_start(&meta, LOG_TAIL));

    for (int i = 0; i < count; i++)
        shown->views[i] =
            column_view_of(view->columns[i].type.kind, shown->segments + i, shown->extent_count, count);
    return shown;
}

void table_view_prune(TableView *view, int column, StrategyNumber strategy, FmgrInfo *compare, Oid collation,
                      Datum value, uint64 *blocks)
{
    const View *whole = (const View *)view;
    MemoryContext context =
        AllocSetContextCreate(CurrentMemoryContext, "aisle prune", ALLOCSET_DEFAULT_SIZES);
    MemoryContext outer = MemoryContextSwitchTo(context);
    ZoneOrder order = zone_order(&whole->columns[column].type, collation);
    ZoneTest test = {strategy, compare, collation, value};

    for (uint32 extent = 0; extent < view->extent_count; extent++) {
        size_t index = (size_t)extent * view->column_count + column;

        if (blocks[extent] != 0) {
            blocks[extent] = ordered_zones_prune(&order, &view->segments[index], whole->zone_bytes[index],
                                                 &test, blocks[extent]);
            MemoryContextReset(context);
        }
    }
    MemoryContextSwitchTo(outer);
    MemoryContextDelete(context);
}
