/*
 * only_where.c
 *    Selects the matching rows' ctids.  The condition goes into the query as a parse tree, never as text.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "parser/parser.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "pg/executor.h"
#include "pg/routine.h"
#include "pg/session.h"
#include "store/groom/only_where.h"
#include "store/meta.h"

typedef struct Marker {
    const Survey *survey;
    bool *is_marked;
    const MoveUnit *latest; /* extent marked */
} Marker;

static void point_into_condition(void *text)
{
    point_error_into(text);
    errcontext("the condition in only_where");
}

Node *condition_parse(const char *text, const char *clause)
{
    const RawStmt *raw = linitial(raw_parser(text, RAW_PARSE_PLPGSQL_EXPR));
    const SelectStmt *select = castNode(SelectStmt, raw->stmt);
    SelectStmt *bare = makeNode(SelectStmt);

    /* This mode takes all that may follow the word SELECT. */
    bare->targetList = select->targetList;
    if (list_length(select->targetList) != 1 || linitial_node(ResTarget, select->targetList)->name ||
        !equal(select, bare))
        ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR),
                errmsg("%s must be one condition and nothing else", clause));
    return linitial_node(ResTarget, select->targetList)->val;
}

static PlannedStmt *plan_selection(Relation relation, const char *text, const char *alias)
{
    RawStmt *raw = linitial(raw_parser("SELECT ctid FROM ONLY t", RAW_PARSE_DEFAULT));
    SelectStmt *select = castNode(SelectStmt, raw->stmt);
    RangeVar *table = linitial(select->fromClause);

    table->schemaname = get_namespace_name(RelationGetNamespace(relation));
    table->relname = pstrdup(RelationGetRelationName(relation));
    table->alias = makeAlias(alias, NIL);
    select->whereClause = condition_parse(text, "only_where");
    return pg_plan_query(linitial(pg_analyze_and_rewrite_fixedparams(raw, text, NULL, 0, NULL)), text, 0,
                         NULL);
}

static bool unit_spans(const MoveUnit *unit, uint64 row)
{
    return row >= unit->first_row && row < unit->end_row;
}

/* The tail's numbers lie between extents', so a row that is in no extent marks the units that span it. */
static void mark_row(TupleTableSlot *slot, void *argument)
{
    Marker *marker = argument;
    const Unit *units = marker->survey->units;
    uint64 row = tid_row((ItemPointer)DatumGetPointer(slot->tts_values[0]));
    int after = 0;

    if (marker->latest && unit_spans(marker->latest, row))
        return;
    for (int end = marker->survey->unit_count; after < end;) {
        int middle = (after + end) / 2;

        if (units[middle].stored.first_row <= row)
            after = middle + 1;
        else
            end = middle;
    }
    while (--after >= 0) {
        if (unit_spans(&units[after].stored, row)) {
            marker->is_marked[after] = true;
            marker->latest = units[after].stored.is_tail ? NULL : &units[after].stored;
            break;
        }
    }
}

List *only_where_units(const Survey *survey, const char *text, const char *alias)
{
    ErrorContextCallback context = {error_context_stack, point_into_condition, unconstify(char *, text)};
    Marker marker = {survey, palloc0(survey->unit_count * sizeof(bool))};
    List *units = NIL;

    /* The engine scans and filters, but PostgreSQL hands out the ctids. */
    if (strcmp(GetConfigOption("aisle.engine", false, false), "required") == 0)
        set_for_transaction("aisle.engine", "on");
    error_context_stack = &context;
    run_plan(plan_selection(survey->relation, text, alias), text, mark_row, &marker);
    error_context_stack = context.previous;

    for (int i = 0; i < survey->unit_count; i++)
        if (marker.is_marked[i])
            units = lappend(units, &survey->units[i]);
    return units;
}
