/*
 * table_view.c
 *    Walks the table once, and keeps the wanted columns of what a snapshot sees.
 */
#include "postgres.h"

#include "pgstat.h"
#include "storage/predicate.h"
#include "utils/memutils.h"

#include "store/column_type.h"
#include "store/extent_writer.h"
#include "store/host.h"
#include "store/meta.h"
#include "store/ordered_zones.h"
#include "store/pending.h"
#include "store/row_list.h"
#include "store/shipping.h"
#include "store/statistics.h"
#include "store/table_view.h"
#include "store/view_builder.h"

/* An arena maps a request of about 2 MB as one huge page, which a fresh connection faults in only once. */
#define HUGE_PAGE_BYTES ((size_t)2000 * 1024)
#define WORTH_A_HUGE_PAGE ((size_t)256 * 1024)

/* To open the file of so small a table would take as long as to scan it. */
#define SMALL_TABLE_ROWS (2 * BLOCK_ROWS)
#define SMALL_TABLE_PAGES 256

/* Copies are outside the memory limit, and a query may read thousands of small partitions. */
#define MOST_COPIED_PAGES 512

static uint32 copied_pages; /* by all of the open views */

typedef struct ViewColumn {
    AttrNumber attribute;
    ColumnType type;
    const EncodedSegment *missing; /* the last one made; most extents have the same number of rows */
} ViewColumn;

struct ViewBuilder {
    TableView shown;
    Arena *arena;
    TableFiles *files;
    DirectoryCursor *directory;
    ViewColumn *columns;
    uint32 capacity;
    bool may_copy; /* streams, at once and through shared buffers */
    uint32 copied_pages;
    MemoryContextCallback on_end;
    uint32 *zone_bytes; /* beside each segment */
    Relation relation;
    AttrNumber *attributes;
    RowList tail; /* the rows of the next extent to be made in memory */
    uint64 *tail_numbers;
    uint32 tail_capacity;
};

typedef ViewBuilder View;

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
    shown->live = regrow(view->arena, shown->live, sizeof(uint64 *), shown->extent_count, capacity);
    shown->first_rows = regrow(view->arena, shown->first_rows, sizeof(uint64), shown->extent_count, capacity);
    shown->row_numbers =
        regrow(view->arena, shown->row_numbers, sizeof(uint64 *), shown->extent_count, capacity);
    view->capacity = capacity;
}

/* Returns the index of the extent's first segment. */
static size_t add_extent(View *view, uint32 rows, uint64 first_row, const uint64 *live,
                         const uint64 *row_numbers)
{
    TableView *shown = &view->shown;

    if (shown->extent_count == view->capacity)
        reserve_extents(view, view->capacity * 2);
    shown->extent_rows[shown->extent_count] = rows;
    shown->first_rows[shown->extent_count] = first_row;
    shown->live[shown->extent_count] = live;
    shown->row_numbers[shown->extent_count] = row_numbers;
    return (size_t)shown->extent_count++ * shown->column_count;
}

static void set_in_memory(View *view, size_t index, const EncodedSegment *segment)
{
    view->shown.segments[index] = (Segment){.summary = segment->summary, .memory = segment->data};
    view->zone_bytes[index] = 0;
}

static void set_missing(View *view, size_t index, ViewColumn *column, uint32 rows)
{
    if (!column->missing || column->missing->summary.rows != rows)
        column->missing =
            encode_missing_value(RelationGetDescr(view->relation), column->attribute, rows, view->arena);
    set_in_memory(view, index, column->missing);
}

/* A stream in memory, with only the pages of the wanted columns filled in. */
typedef struct StreamCopy {
    uint8 *bytes;
    bool is_read[SMALL_TABLE_PAGES];
} StreamCopy;

static const uint8 *copy_column(const View *view, const StreamPlace *place, const ExtentColumn *stored,
                                StreamCopy *copy)
{
    uint64 start = (uint64)stored->offset_words * 8,
           length = (uint64)stored->summary.bytes + stored->zone_bytes;

    for (uint32 page = start / STREAM_PAGE_BYTES; length > 0 && page < stream_page_count(start + length);
         page++) {
        /* Past the stream's end, the read raises the error. */
        if (page >= SMALL_TABLE_PAGES || !copy->is_read[page])
            stream_copy_page(view->relation, place, page, copy->bytes + (size_t)page * STREAM_PAGE_BYTES);
        copy->is_read[page] = true;
    }
    return copy->bytes + start;
}

static void forget_copies(void *view)
{
    copied_pages -= ((View *)view)->copied_pages;
}

static bool take_room_to_copy(View *view, uint64 pages)
{
    if (!view->may_copy || pages >= SMALL_TABLE_PAGES || copied_pages + pages > MOST_COPIED_PAGES)
        return false;
    view->copied_pages += pages;
    copied_pages += pages;
    return true;
}

static const PageStream *open_stream(View *view, const StreamPlace *place)
{
    PageStream *stream = ARENA_ARRAY(view->arena, PageStream, 1);

    if (!view->files)
        view->files = table_files_create(view->relation);
    *stream = stream_open(view->files, place);
    return stream;
}

static void add_stored_extent(View *view, const Found *found)
{
    TupleDesc descriptor = RelationGetDescr(view->relation);
    Bytes mask = {(const uint8 *)found->live, EXTENT_WORDS * sizeof(uint64)};
    const uint64 *live = found->live ? (const uint64 *)arena_copy_bytes(view->arena, mask).data : NULL;
    size_t index = add_extent(view, found->rows, found->first_row, live, NULL);

    if (view->shown.column_count == 0)
        return;
    if (!view->directory)
        view->directory = palloc0(sizeof(DirectoryCursor));

    const Extent *extent = directory_next(view->directory, view->relation, &found->extent);
    uint64 pages = stream_bytes(&extent->place) / BLCKSZ;
    const PageStream *stream = take_room_to_copy(view, pages) ? NULL : open_stream(view, &extent->place);
    StreamCopy copy = {stream ? NULL : arena_alloc(view->arena, pages * STREAM_PAGE_BYTES)};

    for (uint32 i = 0; i < view->shown.column_count; i++, index++) {
        ViewColumn *column = &view->columns[i];

        if (UNLIKELY(!extent_has_column(extent, TupleDescAttr(descriptor, column->attribute - 1)))) {
            set_missing(view, index, column, found->rows);
            continue;
        }

        const ExtentColumn *stored = &extent->columns[column->attribute - 1];

        column_check_kind(&column->type, &stored->summary, TupleDescAttr(descriptor, column->attribute - 1));
        view->shown.segments[index] =
            stream ? extent_segment(stored, stream)
                   : (Segment){stored->summary, copy_column(view, &extent->place, stored, &copy)};
        view->zone_bytes[index] = stored->zone_bytes;
    }
}

void view_end_tail_extent(ViewBuilder *view)
{
    if (view->tail.count == 0)
        return;

    int count = (int)view->shown.column_count;
    size_t index = add_extent(view, view->tail.count, view->tail_numbers[0], NULL, view->tail_numbers);
    const EncodedSegment *segments = row_list_encode(&view->tail, RelationGetDescr(view->relation),
                                                     view->attributes, count, true, view->arena);

    for (int i = 0; i < count; i++)
        set_in_memory(view, index + i, &segments[i]);
    row_list_clear(&view->tail);
    view->tail_capacity = 0;
}

bool view_tail_is_full(const ViewBuilder *view)
{
    return view->tail.count == EXTENT_ROWS || view->tail.weight >= EXTENT_VALUE_BYTES;
}

void view_add(ViewBuilder *view, const Found *found)
{
    if (!found->tuple) {
        add_stored_extent(view, found);
        return;
    }
    if (view_tail_is_full(view))
        view_end_tail_extent(view);
    if (view->tail.count == view->tail_capacity) {
        view->tail_capacity = Max(view->tail_capacity * 4, 256);
        view->tail_numbers =
            regrow(view->arena, view->tail_numbers, sizeof(uint64), view->tail.count, view->tail_capacity);
    }
    view->tail_numbers[view->tail.count] = found->first_row;
    row_list_add_tuple(&view->tail, found->tuple);
}

void view_add_dead_extent(ViewBuilder *view, uint64 row)
{
    size_t index = add_extent(view, 1, row, ARENA_ZEROS(view->arena, uint64, EXTENT_WORDS), NULL);

    for (uint32 i = 0; i < view->shown.column_count; i++)
        set_missing(view, index + i, &view->columns[i], 1);
}

ViewBuilder *view_begin(Relation relation, const AttrNumber *attributes, int count, uint32 extents)
{
    View *view = palloc0(sizeof *view);

    view->relation = relation;
    view->arena = arena_in_context(CurrentMemoryContext, SIZE_MAX);
    view->tail.arena = arena_create_child(view->arena);
    view->attributes = ARENA_ARRAY(view->arena, AttrNumber, count);
    view->columns = ARENA_ARRAY(view->arena, ViewColumn, count);
    view->shown.column_count = count;
    view->shown.views = ARENA_ARRAY(view->arena, ColumnView, count);
    for (int i = 0; i < count; i++) {
        Oid type = TupleDescAttr(RelationGetDescr(relation), attributes[i] - 1)->atttypid;

        view->attributes[i] = attributes[i];
        view->columns[i] = (ViewColumn){attributes[i], column_type_of(type, InvalidOid), NULL};
    }
    reserve_extents(view, extents + 1);
    return view;
}

TableView *view_finish(ViewBuilder *view)
{
    TableView *shown = &view->shown;

    view_end_tail_extent(view);
    arena_destroy(view->tail.arena);
    if (view->directory)
        pfree(view->directory);
    for (uint32 i = 0; i < shown->column_count; i++)
        shown->views[i] = column_view_of(view->columns[i].type.kind, shown->segments + i, shown->extent_count,
                                         shown->column_count);
    return shown;
}

static TableView *open_view(Relation relation, Snapshot snapshot, const AttrNumber *attributes, int count,
                            bool may_copy)
{
    require_rows_here(relation);
    pending_flush_visible(relation, snapshot);
    PredicateLockRelation(relation, snapshot);
    pgstat_count_heap_scan(relation);

    double rows = table_row_estimate(relation);
    ViewBuilder *view = view_begin(relation, attributes, count, (uint32)(rows / EXTENT_ROWS * 1.1) + 4);
    Walk *walk = walk_begin(relation, snapshot, 0, ROW_NUMBER_LIMIT);

    view->may_copy = may_copy && rows <= SMALL_TABLE_ROWS;
    view->on_end = (MemoryContextCallback){.func = forget_copies, .arg = view};
    MemoryContextRegisterResetCallback(CurrentMemoryContext, &view->on_end);

    for (const Found *found; (found = walk_next(walk));)
        view_add(view, found);
    walk_end(walk);
    return view_finish(view);
}

TableView *table_view_open(Relation relation, Snapshot snapshot, const AttrNumber *attributes, int count)
{
    return open_view(relation, snapshot, attributes, count, true);
}

TableView *table_view_of_files(Relation relation, Snapshot snapshot, const AttrNumber *attributes, int count)
{
    return open_view(relation, snapshot, attributes, count, false);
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
