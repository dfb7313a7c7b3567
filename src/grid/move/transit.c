/*
 * transit.c
 *    Holds no lock from one step to the next, so each looks at its table anew, and leaves one that DDL has
 *    changed.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "grid/move/haul.h"
#include "grid/move/step.h"
#include "grid/move/transit.h"
#include "grid/table/call.h"
#include "grid/table/node_unique.h"
#include "grid/table/shape.h"
#include "grid/table/wanted.h"
#include "joinindex/fold/fold.h"
#include "joinindex/fold/holds.h"
#include "joinindex/remote.h"

typedef struct Transit {
    Oid table;
    bool is_left; /* as it is */
    bool has_other_nodes;
    int64 version; /* of the home under which it has no strays */

    /* For one step. */
    void (*work)(struct Transit *self, Relation relation, Home *home);
} Transit;

static void amend(Relation relation, const Home *home)
{
    if (list_length(home_all_nodes(home)) > MOST_TABLE_NODES)
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("table \"%s\" would be on more than %d nodes while it moves",
                       RelationGetRelationName(relation), MOST_TABLE_NODES));
    home_amend(RelationGetRelid(relation), home);
    shape_on_nodes(relation, NULL);
}

/* NULL if there is none that this file can take it to now. */
static Home *destination_of(Relation relation)
{
    Home *wanted = home_to_move_to(relation);

    return home_is_spread(wanted) && !wanted->is_moving ? wanted : NULL;
}

static void change_followers(Oid parent, void (*change)(Relation, Home *, const List *nodes),
                             const List *nodes)
{
    ListCell *cell;

    check_stack_depth();
    foreach (cell, tables_following(parent)) {
        Relation child = step_open(lfirst_oid(cell));
        Home *home = child ? home_read(lfirst_oid(cell)) : NULL;

        if (home)
            change(child, home, nodes);
        if (child)
            relation_close(child, NoLock);
    }
}

/* Then queries are pruned to the two maps, so no row may be sent by a third. */
static bool is_between_maps(const Home *home)
{
    return home->earlier_map != 0 && home->earlier_map != home->group;
}

static bool hash_alike(const Home *home, const Home *wanted)
{
    return home->kind == PLACED_BY_HASH && wanted->kind == PLACED_BY_HASH &&
           equal(home->columns, wanted->columns) &&
           strcmp(NameStr(grid_group(home->group)->name), NameStr(grid_group(wanted->group)->name)) == 0;
}

static bool turns_aside(const Home *home, const Home *wanted)
{
    return is_between_maps(home) && !(hash_alike(home, wanted) && home->group == wanted->group);
}

static void loosen(Relation relation, Home *home, const List *nodes)
{
    if (!home->is_moving)
        home->earlier_map = home->group;
    home->is_moving = true;
    home->other_nodes = list_concat_unique_int(home->other_nodes, list_difference_int(nodes, home->nodes));
    amend(relation, home);
    change_followers(RelationGetRelid(relation), loosen, home_all_nodes(home));
}

/* A row that the criteria refuse is found before anything has changed. */
static void look_everywhere(Transit *self, Relation relation, Home *home)
{
    const Home *wanted = destination_of(relation);

    self->is_left = !wanted;
    if (wanted && wanted->kind == PLACED_BY_CRITERIA)
        haul_rehearse(relation, placement_from_home(self->table, wanted));
    if (wanted && turns_aside(home, wanted))
        home->earlier_map = 0;
    if (wanted)
        loosen(relation, home, wanted->nodes);
}

static void send_new_rows_ahead(Transit *self, Relation relation, Home *home)
{
    Home *wanted = destination_of(relation);

    self->is_left = !wanted || !home->is_moving || turns_aside(home, wanted) ||
                    list_difference_int(wanted->nodes, home_all_nodes(home)) != NIL;
    if (self->is_left)
        return;
    wanted->is_moving = true;
    wanted->other_nodes = list_difference_int(home_all_nodes(home), wanted->nodes);
    wanted->earlier_map = hash_alike(home, wanted) ? home->earlier_map : 0;
    wanted->version = home->version;
    amend(relation, wanted);
}

/* The home that the table is to rely on, if its rows have been taken there. */
static Home *reached_home(const Transit *self, Relation relation, const Home *home)
{
    Home *wanted = destination_of(relation);

    if (!wanted || home->version != self->version)
        return NULL;
    wanted->is_moving = true;
    wanted->other_nodes = home->other_nodes;
    wanted->version = home->version;
    return homes_place_alike(wanted, home) ? wanted : NULL;
}

static void say_how_to_finish(void *unused)
{
    if (geterrcode() == ERRCODE_UNIQUE_VIOLATION)
        errhint("The table can be used, but stays in transit.  Change those rows or its options, and "
                "redistribute it again.");
}

static void check_node_unique(Relation relation)
{
    ErrorContextCallback context = {error_context_stack, say_how_to_finish};

    error_context_stack = &context;
    node_unique_check_table(relation);
    error_context_stack = context.previous;
}

static void settle(Transit *self, Relation relation, Home *home)
{
    Home *reached = reached_home(self, relation, home);

    self->is_left = !reached || !equal(reached->node_unique, home->node_unique);
    if (self->is_left)
        return;
    check_node_unique(relation);
    self->has_other_nodes = reached->other_nodes != NIL;
    reached->is_moving = false;
    home_amend(self->table, reached);
}

static void leave_other_nodes(Transit *self, Relation relation, Home *home)
{
    if (home->is_moving || home->other_nodes == NIL)
        return;
    drop_from_nodes(self->table, home->other_nodes);
    home->other_nodes = NIL;
    home_amend(self->table, home);
}

static void run_work(void *argument)
{
    Transit *self = argument;
    Relation relation = step_open(self->table);
    Home *home = relation ? home_read(self->table) : NULL;

    steps_report(self->table, 0, 0);
    self->is_left = !home_is_spread(home);
    if (!self->is_left)
        self->work(self, relation, home);
    if (relation)
        relation_close(relation, NoLock);
}

static void for_each(Transit *transits, int count, void (*work)(Transit *, Relation, Home *))
{
    for (Transit *transit = transits; transit < transits + count; transit++) {
        transit->work = work;
        if (!transit->is_left)
            step_run(run_work, transit);
    }
}

typedef struct Folding {
    Oid table;
    MemoryContext context;
    List *indexes;
} Folding;

/* Batches leave no notice, since they change no answer. */
static void leave_notice(void *argument)
{
    Folding *folding = argument;
    Relation relation = step_open(folding->table);

    if (!relation)
        return;

    const List *indexes = join_indexes_over(folding->table);

    if (table_is_placed(folding->table))
        notice_leave(folding->table, GetCurrentCommandId(true));
    relation_close(relation, NoLock);
    MemoryContextSwitchTo(folding->context);
    folding->indexes = list_copy(indexes);
}

static void fold(void *index)
{
    fold_or_abandon(*(Oid *)index, InvalidOid);
}

void fold_indexes_over(Oid table)
{
    Folding folding = {table, CurrentMemoryContext};
    ListCell *cell;

    step_run(leave_notice, &folding);
    foreach (cell, folding.indexes)
        step_run(fold, &lfirst_oid(cell));
}

void transit_tables(const List *tables)
{
    int count = list_length(tables);
    Transit *transits = palloc(count * sizeof *transits);
    bool leaves_nodes = false;

    for (int i = 0; i < count; i++)
        transits[i] = (Transit){list_nth_oid(tables, i)};
    for_each(transits, count, look_everywhere);
    steps_await_others();
    for_each(transits, count, send_new_rows_ahead);
    steps_await_others();
    for (Transit *transit = transits; transit < transits + count; transit++)
        transit->is_left = transit->is_left || !haul_table(transit->table, &transit->version);
    for (const Transit *transit = transits; transit < transits + count; transit++) {
        if (!transit->is_left) {
            steps_report(transit->table, 0, 0);
            fold_indexes_over(transit->table);
        }
    }
    steps_await_others();
    for_each(transits, count, settle);
    for (const Transit *transit = transits; transit < transits + count; transit++)
        leaves_nodes |= transit->has_other_nodes;
    if (leaves_nodes) {
        steps_await_others();
        for_each(transits, count, leave_other_nodes);
    }
}
