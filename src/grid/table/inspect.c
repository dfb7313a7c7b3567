/*
 * inspect.c
 *    Asks the nodes' own views and functions, and adds their answers up.
 */
#include "postgres.h"

#include <math.h>

#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "grid/move/slot_rows.h"
#include "grid/reach.h"
#include "grid/table/call.h"
#include "grid/table/criteria.h"
#include "grid/table/inspect.h"
#include "grid/table/node_sql.h"
#include "pg/catalog.h"

/* Each node's rows, as Lists of Lists of C strings, with NULL for a null. */
static List **ask_these(const NodeId *nodes, int count, const char *sql)
{
    NodeRequest **requests = palloc(count * sizeof(NodeRequest *));
    List **answers = palloc0(count * sizeof(List *));

    nodes_connect(nodes, count);
    for (int place = 0; place < count; place++)
        requests[place] = node_send(nodes[place], &(NodeStatement){sql, NODE_READ, GetActiveSnapshot()});
    for (int place = 0; place < count; place++) {
        const PGresult *result = node_next(requests[place]);

        for (int row = 0; row < PQntuples(result); row++) {
            List *fields = NIL;

            for (int field = 0; field < PQnfields(result); field++)
                fields = lappend(
                    fields, PQgetisnull(result, row, field) ? NULL : pstrdup(PQgetvalue(result, row, field)));
            answers[place] = lappend(answers[place], fields);
        }
        node_finish(requests[place]);
    }
    return answers;
}

static List **ask_nodes(const Placement *placement, int count, const char *sql)
{
    return ask_these(placement->node_ids, count, sql);
}

static int64 integer_at(const List *fields, int index)
{
    return pg_strtoint64(list_nth(fields, index));
}

char *placement_describe(const Placement *placement)
{
    StringInfoData text;

    if (placement->rule)
        return psprintf("moving to %s", placement_describe(placement->rule));
    initStringInfo(&text);
    if (OidIsValid(placement->parent))
        appendStringInfo(&text, "follows %s", relation_shown(placement->parent));
    else if (placement->kind == PLACED_BY_HASH)
        appendStringInfo(&text, "hash (%s)", columns_sql(placement->table, placement->hash_columns));
    else if (placement->kind != PLACED_BY_CRITERIA)
        appendStringInfoString(&text, placement->kind == PLACED_EVERYWHERE ? "replicated" : "random");
    if (placement->group)
        appendStringInfo(&text, " in %s", NameStr(placement->group->name));
    for (int place = 0; place < list_length(placement->criteria); place++)
        appendStringInfo(&text, "%s%s: %s", place > 0 ? "; " : "", NameStr(placement->nodes[place]->name),
                         criterion_show(placement->table, list_nth(placement->criteria, place)));
    return text.data;
}

static TableSummary *summaries_of(const Placement *placement, const Bitmapset *places)
{
    TableSummary *summaries = palloc(placement->node_count * sizeof(TableSummary));
    NodeId nodes[MOST_TABLE_NODES];
    int count = 0;

    for (int place = -1; (place = bms_next_member(places, place)) >= 0;)
        nodes[count++] = placement->node_ids[place];

    List **answers = ask_these(
        nodes, count,
        psprintf("SELECT rows, deleted_rows, tail_rows, extents, bytes FROM aisle.table_summary('%s')",
                 table_name_on_nodes(placement->table)));

    for (int place = 0; place < placement->node_count; place++) {
        const List *row = bms_is_member(place, places) ? linitial(*answers++) : NIL;

        summaries[place] = !row ? (TableSummary){-1, -1, -1, -1, -1}
                                : (TableSummary){integer_at(row, 0), integer_at(row, 1), integer_at(row, 2),
                                                 integer_at(row, 3), integer_at(row, 4)};
    }
    return summaries;
}

TableSummary *placed_summaries(const Placement *placement)
{
    return summaries_of(placement, bms_add_range(NULL, 0, placement->node_count - 1));
}

TableSummary *placed_summaries_if_up(const Placement *placement)
{
    return summaries_of(placement, nodes_answering(placement->node_ids, placement->node_count));
}

static int64 add_known(int64 sum, int64 part)
{
    return sum < 0 || part < 0 ? -1 : sum + part;
}

static TableSummary add_up(const Placement *placement, const TableSummary *parts)
{
    TableSummary total = {0};

    for (int place = 0; place < placement->node_count; place++) {
        TableSummary part = parts[place];
        int64 bytes = add_known(total.bytes, part.bytes);

        if (placement->kind != PLACED_EVERYWHERE)
            total = (TableSummary){
                add_known(total.rows, part.rows), add_known(total.deleted_rows, part.deleted_rows),
                add_known(total.tail_rows, part.tail_rows), add_known(total.extents, part.extents)};
        else if (place == 0 || total.rows < 0)
            total = part;
        total.bytes = bytes;
    }
    return total;
}

TableSummary placed_summary(const Placement *placement)
{
    return add_up(placement, placed_summaries(placement));
}

TableSummary placed_summary_if_up(const Placement *placement)
{
    return add_up(placement, placed_summaries_if_up(placement));
}

double percent_off_mean(int64 rows, double mean)
{
    return mean > 0 ? rint(((double)rows / mean - 1) * 10000) / 100 + 0.0 : 0;
}

void placed_zone_maps(Relation relation, const Bitmapset *attributes,
                      void (*show)(void *argument, const ZoneMap *zone), void *argument)
{
    const Placement *placement = placement_of(RelationGetRelid(relation));
    List **answers = ask_nodes(
        placement, places_to_read(placement),
        psprintf("SELECT substr(column_name, 2), extent, rows, minimum, maximum, nulls, encoding, bytes "
                 "FROM aisle.table_zone_maps('%s') WHERE column_name <> '" ID_COLUMN "'",
                 table_name_on_nodes(placement->table)));
    int64 end = 0;
    ListCell *cell;

    for (int place = 0; place < places_to_read(placement); place++) {
        int64 first = end;

        foreach (cell, answers[place]) {
            const List *row = lfirst(cell);
            int number = (int)integer_at(row, 0);

            end = first + integer_at(row, 1) + 1;
            if (!bms_is_member(number, attributes))
                continue;

            Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(relation), number - 1);
            bool has_bounds = type_is_ordered_on_nodes(attribute->atttypid);

            show(argument,
                 &(ZoneMap){end - 1, &attribute->attname, integer_at(row, 2),
                            has_bounds ? list_nth(row, 3) : NULL, has_bounds ? list_nth(row, 4) : NULL,
                            integer_at(row, 5), list_nth(row, 6), integer_at(row, 7)});
        }
    }
}

bool placed_percent_organized(const Placement *placement, double *percent)
{
    if (bms_num_members(nodes_answering(placement->node_ids, places_to_read(placement))) <
        places_to_read(placement))
        return false;

    const char *table = table_name_on_nodes(placement->table);
    List **answers = ask_nodes(
        placement, places_to_read(placement),
        psprintf("SELECT rows, aisle.percent_organized('%s') FROM aisle.table_summary('%s')", table, table));
    double rows = 0, organized = 0;

    for (int place = 0; place < places_to_read(placement); place++) {
        const List *row = linitial(answers[place]);

        if (!lsecond(row))
            return false;
        rows += (double)integer_at(row, 0);
        organized += (double)integer_at(row, 0) * strtod(lsecond(row), NULL);
    }
    *percent = rows > 0 ? organized / rows : 100;
    return true;
}

static void report_strays(const Placement *placement, int place, int64 count, ReportFinding report,
                          void *argument)
{
    if (count > 0)
        report(argument, true,
               psprintf("node \"%s\" has " INT64_FORMAT " rows that belong on another",
                        NameStr(placement->nodes[place]->name), count));
}

static void check_criteria(const Placement *placement, ReportFinding report, void *argument)
{
    for (int place = 0; place < placement->node_count; place++) {
        const NodeId *node = &placement->node_ids[place];
        List **answer =
            ask_these(node, 1,
                      psprintf("SELECT count(*) FROM %s AS t %s", table_name_on_nodes(placement->table),
                               strays_clause(placement, *node)));

        report_strays(placement, place, integer_at(linitial(*answer), 0), report, argument);
    }
}

static void check_hashes(const Placement *placement, ReportFinding report, void *argument)
{
    int64 strays[MOST_TABLE_NODES] = {0};

    slot_rows_count_strays(placement, strays);
    for (int place = 0; place < placement->node_count; place++)
        report_strays(placement, place, strays[place], report, argument);
}

static void check_parents(const Placement *placement, ReportFinding report, void *argument)
{
    const char *keys = column_list_on_nodes(placement->child_columns);
    StringInfoData match;
    ListCell *own, *referenced;

    initStringInfo(&match);
    forboth (own, placement->child_columns, referenced, placement->parent_columns) {
        Oid type, collation;
        int32 typmod;

        get_atttypetypmodcoll(placement->parent, (AttrNumber)lfirst_int(referenced), &type, &typmod,
                              &collation);
        appendStringInfo(&match, " AND child.c%d OPERATOR(pg_catalog.=) parent.c%d", lfirst_int(own),
                         lfirst_int(referenced));
        if (OidIsValid(collation))
            appendStringInfo(&match, " COLLATE %s", collation_name_on_nodes(collation));
    }

    List **answers = ask_nodes(placement, placement->node_count,
                               psprintf("SELECT count(*) FROM %s AS child WHERE num_nulls(%s) = 0 AND NOT "
                                        "EXISTS (SELECT FROM %s AS parent WHERE true%s)",
                                        table_name_on_nodes(placement->table), keys,
                                        table_name_on_nodes(placement->parent), match.data));

    for (int place = 0; place < placement->node_count; place++)
        report_strays(placement, place, integer_at(linitial(answers[place]), 0), report, argument);
}

static void check_copies(const Placement *placement, ReportFinding report, void *argument)
{
    List **answers =
        ask_nodes(placement, placement->node_count,
                  psprintf("SELECT concat(count(*), ' ', sum(hashtextextended(t::text, 0))) FROM %s AS t",
                           table_name_on_nodes(placement->table)));

    for (int place = 1; place < placement->node_count; place++)
        if (strcmp(linitial(linitial(answers[place])), linitial(linitial(answers[0]))) != 0)
            report(argument, true,
                   psprintf("the copies on nodes \"%s\" and \"%s\" differ",
                            NameStr(placement->nodes[0]->name), NameStr(placement->nodes[place]->name)));
}

void placed_check(Relation relation, ReportFinding report, void *argument)
{
    const Placement *placement = placement_of(RelationGetRelid(relation));
    List **answers = ask_nodes(placement, placement->node_count,
                               psprintf("SELECT severity, problem FROM aisle.check_table('%s')",
                                        table_name_on_nodes(placement->table)));
    ListCell *cell;

    for (int place = 0; place < placement->node_count; place++)
        foreach (cell, answers[place])
            report(argument, strcmp(linitial(lfirst(cell)), "error") == 0,
                   psprintf("on node \"%s\", %s", NameStr(placement->nodes[place]->name),
                            (char *)lsecond(lfirst(cell))));
    if (placement->kind == PLACED_BY_HASH)
        check_hashes(placement, report, argument);
    else if (placement->kind == PLACED_BY_CRITERIA)
        check_criteria(placement, report, argument);
    else if (placement->kind == PLACED_WITH_PARENT)
        check_parents(placement, report, argument);
    else if (placement->kind == PLACED_EVERYWHERE)
        check_copies(placement, report, argument);
}
