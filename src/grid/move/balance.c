/*
 * balance.c
 *    Weighs a group's tables, and finds the most of them that one map can suit, the largest first.
 */
#include "postgres.h"

#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "grid/move/balance.h"
#include "grid/move/slot_map.h"
#include "grid/move/slot_rows.h"
#include "pg/catalog.h"

/* With fewer rows than this for each node, one row is over 1%, and the table is not worth moving others. */
#define LEAST_NODE_ROWS 100

/* A map that improves no table by this much is not worth its moves. */
#define LEAST_IMPROVEMENT 0.005

#define MAP_BYTES (GROUP_SLOTS * sizeof(Place))

/* A table, or all partitions of one. */
typedef struct Load {
    Oid table;
    Oid parent;  /* that it follows */
    List *parts; /* KeyedRows */
    int64 *counts;
    int64 rows;
    float *weights;   /* as slot_map.h takes them; NULL if it is too small to matter */
    bool is_hopeless; /* uneven even in a group of its own */
} Load;

List *residents_of_group(int32 group)
{
    List *residents = NIL;
    ListCell *cell;

    foreach (cell, tables_in_group(group)) {
        Resident *resident = palloc(sizeof *resident);

        *resident = (Resident){lfirst_oid(cell), home_read(lfirst_oid(cell))};
        if (resident->home)
            residents = lappend(residents, resident);
    }
    return residents;
}

static const Home *home_among(const List *residents, Oid table)
{
    ListCell *cell;

    foreach (cell, residents)
        if (((const Resident *)lfirst(cell))->table == table)
            return ((const Resident *)lfirst(cell))->home;
    return NULL;
}

static bool lock_if_it_exists(Oid table)
{
    LockRelationOid(table, AccessShareLock);
    return SearchSysCacheExists1(RELOID, ObjectIdGetDatum(table));
}

/* NULL if the map does not place the rows, or if they are not yet beside the parents that they will follow.
 */
static KeyedRows *keyed_rows_of(const List *residents, Oid table, const Home *home, const char *join)
{
    if (!home || !lock_if_it_exists(table))
        return NULL;
    if (home->kind == PLACED_BY_HASH) {
        KeyedRows *rows = palloc(sizeof *rows);

        *rows = (KeyedRows){table, home->columns, join};
        return rows;
    }

    const Placement *placement = placement_of(table);

    if (home->kind != PLACED_WITH_PARENT || !placement || placement->parent != home->parent)
        return NULL;
    return keyed_rows_of(residents, home->parent, home_among(residents, home->parent),
                         join_through(placement, join));
}

static Load *load_for(List **loads, Oid table, Oid parent)
{
    ListCell *cell;

    foreach (cell, *loads)
        if (((Load *)lfirst(cell))->table == table)
            return lfirst(cell);

    Load *load = palloc(sizeof *load);

    *load = (Load){table, parent, .counts = palloc0(GROUP_SLOTS * sizeof(int64))};
    *loads = lappend(*loads, load);
    return load;
}

static void set_weights(Load *load, int node_count)
{
    for (int slot = 0; slot < GROUP_SLOTS; slot++)
        load->rows += load->counts[slot];
    if (load->rows < (int64)LEAST_NODE_ROWS * node_count)
        return;
    load->weights = palloc(GROUP_SLOTS * sizeof(float));
    for (int slot = 0; slot < GROUP_SLOTS; slot++)
        load->weights[slot] = (float)((double)load->counts[slot] * node_count / (double)load->rows);
}

static int compare_loads(const ListCell *a, const ListCell *b)
{
    const Load *left = lfirst(a), *right = lfirst(b);

    if (left->is_hopeless != right->is_hopeless)
        return left->is_hopeless ? 1 : -1;
    if (left->rows != right->rows)
        return left->rows < right->rows ? 1 : -1;
    return (left->table > right->table) - (left->table < right->table);
}

static List *weigh(const List *residents, int node_count)
{
    List *loads = NIL;
    ListCell *cell;

    foreach (cell, residents) {
        const Resident *resident = lfirst(cell);
        KeyedRows *rows = keyed_rows_of(residents, resident->table, resident->home, "");

        if (rows) {
            Load *load = load_for(&loads, shown_table(resident->table), resident->home->parent);

            load->parts = lappend(load->parts, rows);
            slot_rows_count(rows, load->counts);
        }
    }
    foreach (cell, loads)
        set_weights(lfirst(cell), node_count);
    list_sort(loads, compare_loads);
    return loads;
}

static SlotProblem pose_problem(const NodeGroup *group, const List *loads, const NodeId *nodes,
                                int node_count)
{
    Place *homes = palloc(MAP_BYTES), places[MAX_NODES + 1];
    float *costs = palloc0(GROUP_SLOTS * sizeof(float));
    double rows = 1;
    ListCell *cell;

    for (int node = 0; node <= MAX_NODES; node++)
        places[node] = NO_PLACE;
    for (int place = 0; place < node_count; place++)
        places[nodes[place]] = (Place)place;
    for (int slot = 0; slot < GROUP_SLOTS; slot++)
        homes[slot] = places[group->slots[slot]];
    foreach (cell, loads)
        rows += (double)((const Load *)lfirst(cell))->rows;
    foreach (cell, loads)
        for (int slot = 0; slot < GROUP_SLOTS; slot++)
            costs[slot] += (float)((double)((const Load *)lfirst(cell))->counts[slot] / rows);
    return (SlotProblem){node_count, homes, costs};
}

static double skew_of(const SlotProblem *problem, const Place *map, const Load *load)
{
    return slot_map_skew(map, problem->node_count, load->weights);
}

static bool suits(const SlotProblem *problem, const Place *map, const List *loads)
{
    ListCell *cell;

    foreach (cell, loads)
        if (!((const Load *)lfirst(cell))->is_hopeless && skew_of(problem, map, lfirst(cell)) >= EVEN_SKEW)
            return false;
    return true;
}

/* Returns whether the map suits them. */
static bool solve(const SlotProblem *problem, const List *loads, Place *map)
{
    List *tables = NIL;
    ListCell *cell;

    foreach (cell, loads)
        tables = lappend(tables, ((Load *)lfirst(cell))->weights);
    slot_map_solve(problem, tables, map);
    return suits(problem, map, loads);
}

/* A hopeless table comes last, and gets what help it can have at no other's cost. */
static void solve_for_most(const SlotProblem *problem, List *loads, Place *map)
{
    Place *trial = palloc(MAP_BYTES);
    List *chosen = NIL;
    ListCell *cell;

    foreach (cell, loads)
        ((Load *)lfirst(cell))->is_hopeless = !solve(problem, list_make1(lfirst(cell)), trial);
    list_sort(loads, compare_loads);
    foreach (cell, loads) {
        chosen = lappend(chosen, lfirst(cell));
        if (list_length(chosen) > 1 && skew_of(problem, map, lfirst(cell)) < EVEN_SKEW)
            continue;
        if (solve(problem, chosen, trial))
            memcpy(map, trial, MAP_BYTES);
        else
            chosen = list_delete_last(chosen);
    }
}

static bool improves(const SlotProblem *problem, const Place *map, const List *loads)
{
    ListCell *cell;

    foreach (cell, loads) {
        double before = skew_of(problem, problem->homes, lfirst(cell));
        double after = skew_of(problem, map, lfirst(cell));

        if (before >= EVEN_SKEW && (after < EVEN_SKEW || after < before - LEAST_IMPROVEMENT))
            return true;
    }
    return false;
}

static void report_heavy_key(const Load *load, int node_count, double skew)
{
    int heaviest = 0;

    for (int slot = 1; slot < GROUP_SLOTS; slot++)
        heaviest = load->counts[slot] > load->counts[heaviest] ? slot : heaviest;

    const char *key = slot_commonest_key(load->parts, heaviest, load->counts[heaviest]);
    const char *subject = key ? psprintf("Key %s", key) : "One key";
    double percent = 100 * (double)load->counts[heaviest] / (double)load->rows;

    ereport(WARNING,
            errmsg("no map can even out table %s, which stays %.1f%% off the mean",
                   relation_shown(load->table), 100 * skew),
            load->weights[heaviest] >= 1 + EVEN_SKEW
                ? errdetail("%s has %.1f%% of its rows, and a node's share is %.1f%%.", subject, percent,
                            100.0 / node_count)
                : errdetail("%s has %.1f%% of its rows, and too few keys have the rest.", subject, percent),
            errhint("Distribute it on other columns, or at random."));
}

static void report_misfit(const Load *load, const NodeGroup *group, double skew)
{
    ereport(
        WARNING,
        errmsg("table %s stays %.1f%% off the mean, since no map suits both it and the larger tables of "
               "group \"%s\"",
               relation_shown(load->table), 100 * skew, NameStr(group->name)),
        OidIsValid(load->parent)
            ? errhint("Move it to a group of its own: together with %s, or with a key of its own.",
                      relation_shown(load->parent))
            : errhint("Move it to a group of its own, with aisle.create_group and the option node_group."));
}

static Forecast *forecast_for(const SlotProblem *problem, const Place *map, const Load *load)
{
    Forecast *forecast = palloc(sizeof *forecast);

    *forecast = (Forecast){load->table, palloc0(problem->node_count * sizeof(int64)),
                           palloc0(problem->node_count * sizeof(int64))};
    for (int slot = 0; slot < GROUP_SLOTS; slot++) {
        forecast->rows[map[slot]] += load->counts[slot];
        forecast->arriving[map[slot]] += map[slot] != problem->homes[slot] ? load->counts[slot] : 0;
    }
    return forecast;
}

List *balance_group(const NodeGroup *group, const List *residents, const NodeId *nodes, int node_count,
                    NodeId *slots)
{
    List *loads = weigh(residents, node_count), *weighty = NIL, *forecasts = NIL;
    SlotProblem problem = pose_problem(group, loads, nodes, node_count);
    bool keeps_nodes =
        node_count == group->node_count && memcmp(nodes, group->nodes, node_count * sizeof(NodeId)) == 0;
    Place *map = palloc(MAP_BYTES);
    ListCell *cell;

    foreach (cell, loads)
        if (((Load *)lfirst(cell))->weights)
            weighty = lappend(weighty, lfirst(cell));
    if (!solve(&problem, weighty, map))
        solve_for_most(&problem, weighty, map);
    if (keeps_nodes && weighty != NIL && !improves(&problem, map, weighty))
        memcpy(map, problem.homes, MAP_BYTES);
    foreach (cell, weighty) {
        const Load *load = lfirst(cell);
        double skew = skew_of(&problem, map, load);

        if (skew >= EVEN_SKEW && load->is_hopeless)
            report_heavy_key(load, node_count, skew);
        else if (skew >= EVEN_SKEW)
            report_misfit(load, group, skew);
    }
    for (int slot = 0; slot < GROUP_SLOTS; slot++)
        slots[slot] = nodes[map[slot]];
    foreach (cell, loads)
        forecasts = lappend(forecasts, forecast_for(&problem, map, lfirst(cell)));
    return forecasts;
}
