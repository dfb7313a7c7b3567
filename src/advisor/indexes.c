/*
 * indexes.c
 *    Join indexes in the supposed design: those that exist, those that go, and those that come.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "utils/snapmgr.h"

#include "advisor/advisor.h"
#include "joinindex/catalog.h"
#include "pg/catalog.h"

static bool is_on_logged_table(const Advisor *advisor, const Definition *definition)
{
    ListCell *cell;

    foreach (cell, definition->block.leaves)
        if (leaf_table(advisor, lfirst(cell)))
            return true;
    return false;
}

void find_existing_indexes(Advisor *advisor)
{
    ListCell *cell;

    foreach (cell, all_join_indexes()) {
        const Definition *kept = definition_of(lfirst_oid(cell), true);

        if (!kept || kept->refusal || !is_on_logged_table(advisor, kept))
            continue;

        JoinIndex *index = palloc0(sizeof(JoinIndex));
        const Placement *placement = placement_of(lfirst_oid(cell));

        if (placement && placement->kind == PLACED_EVERYWHERE && definition_leaves(kept) == 1 &&
            !kept->measures)
            leaf_table(advisor, definition_leaf(kept, 0))->has_replica = true;
        index->definition = definition_copy(kept, &(Algebra){0});
        index->record = record_read(lfirst_oid(cell), GetActiveSnapshot());
        index->bytes = user_owns(lfirst_oid(cell)) ? relation_bytes(lfirst_oid(cell)) : 0;
        advisor->room -= index->bytes;
        if (index->record.cut)
            advisor->indexes = lappend(advisor->indexes, index);
    }
}

static bool serves_log(const Advisor *advisor, const JoinIndex *index)
{
    ListCell *cell, *piece;

    foreach (cell, advisor->shapes) {
        const Shape *shape = lfirst(cell);

        if (list_member_oid(shape->logged->description.tables, index->definition->index))
            return true;
        for (int i = 0; i < LOGGED_JOIN_INDEXES; i++)
            if (shape->logged->totals.join_indexes[i] == index->definition->index)
                return true;
        foreach (piece, shape->pieces)
            if (((Piece *)lfirst(piece))->served_by == index)
                return true;
    }
    return false;
}

/* By queries that the log has forgotten or does not show the caller, or by a view or a function. */
static bool is_wanted_elsewhere(Oid index)
{
    SPI_connect();
    SPI_execute_with_args(
        "SELECT FROM aisle.join_indexes WHERE index_name::oid = $1 AND times_used = 0 AND NOT EXISTS ("
        "SELECT FROM pg_depend LEFT JOIN pg_rewrite AS rule ON classid = 'pg_rewrite'::regclass AND rule.oid "
        "= objid "
        "WHERE refclassid = 'pg_class'::regclass AND refobjid = $1 AND deptype = 'n' AND ev_class IS "
        "DISTINCT FROM $1)",
        1, (Oid[]){OIDOID}, (Datum[]){ObjectIdGetDatum(index)}, NULL, true, 1);

    bool is_wanted = SPI_processed == 0;

    SPI_finish();
    return is_wanted;
}

void propose_drop(Advisor *advisor, JoinIndex *index, const char *reason)
{
    char *name = relation_sql(index->definition->index);

    suppose_dropped(advisor, index);
    propose(advisor, "drop", name, list_make1(psprintf("DROP MATERIALIZED VIEW %s", name)), reason)
        ->added_bytes = -index->bytes;
}

void propose_drops(Advisor *advisor)
{
    ListCell *cell;

    foreach (cell, list_copy(advisor->indexes)) {
        JoinIndex *index = lfirst(cell);

        if (user_owns(index->definition->index) && !serves_log(advisor, index) &&
            !is_wanted_elsewhere(index->definition->index))
            propose_drop(advisor, index, "No query has used it, and none in the log would.");
    }
}

JoinIndex *index_imagine(Query *query)
{
    JoinIndex *index = palloc0(sizeof(JoinIndex));
    TupleDesc columns = ExecCleanTypeFromTL(query->targetList);
    int last = columns->natts;
    ListCell *cell;

    index->definition = definition_for(query, InvalidOid, GetUserId(), columns);
    foreach (cell, index->definition->attributes)
        if (lfirst_int(cell) == 0)
            lfirst_int(cell) = ++last;
    return index;
}

void propose_index(Advisor *advisor, JoinIndex *index, const char *name, char *statement)
{
    List *statements = index->keys ? list_make2(statement, groom_statement(name)) : list_make1(statement);

    suppose_index(advisor, index);
    propose(advisor, "join index", name, statements,
            psprintf("It keeps %s ready, in about %s rows.",
                     index->definition->measures                ? "totals"
                     : definition_leaves(index->definition) > 1 ? "a join"
                                                                : "a copy of some columns",
                     count_in_words(index->source.rows)))
        ->added_bytes = index->bytes;
}
