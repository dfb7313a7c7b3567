/*
 * query_log.c
 *    The functions behind aisle.query_log, aisle.query_log_columns and aisle.query_history.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "advisor/log/query_log.h"
#include "pg/catalog.h"
#include "pg/routine.h"

PG_FUNCTION_INFO_V1(aisle_logged_shapes);
PG_FUNCTION_INFO_V1(aisle_logged_columns);
PG_FUNCTION_INFO_V1(aisle_logged_runs);
PG_FUNCTION_INFO_V1(aisle_reset_query_log);

#define MOST_FIELDS 32

typedef struct Row {
    int count;
    Datum values[MOST_FIELDS];
    bool nulls[MOST_FIELDS];
} Row;

static const char *const use_names[] = {
    [USE_EQUALITY] = "equality", [USE_RANGE] = "range", [USE_OTHER] = "other",
    [USE_JOIN] = "join",         [USE_GROUP] = "group", [USE_DISTINCT] = "distinct"};

static void add(Row *row, Datum value)
{
    row->values[row->count++] = value;
}

static void add_text(Row *row, const char *text)
{
    row->nulls[row->count] = !text || !*text;
    add(row, text_datum(text));
}

static void add_array(Row *row, ArrayBuildState *elements)
{
    add(row, makeArrayResult(elements, CurrentMemoryContext));
}

static ArrayBuildState *begin_array(Oid type)
{
    return initArrayResult(type, CurrentMemoryContext, false);
}

static void append_text(ArrayBuildState *elements, const char *text)
{
    accumArrayResult(elements, CStringGetTextDatum(text), false, TEXTOID, CurrentMemoryContext);
}

static Row begin_row(const ShapeKey *key)
{
    Row row = {0};

    add(&row, UInt64GetDatum(key->id));
    add_text(&row, GetUserNameFromId(key->role, true));
    return row;
}

static bool table_exists(Oid table)
{
    return SearchSysCacheExists1(RELOID, ObjectIdGetDatum(table));
}

/* NULL if it has been dropped. */
static char *column_name(TableColumn column)
{
    HeapTuple tuple = SearchSysCacheCopyAttNum(column.table, (int16)column.attribute);

    return tuple ? NameStr(((Form_pg_attribute)GETSTRUCT(tuple))->attname) : NULL;
}

static void add_work(Row *row, const Work *work, const Oid *join_indexes)
{
    ArrayBuildState *names = begin_array(TEXTOID);

    add(row, Float8GetDatum(work->milliseconds));
    add(row, UInt64GetDatum(work->rows));
    add(row, UInt64GetDatum(work->blocks_read));
    add(row, UInt64GetDatum(work->blocks_total));
    add(row, UInt64GetDatum(work->spilled_bytes));
    add(row, UInt64GetDatum(work->moved_bytes));
    for (int i = 0; i < LOGGED_JOIN_INDEXES; i++)
        if (OidIsValid(join_indexes[i]) && table_exists(join_indexes[i]))
            append_text(names, relation_shown(join_indexes[i]));
    add_array(row, names);
}

static void add_tables(Row *row, List *tables)
{
    ArrayBuildState *elements = begin_array(REGCLASSOID);
    ListCell *cell;

    foreach (cell, tables)
        if (table_exists(lfirst_oid(cell)))
            accumArrayResult(elements, ObjectIdGetDatum(lfirst_oid(cell)), false, REGCLASSOID,
                             CurrentMemoryContext);
    add_array(row, elements);
}

static char *qualified_name(TableColumn column)
{
    const char *name = column_name(column);

    return name ? psprintf("%s.%s", relation_shown(column.table), quote_identifier(name)) : NULL;
}

static void add_columns(Row *row, List *uses, UseKind kind)
{
    ArrayBuildState *names = begin_array(TEXTOID);
    ListCell *cell;

    foreach (cell, uses) {
        const ColumnUse *use = lfirst(cell);
        const char *name = use->kind == kind ? qualified_name(use->column) : NULL;
        const char *other = name && kind == USE_JOIN ? qualified_name(use->other) : NULL;

        if (other)
            append_text(names, psprintf("%s = %s", name, other));
        else if (name && kind != USE_JOIN)
            append_text(names, name);
    }
    add_array(row, names);
}

Datum aisle_logged_shapes(PG_FUNCTION_ARGS)
{
    static const char *const commands[CMD_NOTHING + 1] = {[CMD_SELECT] = "SELECT",
                                                          [CMD_INSERT] = "INSERT",
                                                          [CMD_UPDATE] = "UPDATE",
                                                          [CMD_DELETE] = "DELETE",
                                                          [CMD_MERGE] = "MERGE"};
    ListCell *cell;

    InitMaterializedSRF(fcinfo, 0);
    foreach (cell, logged_shapes()) {
        const LoggedShape *shape = lfirst(cell);
        const ShapeTotals *totals = &shape->totals;
        Row row = begin_row(&shape->key);

        add_text(&row, commands[shape->description.command]);
        add_text(&row, shape->description.text);
        add(&row, UInt64GetDatum(totals->calls));
        add(&row, Float8GetDatum(totals->work.milliseconds / (double)totals->calls));
        add(&row, Float8GetDatum(totals->most_milliseconds));
        add_work(&row, &totals->work, totals->join_indexes);
        add(&row, UInt64GetDatum(totals->fallbacks));
        add(&row, TimestampTzGetDatum(totals->first_call));
        add(&row, TimestampTzGetDatum(totals->last_call));
        add_tables(&row, shape->description.tables);
        for (UseKind kind = 0; kind < lengthof(use_names); kind++)
            add_columns(&row, shape->description.uses, kind);
        add_text(&row, shape->description.sample);
        add(&row, CStringGetTextDatum(shape->description.search_path));
        return_row(fcinfo, row.values, row.nulls);
    }
    return 0;
}

/* False if it has been dropped. */
static bool add_column(Row *row, TableColumn column)
{
    const char *name = column_name(column);

    row->nulls[row->count] = !name;
    add(row, ObjectIdGetDatum(column.table));
    add_text(row, name);
    return name != NULL;
}

Datum aisle_logged_columns(PG_FUNCTION_ARGS)
{
    ListCell *shape_cell, *use_cell;

    InitMaterializedSRF(fcinfo, 0);
    foreach (shape_cell, logged_shapes()) {
        const LoggedShape *shape = lfirst(shape_cell);

        foreach (use_cell, shape->description.uses) {
            const ColumnUse *use = lfirst(use_cell);
            Row row = begin_row(&shape->key);

            add(&row, UInt64GetDatum(shape->totals.calls));
            add(&row, Float8GetDatum(shape->totals.work.milliseconds));
            add_text(&row, use_names[use->kind]);
            if (add_column(&row, use->column) && (add_column(&row, use->other) || use->kind != USE_JOIN))
                return_row(fcinfo, row.values, row.nulls);
        }
    }
    return 0;
}

Datum aisle_logged_runs(PG_FUNCTION_ARGS)
{
    ListCell *cell;

    InitMaterializedSRF(fcinfo, 0);
    foreach (cell, logged_runs()) {
        const LoggedRun *run = lfirst(cell);
        Row row = begin_row(&run->key);

        add(&row, Int32GetDatum(run->pid));
        add(&row, TimestampTzGetDatum(run->started));
        add_work(&row, &run->work, run->join_indexes);
        add(&row, Int32GetDatum(run->nodes));
        add_text(&row, run->fell_back);
        add_text(&row, run->text);
        return_row(fcinfo, row.values, row.nulls);
    }
    return 0;
}

Datum aisle_reset_query_log(PG_FUNCTION_ARGS)
{
    query_log_reset();
    PG_RETURN_VOID();
}
