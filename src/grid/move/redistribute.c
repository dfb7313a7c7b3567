/*
 * redistribute.c
 *    Plans again after each round of moves, since a follower's home depends on its parent's, and DDL goes on.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_inherits.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "exec/attempt.h"
#include "grid/groups.h"
#include "grid/membership.h"
#include "grid/move/balance.h"
#include "grid/move/haul.h"
#include "grid/move/recopy.h"
#include "grid/move/redistribute.h"
#include "grid/move/step.h"
#include "grid/move/transit.h"
#include "grid/provision.h"
#include "grid/roster.h"
#include "grid/standby/record.h"
#include "grid/table/wanted.h"
#include "joinindex/fold/holds.h"
#include "store/table_view.h"

/* A table that has a home or asks for one. */
typedef struct Candidate {
    Oid table;
    const Home *home;
    const Home *wanted;
    Oid parent;          /* that its options name */
    const char *problem; /* with them, as attempt() gives it */
} Candidate;

typedef struct Run {
    /* One of these three says which tables it is for. */
    const char *group;
    Oid table;
    NodeId node;

    MemoryContext context;
    List *scope; /* those, and all that they take along */
    List *moved;
    List *reported;

    /* The next round. */
    List *transits;
    List *copies;
} Run;

static void find_wanted(void *argument)
{
    Candidate *candidate = argument;
    Relation relation = relation_open(candidate->table, NoLock);

    candidate->parent = followed_table(relation);
    candidate->wanted = home_to_move_to(relation);
    relation_close(relation, NoLock);
}

/* NULL if it has no rows of its own that could be placed.  It is left unlocked, for there may be thousands.
 */
static Candidate *read_candidate(Oid table)
{
    Relation relation = try_relation_open(table, AccessShareLock);
    Candidate *candidate = NULL;

    if (relation && relation_is_aisle(relation) && relation->rd_rel->relpersistence != RELPERSISTENCE_TEMP) {
        candidate = palloc(sizeof *candidate);
        *candidate = (Candidate){table, home_read(table)};
        candidate->problem = attempt(find_wanted, candidate);
    }
    if (relation)
        relation_close(relation, AccessShareLock);
    return candidate;
}

static List *with_partitions(Oid table)
{
    return get_rel_relkind(table) == RELKIND_PARTITIONED_TABLE ? find_all_inheritors(table, NoLock, NULL)
                                                               : list_make1_oid(table);
}

static List *read_candidates(void)
{
    List *tables = tables_with_homes(), *candidates = NIL;
    ListCell *cell;

    foreach (cell, tables_with_options())
        tables = list_concat(tables, with_partitions(lfirst_oid(cell)));
    list_sort(tables, list_oid_cmp);
    list_deduplicate_oid(tables);
    foreach (cell, tables) {
        Candidate *candidate = read_candidate(lfirst_oid(cell));

        if (candidate && (candidate->home || candidate->wanted || candidate->problem || candidate->parent))
            candidates = lappend(candidates, candidate);
    }
    return candidates;
}

static bool has_group(const Home *home)
{
    return home && home->group != 0;
}

static bool is_in_group(const Home *home, const char *name)
{
    return has_group(home) && strcmp(NameStr(grid_group(home->group)->name), name) == 0;
}

static bool is_on_node(const Home *home, NodeId node)
{
    return home && list_member_int(home_all_nodes(home), node);
}

/* The default group stands also for the tables that are to be in none. */
static bool is_asked_for(const Run *run, const Candidate *candidate)
{
    if (run->group)
        return is_in_group(candidate->home, run->group) || is_in_group(candidate->wanted, run->group) ||
               (strcmp(run->group, DEFAULT_GROUP) == 0 && !has_group(candidate->wanted));
    return run->node != 0 &&
           (is_on_node(candidate->home, run->node) || is_on_node(candidate->wanted, run->node));
}

static bool follows_any(const Candidate *candidate, const List *tables)
{
    return list_member_oid(tables, candidate->parent) ||
           (candidate->home && list_member_oid(tables, candidate->home->parent));
}

static List *widen_scope(const Run *run, const List *candidates)
{
    List *scope = list_copy(run->scope);
    ListCell *cell;

    if (OidIsValid(run->table))
        scope = list_concat_unique_oid(scope, with_partitions(run->table));
    for (int before = -1; before < list_length(scope);) {
        before = list_length(scope);
        foreach (cell, candidates)
            if (is_asked_for(run, lfirst(cell)) || follows_any(lfirst(cell), scope))
                scope = list_append_unique_oid(scope, ((Candidate *)lfirst(cell))->table);
        for (int i = 0; OidIsValid(run->table) && i < list_length(scope); i++)
            scope = list_concat_unique_oid(scope, join_indexes_over(list_nth_oid(scope, i)));
    }
    return scope;
}

static bool is_uneven(const Run *run, const Candidate *candidate)
{
    if (candidate->home->kind != PLACED_AT_RANDOM || list_member_oid(run->moved, candidate->table))
        return false;
    LockRelationOid(candidate->table, AccessShareLock);
    return table_is_placed(candidate->table) && haul_would_even_out(placement_of(candidate->table));
}

static bool must_move(const Run *run, const Candidate *candidate)
{
    const Home *home = candidate->home;

    return !homes_place_alike(home, candidate->wanted) ||
           (home && (home->is_moving || home->other_nodes != NIL || is_uneven(run, candidate)));
}

static void report_problem(Run *run, const Candidate *candidate)
{
    if (list_member_oid(run->reported, candidate->table))
        return;
    if (candidate->problem && list_member_oid(with_partitions(run->table), candidate->table))
        raise_again(candidate->problem);
    ereport(NOTICE, errmsg("table \"%s\" stays where it is", get_rel_name(candidate->table)),
            candidate->problem ? errdetail("Its options cannot be met.")
                               : errdetail("The table that it follows has yet to finish moving."),
            candidate->problem ? errhint("Redistributing that table alone says what is missing.")
                               : errhint("Redistribute \"%s\".", get_rel_name(candidate->parent)));

    MemoryContext outer = MemoryContextSwitchTo(run->context);

    run->reported = lappend_oid(run->reported, candidate->table);
    MemoryContextSwitchTo(outer);
}

static bool is_stuck(const Candidate *candidate)
{
    return candidate->problem || (candidate->wanted && candidate->wanted->is_moving);
}

/* Whether it, or any table above it, is among them. */
static bool is_under(const List *candidates, const Candidate *candidate, const List *tables, int depth)
{
    ListCell *cell;

    if (follows_any(candidate, tables))
        return true;
    foreach (cell, depth < list_length(candidates) && OidIsValid(candidate->parent) ? candidates : NIL)
        if (((Candidate *)lfirst(cell))->table == candidate->parent)
            return is_under(candidates, lfirst(cell), tables, depth + 1);
    return false;
}

static void plan_round(void *argument)
{
    Run *run = argument;
    List *candidates = read_candidates(), *scope = widen_scope(run, candidates), *due = NIL;
    List *transits = NIL, *copies = NIL;
    ListCell *cell;

    foreach (cell, candidates) {
        const Candidate *candidate = lfirst(cell);

        if (list_member_oid(scope, candidate->table) && !is_stuck(candidate) && must_move(run, candidate))
            due = lappend_oid(due, candidate->table);
    }
    foreach (cell, candidates) {
        const Candidate *candidate = lfirst(cell);

        if (due == NIL && is_stuck(candidate) && list_member_oid(scope, candidate->table))
            report_problem(run, candidate);
        if (!list_member_oid(due, candidate->table) || is_under(candidates, candidate, due, 0))
            continue;
        if (home_is_spread(candidate->home) && home_is_spread(candidate->wanted))
            transits = lappend_oid(transits, candidate->table);
        else
            copies = lappend_oid(copies, candidate->table);
    }
    MemoryContextSwitchTo(run->context);
    run->scope = list_copy(scope);
    run->transits = list_copy(transits);
    run->copies = list_copy(copies);
}

static void forget_old_maps(void *unused)
{
    groups_lock_to_change();
    groups_forget_old_maps();
}

static void move_tables(Run *run)
{
    ListCell *cell;

    run->context = CurrentMemoryContext;
    for (step_run(plan_round, run); run->transits != NIL || run->copies != NIL; step_run(plan_round, run)) {
        foreach (cell, run->copies)
            recopy_table(lfirst_oid(cell));
        if (run->transits != NIL)
            transit_tables(run->transits);
        run->moved = list_concat(run->moved, run->transits);
    }
    if (run->moved != NIL)
        step_run(forget_old_maps, NULL);
}

static List *future_residents(const char *group)
{
    List *residents = NIL;
    ListCell *cell;

    foreach (cell, read_candidates()) {
        const Candidate *candidate = lfirst(cell);
        Resident *resident = palloc(sizeof *resident);

        *resident = (Resident){candidate->table, candidate->wanted};
        if (is_in_group(candidate->wanted, group))
            residents = lappend(residents, resident);
    }
    return residents;
}

/* Weighing takes long, so the groups are locked only after it. */
static void renew_map(void *name)
{
    const NodeGroup *group = grid_group_named(name, true);

    if (!group)
        return;

    NodeId nodes[MAX_NODES], *slots = palloc(sizeof group->slots);
    int count = list_node_ids(group->members, nodes);

    balance_group(group, future_residents(name), nodes, count, slots);
    if (bms_equal(group->members, group_nodes(group)) &&
        memcmp(slots, group->slots, sizeof group->slots) == 0)
        return;
    groups_lock_to_change();

    const NodeGroup *now = grid_group_named(name, true);

    if (!now || now->id != group->id || !bms_equal(now->members, group->members))
        step_back_off();
    group_set_map(now, slots);
}

void redistribute_group(const char *name)
{
    steps_begin();
    step_run(renew_map, unconstify(char *, name));
    move_tables(&(Run){name});
    steps_end();
}

void redistribute_table(Oid table)
{
    steps_begin();
    move_tables(&(Run){.table = table});
    steps_end();
}

typedef struct Departure {
    const char *name;
    MemoryContext context;
    NodeAddress address;
    List *groups; /* the names of those whose maps have it */
} Departure;

static _Noreturn void refuse_removal(const char *node, const char *reason, const char *hint)
{
    ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
            errmsg("cannot remove node \"%s\": %s", node, reason), errhint("%s", hint));
}

static void refuse_if_criteria_name(const GridNode *node)
{
    ListCell *cell;

    foreach (cell, read_candidates()) {
        const Candidate *candidate = lfirst(cell);

        if (is_on_node(candidate->wanted, node->id) && candidate->wanted->kind == PLACED_BY_CRITERIA)
            refuse_removal(NameStr(node->name),
                           psprintf("the criteria of table \"%s\" name it", get_rel_name(candidate->table)),
                           "Give its rows to other nodes with aisle.partition_by.");
    }
}

static void leave_groups(void *argument)
{
    Departure *departure = argument;
    const GridNode *node = grid_node_named(departure->name, false);
    NodeAddress address = node_address(node);
    ListCell *cell;

    refuse_if_criteria_name(node);
    groups_lock_to_change();
    foreach (cell, grid_groups()) {
        const NodeGroup *group = lfirst(cell);
        const Bitmapset *others = bms_del_member(bms_copy(group->members), node->id);

        if (!bms_is_empty(others))
            group_set_members(group, others);
        else if (grid_node_count() > 1 || group_has_tables(group))
            refuse_removal(departure->name,
                           psprintf("it is the only node of group \"%s\"", NameStr(group->name)),
                           "Add another with aisle.alter_group, or move the tables away and drop the group.");
        else
            group_drop(group);
    }

    const List *groups = grid_groups();

    MemoryContextSwitchTo(departure->context);
    departure->address = address;
    departure->address.name = departure->name;
    departure->address.conninfo = pstrdup(address.conninfo);
    departure->groups = NIL;
    foreach (cell, groups)
        if (bms_is_member(node->id, group_nodes(lfirst(cell))))
            departure->groups =
                lappend(departure->groups, pstrdup(NameStr(((NodeGroup *)lfirst(cell))->name)));
}

/* Whoever is placing a table holds the groups as they are. */
static void delete_node(void *argument)
{
    const Departure *departure = argument;
    ListCell *cell;

    groups_lock_to_change();
    foreach (cell, tables_with_homes())
        if (is_on_node(home_read(lfirst_oid(cell)), departure->address.id))
            refuse_removal(departure->name,
                           psprintf("table \"%s\" is still on it", get_rel_name(lfirst_oid(cell))),
                           "Give that table options that can be met without the node, and try again.");
    foreach (cell, grid_groups())
        if (bms_is_member(departure->address.id, ((NodeGroup *)lfirst(cell))->members))
            refuse_removal(departure->name, "it has been added to a group meanwhile", "Try again.");
    groups_forget_old_maps();
    node_delete(grid_node(departure->address.id));
}

/* A node that is gone for good must not keep itself from being removed. */
static void drop_database(NodeAddress *address)
{
    standby_redirect(address);

    Link *link = link_begin(address, TO_NODE_SERVER, CurrentMemoryContext);

    links_connect(&link, 1, 0);
    if (link->state == LINK_UP) {
        drop_node_database(address);
    } else {
        ereport(WARNING, errmsg("node \"%s\" is removed, but does not answer", address->name),
                errhint("If it returns, drop its database and replication slot \"%s\".",
                        node_database_name(address)));
        roster_remove(address);
    }
    link_close(link);
}

void redistribute_without_node(const char *name)
{
    steps_begin();

    Departure departure = {name, CurrentMemoryContext};
    NodeAddress listed;
    ListCell *cell;

    step_run(leave_groups, &departure);
    foreach (cell, departure.groups) {
        step_run(renew_map, lfirst(cell));
        move_tables(&(Run){lfirst(cell)});
    }
    move_tables(&(Run){.node = departure.address.id});
    steps_await_others();
    step_run(delete_node, &departure);
    if (roster_find(departure.address.database, departure.address.id, &listed))
        drop_database(&listed);
    steps_end();
}
