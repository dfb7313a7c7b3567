/*
 * partitioning.c
 *    Proposes the trials that save the most, once the data bear them out.
 */
#include "postgres.h"

#include <math.h>

#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "advisor/trial.h"
#include "pg/catalog.h"
#include "store/options.h"

/* Against an even share. */
#define MOST_HASH_SKEW 1.5

/* Of two that gain alike, the one that is headed by the parent, which is smaller. */
static int compare_trials(const ListCell *a, const ListCell *b)
{
    const Trial *first = lfirst(a), *second = lfirst(b);

    if (fabs(first->saved - second->saved) > first->saved * 0.02)
        return first->saved < second->saved ? 1 : -1;
    return (first->head->rows > second->head->rows) - (first->head->rows < second->head->rows);
}

/* NULL if the table's values turn out not to suit the scheme. */
static char *statement_for(const Table *table, Scheme *scheme)
{
    const char *name = relation_sql(table->id);
    bool has_group = option_word(table->id, &node_group_option) != NULL;
    int nodes = bms_num_members(scheme->nodes);

    if (scheme->parent)
        return psprintf("ALTER TABLE %s %sSET (follows = %s)", name, has_group ? "RESET (node_group), " : "",
                        quote_literal_cstr(relation_sql(scheme->parent->id)));
    if (scheme->kind == PLACED_BY_CRITERIA)
        return criteria_statement(table, scheme);

    AttrNumber key = scheme->columns ? (AttrNumber)linitial_int(scheme->columns) : 0;
    const char *column = key ? get_attname(table->id, key, false) : NULL;

    if (key) {
        double heavy = Max(commonest_share(table, key), table_statistics(table, key)->null_fraction);

        if (Max(heavy, 1.0 / nodes) * nodes > MOST_HASH_SKEW)
            return NULL;
        scheme->fullest = Max(scheme->fullest, heavy + (1 - heavy) / nodes);
    }
    return psprintf("ALTER TABLE %s SET (distribute_on = %s%s)", name,
                    !key ? "'random'"
                    : strcmp(column, "random") == 0 || strcmp(column, "replicated") == 0
                        ? psprintf("'\"%s\"'", column)
                        : columns_option(list_make1(makeString(pstrdup(column)))),
                    has_group || strcmp(scheme->group, DEFAULT_GROUP) != 0
                        ? psprintf(", node_group = %s", quote_literal_cstr(scheme->group))
                        : "");
}

static char *node_count_in_words(const Advisor *advisor, double rows)
{
    double least = ceil(rows / advisor->node_rows),
           most = floor(rows / (advisor->node_rows * LEAST_NODE_SHARE));

    return most > least ? psprintf("%.0f to %.0f nodes", least, most)
                        : psprintf("%.0f node%s", least, least == 1 ? "" : "s");
}

static char *reason_for(const Trial *trial)
{
    const Table *head = trial->head;
    const Scheme *scheme = head->schemes[SUPPOSED];
    StringInfo reason = makeStringInfo();
    double rows = family_rows(trial->tables);
    int nodes = bms_num_members(scheme->nodes);
    ListCell *cell;

    if (scheme == head->schemes[PRESENT])
        appendStringInfoString(reason, "Its own rows stay");
    else if (trial->key == AT_RANDOM)
        appendStringInfoString(reason, "This spreads its rows evenly");
    else
        appendStringInfo(reason, "This places its rows by %s,",
                         quote_identifier(get_attname(head->id, trial->key, false)));
    appendStringInfo(reason, " on %d nodes", nodes);
    for_each_from (cell, trial->tables, 1)
        appendStringInfo(reason, "%s%s",
                         foreach_current_index(cell) == 1 ? ", beside those that they join in " : ", ",
                         relation_sql(((Table *)lfirst(cell))->id));
    appendStringInfo(reason, ". Each node gets about %s rows.", count_in_words(rows / nodes));
    if (rows / nodes < trial->advisor->node_rows * LEAST_NODE_SHARE)
        appendStringInfo(reason, " So few need only %s.", node_count_in_words(trial->advisor, rows));
    foreach (cell, trial->tables) {
        const Table *table = lfirst(cell);

        if (table->counted != 0 && is_supposed_to_move(table))
            appendStringInfo(reason, " No value of %s is then on two nodes.",
                             quote_identifier(get_attname(table->id, table->counted, false)));
    }
    return reason->data;
}

static char *redistribute_statement(const Table *table)
{
    return psprintf("CALL aisle.redistribute(table_name => %s)", quote_literal_cstr(relation_sql(table->id)));
}

void propose_move(Advisor *advisor, const List *tables, List *statements, const char *reason)
{
    double bytes = 0;
    ListCell *cell;

    foreach (cell, advisor->tables) {
        Table *table = lfirst(cell);

        if (!is_supposed_to_move(table) || (table->is_settled && !list_member_ptr(tables, table)))
            continue;
        table->is_settled = true;
        bytes += table->bytes;
        weigh_shapes_on(advisor, table);
    }

    char *name = relation_sql(((Table *)linitial(tables))->id);

    foreach (cell, tables) {
        Table *table = lfirst(cell);

        table->is_settled = true;
        if (table->schemes[SUPPOSED] != table->schemes[PRESENT])
            statements = lappend(statements, redistribute_statement(table));
    }
    propose(advisor, "partition", name, statements, reason)->rewritten_bytes = bytes;
}

/* The trial is supposed.  Its figures were hopes, and the data now have their say. */
static bool propose_trial(Trial *trial)
{
    const Table *head = trial->head;
    List *statements = NIL;
    ListCell *cell;

    if (!is_worth_moving(trial) || (is_supposed_to_move(head) && splits_counted_column(head) &&
                                    (trial->key <= 0 || !column_determines(head, head->counted, trial->key))))
        return false;
    foreach (cell, trial->tables) {
        Table *table = lfirst(cell);

        if (table->schemes[SUPPOSED] != table->schemes[PRESENT])
            statements = lappend(statements, statement_for(table, table->schemes[SUPPOSED]));
    }
    weigh_trial(trial);
    if (statements == NIL || list_member_ptr(statements, NULL) || !is_worth_moving(trial))
        return false;
    if (trial->group && trial->group->is_new && head->schemes[SUPPOSED]->group)
        statements = lcons(suppose_group(trial->advisor, trial->group), statements);
    propose_move(trial->advisor, trial->tables, statements, reason_for(trial));
    return true;
}

static void propose_more_nodes(Advisor *advisor, const Table *table)
{
    const Scheme *head = head_scheme(table, SUPPOSED);
    int nodes = bms_num_members(head->nodes);

    if (table->is_own && head->kind != PLACED_EVERYWHERE && nodes > 0 &&
        table->rows > nodes * advisor->node_rows)
        propose(advisor, "nodes", relation_sql(table->id), NIL,
                psprintf("Its %s rows suit %s, and it has %d. Add some with aisle.add_node.",
                         count_in_words(table->rows), node_count_in_words(advisor, table->rows), nodes));
}

static void propose_finishing(Advisor *advisor, const Table *table)
{
    if (table->schemes[PRESENT]->is_unfinished && table->is_own && !table->whole)
        propose(advisor, "partition", relation_sql(table->id), list_make1(redistribute_statement(table)),
                "A move of its rows has begun, and this finishes it.");
}

void propose_partitioning(Advisor *advisor)
{
    const KnownGroup *all = group_named(advisor, DEFAULT_GROUP);
    List *trials = NIL, *tables = all && bms_num_members(all->nodes) > 1 ? advisor->tables : NIL;
    ListCell *cell, *key;

    foreach (cell, advisor->tables)
        propose_finishing(advisor, lfirst(cell));
    foreach (cell, tables)
        ((Table *)lfirst(cell))->counted = counted_column(advisor, lfirst(cell));
    foreach (cell, tables) {
        foreach (key, keys_to_try(advisor, lfirst(cell))) {
            Trial trial = try_key(advisor, lfirst(cell), (AttrNumber)lfirst_int(key));

            forget_trial(&trial);
            if (is_worth_moving(&trial))
                trials = lappend(trials, memcpy(palloc(sizeof trial), &trial, sizeof trial));
        }
    }
    list_sort(trials, compare_trials);
    foreach (cell, trials) {
        const Trial *hope = lfirst(cell);

        if (hope->head->is_settled)
            continue;

        Trial trial = try_key(advisor, hope->head, hope->key);

        if (!propose_trial(&trial))
            forget_trial(&trial);
    }
    foreach (cell, advisor->tables)
        propose_more_nodes(advisor, lfirst(cell));
}
