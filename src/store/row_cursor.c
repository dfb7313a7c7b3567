/*
 * row_cursor.c
 *    Decodes an extent's columns when a slot first asks for them, so later columns may never be read.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "engine/codec/segment_reader.h"
#include "pg/compat.h"
#include "store/column_type.h"
#include "store/host.h"
#include "store/row_cursor.h"
#include "store/row_list.h"
#include "store/slot.h"
#include "store/wide_samples.h"

#define CLOSE_ROWS 4
#define PROBE_WINDOW_ROWS 64

typedef struct CursorColumn {
    ColumnType type;
    SegmentReader *reader; /* NULL until first needed */
    Arena *arena;          /* the reader's */
    ColumnView view;
    Segment segment;
    bool is_open;  /* on the current extent */
    uint32 window; /* the first row in `vector` */
    uint32 window_rows;
    Vector vector;
} CursorColumn;

typedef struct TailRow {
    uint64 number;
    Stamp stamp;
} TailRow;

struct RowCursor {
    Oid table;
    CursorUse use;
    MemoryContext context;
    MemoryContext row_context;
    Arena *arena;
    TableFiles *files;
    int column_count;
    CursorColumn *columns;
    WideSamples *samples; /* for ANALYZE */

    Extent *extent; /* NULL on tail rows */
    ExtentLink link;
    Stamp stamp;
    PageStream stream;
    uint32 row;

    RowList tail;
    TailRow *tail_rows;
    uint32 tail_capacity;
};

RowCursor *row_cursor_create(Relation relation, CursorUse use)
{
    RowCursor *cursor = palloc0(sizeof *cursor);

    cursor->table = RelationGetRelid(relation);
    cursor->use = use;
    cursor->context = CurrentMemoryContext;
    cursor->row_context = AllocSetContextCreate(CurrentMemoryContext, "aisle row", ALLOCSET_DEFAULT_SIZES);
    cursor->arena = arena_in_context(CurrentMemoryContext, SIZE_MAX);
    cursor->files = table_files_create(relation);
    cursor->column_count = RelationGetNumberOfAttributes(relation);
    cursor->columns = palloc0(cursor->column_count * sizeof(CursorColumn));
    /* The sample outlives the scan, in the context that the scan began in. */
    if (use == CURSOR_ANALYZE)
        cursor->samples = wide_samples_create(relation, MemoryContextGetParent(cursor->context));
    cursor->tail.arena = arena_create_child(cursor->arena);
    cursor->tail_rows = palloc(sizeof(TailRow));
    return cursor;
}

void row_cursor_clear(RowCursor *cursor)
{
    for (int i = 0; i < cursor->column_count && cursor->extent; i++)
        cursor->columns[i].is_open = false;
    if (cursor->extent)
        pfree(cursor->extent);
    cursor->extent = NULL;
    row_list_clear(&cursor->tail);
}

size_t row_cursor_open(RowCursor *cursor, Relation relation, const ExtentLink *link, Stamp stamp)
{
    MemoryContext outer = MemoryContextSwitchTo(cursor->context);

    row_cursor_clear(cursor);
    cursor->extent = directory_read(relation, link, NULL, NULL);
    cursor->link = *link;
    cursor->stamp = stamp;
    cursor->stream = stream_open(cursor->files, &cursor->extent->place);
    MemoryContextSwitchTo(outer);
    return stream_bytes(&cursor->extent->place);
}

void row_cursor_add(RowCursor *cursor, const Found *row)
{
    row_list_add_tuple(&cursor->tail, row->tuple);
    if (cursor->tail.capacity > cursor->tail_capacity) {
        cursor->tail_rows = repalloc(cursor->tail_rows, cursor->tail.capacity * sizeof(TailRow));
        cursor->tail_capacity = cursor->tail.capacity;
    }
    cursor->tail_rows[cursor->tail.count - 1] = (TailRow){row->first_row, row->stamp};
}

static void open_column(RowCursor *cursor, CursorColumn *column, Form_pg_attribute attribute)
{
    if (!column->arena) {
        column->type = column_type_of(attribute->atttypid, InvalidOid);
        column->arena = arena_create_child(cursor->arena);
    }
    column->segment = extent_segment(&cursor->extent->columns[attribute->attnum - 1], &cursor->stream);
    column_check_kind(&column->type, &column->segment.summary, attribute);

    /* Each segment is read in the view that suits it best, and a reader is made for one view. */
    ColumnView view = column_view_of(column->type.kind, &column->segment, 1, 1);

    if (!column->reader || view.kind != column->view.kind || view.scale != column->view.scale ||
        view.packed != column->view.packed) {
        arena_reset(column->arena);
        column->reader = segment_reader_create(column->arena, view);
        column->view = view;
    }
    segment_open(column->reader, &column->segment);
    if (cursor->use == CURSOR_SCAN)
        segment_load(column->reader, all_blocks(cursor->link.rows));
    column->window_rows = 0;
    column->is_open = true;
}

static void move_window(const RowCursor *cursor, CursorColumn *column)
{
    uint16 rows[BLOCK_ROWS];
    bool is_close =
        column->window_rows > 0 && cursor->row - (column->window + column->window_rows) < CLOSE_ROWS;
    uint32 size = cursor->use == CURSOR_SCAN ? BLOCK_ROWS : is_close ? PROBE_WINDOW_ROWS : 1;

    column->window = cursor->row - cursor->row % size;
    column->window_rows = Min(size, cursor->link.rows - column->window);
    for (uint32 i = 0; i < column->window_rows; i++)
        rows[i] = (uint16)(column->window + i);
    column->vector = segment_gather(column->reader, rows, column->window_rows);
}

static inline Datum extent_value(RowCursor *cursor, TupleDesc descriptor, int index, bool *is_null)
{
    CursorColumn *column = &cursor->columns[index];

    if (UNLIKELY(!column->is_open)) {
        *is_null = true;
        if (attribute_is_gone(TupleDescAttr(descriptor, index)))
            return 0;
        if (!extent_has_column(cursor->extent, TupleDescAttr(descriptor, index)))
            return getmissingattr(descriptor, index + 1, is_null);
        open_column(cursor, column, TupleDescAttr(descriptor, index));
    }
    if (UNLIKELY(cursor->row - column->window >= column->window_rows))
        move_window(cursor, column);

    uint32 row = cursor->row - column->window;

    *is_null = vector_is_null(&column->vector, row);
    return *is_null ? 0 : column_datum(&column->type, column->view, &column->vector, row);
}

void decode_tuple(void *tuple, TupleTableSlot *slot, int count)
{
    row_deform(tuple, slot->tts_tupleDescriptor, slot->tts_values, slot->tts_isnull);
    slot->tts_nvalid = (AttrNumber)slot->tts_tupleDescriptor->natts;
}

void row_cursor_decode(RowCursor *cursor, uint32 index, TupleTableSlot *slot, int count)
{
    cursor->row = index;
    for (int i = slot->tts_nvalid; i < count; i++)
        slot->tts_values[i] = extent_value(cursor, slot->tts_tupleDescriptor, i, &slot->tts_isnull[i]);
    slot->tts_nvalid = (AttrNumber)count;
}

static void decode_row(void *source, TupleTableSlot *slot, int count)
{
    RowCursor *cursor = source;

    if (cursor->samples)
        count = slot->tts_tupleDescriptor->natts;
    if (cursor->extent) {
        MemoryContext outer = MemoryContextSwitchTo(cursor->row_context);

        row_cursor_decode(cursor, cursor->row, slot, count);
        MemoryContextSwitchTo(outer);
    } else {
        decode_tuple(cursor->tail.tuples[cursor->row], slot, count);
    }
    if (cursor->samples)
        wide_samples_replace(cursor->samples, slot);
}

void row_cursor_store(RowCursor *cursor, uint32 index, TupleTableSlot *slot)
{
    TailRow row =
        cursor->extent ? (TailRow){cursor->link.first_row + index, cursor->stamp} : cursor->tail_rows[index];

    MemoryContextReset(cursor->row_context);
    cursor->row = index;
    slot_store(slot, decode_row, cursor);
    slot_set_origin(slot, cursor->table, row.number, row.stamp);
}
