/*
 * slot_map.c
 *    Places the lumps, which are slots heavy enough to need planning, and then evens out with the rest.
 *
 * Every step lowers the strain, which is the sum of squares of each table's distance from the mean on each
 * node.  Slots go in the order of the good that they do for each row moved.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"

#include "grid/move/slot_map.h"

/* Well within EVEN_SKEW, so that the next rows do not make the table uneven again. */
#define GOAL 0.002
#define LUMP 0.02
#define LEAST_GAIN 1e-12
#define LEAST_PROGRESS (GOAL * GOAL)
#define SWAP_CANDIDATES 128
#define PARTNERS 4
#define STEPS_A_NODE 8
#define MOST_ROUNDS 64

/* A slot that has left home moves on for nothing, and this keeps its score finite. */
#define LEAST_COST (0.01 / GROUP_SLOTS)

typedef struct Candidate {
    int index;
    double score;
    double merit;
} Candidate;

typedef struct Solver {
    const SlotProblem *problem;
    int table_count;
    float *weights; /* [slot * table_count + table] */
    double *excess; /* [place * table_count + table]: the load, less the mean */
    Place *map;
    Candidate *candidates;
} Solver;

static float *weights_of(const Solver *solver, int slot)
{
    return solver->weights + (size_t)slot * solver->table_count;
}

static double *excess_of(const Solver *solver, int place)
{
    return solver->excess + (size_t)place * solver->table_count;
}

static double strain(double excess)
{
    return excess * excess;
}

static double total_strain(const Solver *solver)
{
    double total = 0;

    for (int i = 0; i < solver->problem->node_count * solver->table_count; i++)
        total += strain(solver->excess[i]);
    return total;
}

static void put(Solver *solver, int slot, int place)
{
    for (int table = 0; table < solver->table_count; table++) {
        if (solver->map[slot] != NO_PLACE)
            excess_of(solver, solver->map[slot])[table] -= weights_of(solver, slot)[table];
        excess_of(solver, place)[table] += weights_of(solver, slot)[table];
    }
    solver->map[slot] = (Place)place;
}

/* Of moving the slot, and of bringing another back for it unless that is negative. */
static double gain_of(const Solver *solver, int slot, int to, int other)
{
    const double *source = solver->map[slot] == NO_PLACE ? NULL : excess_of(solver, solver->map[slot]);
    const double *target = excess_of(solver, to);
    double gain = 0;

    for (int table = 0; table < solver->table_count; table++) {
        double weight = weights_of(solver, slot)[table] - (other < 0 ? 0 : weights_of(solver, other)[table]);

        gain += strain(target[table]) - strain(target[table] + weight) +
                (source ? strain(source[table]) - strain(source[table] - weight) : 0);
    }
    return gain;
}

static double cost_of(const Solver *solver, int slot)
{
    return LEAST_COST +
           (solver->map[slot] == solver->problem->homes[slot] ? solver->problem->costs[slot] : 0);
}

static double greatest_weight(const Solver *solver, int slot)
{
    double greatest = 0;

    for (int table = 0; table < solver->table_count; table++)
        greatest = Max(greatest, weights_of(solver, slot)[table]);
    return greatest;
}

static int compare_candidates(const void *a, const void *b)
{
    const Candidate *left = a, *right = b;

    return left->score != right->score ? (left->score < right->score ? 1 : -1) : left->index - right->index;
}

static int list_unplaced(Solver *solver)
{
    int count = 0;

    for (int slot = 0; slot < GROUP_SLOTS; slot++)
        if (solver->map[slot] == NO_PLACE && greatest_weight(solver, slot) > 0)
            solver->candidates[count++] = (Candidate){slot, greatest_weight(solver, slot)};
    qsort(solver->candidates, count, sizeof(Candidate), compare_candidates);
    return count;
}

static bool has_room(const Solver *solver, int slot, int place)
{
    for (int table = 0; table < solver->table_count; table++)
        if (weights_of(solver, slot)[table] > 0 &&
            excess_of(solver, place)[table] + weights_of(solver, slot)[table] > GOAL)
            return false;
    return true;
}

static int best_place(const Solver *solver, int slot)
{
    int best = Max(solver->problem->homes[slot], 0);
    double best_gain = gain_of(solver, slot, best, -1);

    for (int place = 0; place < solver->problem->node_count; place++) {
        double gain = gain_of(solver, slot, place, -1);

        if (gain > best_gain + LEAST_GAIN) {
            best = place;
            best_gain = gain;
        }
    }
    return best;
}

static void place_the_rest(Solver *solver, double least_weight)
{
    int count = list_unplaced(solver);

    for (const Candidate *next = solver->candidates;
         next < solver->candidates + count && next->score >= least_weight; next++) {
        CHECK_FOR_INTERRUPTS();
        put(solver, next->index, best_place(solver, next->index));
    }
}

/* A lump leaves home only if heavier ones have filled it, since lighter slots can make way for it. */
static void place_first(Solver *solver)
{
    const Place *homes = solver->problem->homes;
    int count = list_unplaced(solver);

    for (const Candidate *next = solver->candidates; next < solver->candidates + count && next->score >= LUMP;
         next++) {
        int slot = next->index;

        if (homes[slot] != NO_PLACE && (has_room(solver, slot, homes[slot]) ||
                                        (next->score > 1 && best_place(solver, slot) == homes[slot])))
            put(solver, slot, homes[slot]);
    }
    place_the_rest(solver, LUMP);
    for (int slot = 0; slot < GROUP_SLOTS; slot++)
        if (solver->map[slot] == NO_PLACE && homes[slot] != NO_PLACE)
            put(solver, slot, homes[slot]);
    place_the_rest(solver, 0);
}

/* What one node can give the other before either is at the mean, or past it. */
static double useful_transfer(const Solver *solver, int table, int from, int to)
{
    double spare = excess_of(solver, from)[table], lack = -excess_of(solver, to)[table];

    return fabs(spare) < fabs(lack) ? spare : lack;
}

/*
 * How much nearer a move that gains brings all tables to their useful transfers.  By gain alone, a node would
 * give away too much of its cheapest table, and have to get it back.
 */
static double fit_of(const Solver *solver, int slot, int to)
{
    double fit = 0;

    for (int table = 0; table < solver->table_count; table++) {
        double weight = weights_of(solver, slot)[table];

        fit += weight * (2 * useful_transfer(solver, table, solver->map[slot], to) - weight);
    }
    return fit > 0 && gain_of(solver, slot, to, -1) > LEAST_GAIN ? fit : 0;
}

static double plain_gain_of(const Solver *solver, int slot, int to)
{
    double gain = gain_of(solver, slot, to, -1);

    return gain > LEAST_GAIN ? gain : 0;
}

/* A slot whose merit has halved since the sort is no longer among the best. */
static bool move_slots(Solver *solver, int table, int from, int to, const double *excess,
                       double (*merit_of)(const Solver *solver, int slot, int to))
{
    int count = 0;

    for (int slot = 0; slot < GROUP_SLOTS; slot++) {
        double merit =
            solver->map[slot] == from && weights_of(solver, slot)[table] > 0 ? merit_of(solver, slot, to) : 0;

        if (merit > 0)
            solver->candidates[count++] = (Candidate){slot, merit / cost_of(solver, slot), merit};
    }
    qsort(solver->candidates, count, sizeof(Candidate), compare_candidates);
    for (const Candidate *next = solver->candidates;
         next < solver->candidates + count && fabs(*excess) > GOAL / 2; next++)
        if (merit_of(solver, next->index, to) > next->merit / 2)
            put(solver, next->index, to);
    return count > 0;
}

static bool move_fitting(Solver *solver, int table, int from, int to, const double *excess)
{
    return move_slots(solver, table, from, to, excess, fit_of);
}

static bool move_any(Solver *solver, int table, int from, int to, const double *excess)
{
    return move_slots(solver, table, from, to, excess, plain_gain_of);
}

static int list_swappable(const Solver *solver, int table, int place, int *slots)
{
    int count = 0;

    for (int slot = 0; slot < GROUP_SLOTS && count < SWAP_CANDIDATES; slot++)
        if (solver->map[slot] == place && weights_of(solver, slot)[table] > GOAL)
            slots[count++] = slot;
    return count;
}

/* For a table with so few keys that any one is too much. */
static bool swap_slots(Solver *solver, int table, int from, int to, const double *unused)
{
    int leaving[SWAP_CANDIDATES], coming[SWAP_CANDIDATES], best[2] = {0};
    int leaving_count = list_swappable(solver, table, from, leaving);
    int coming_count = list_swappable(solver, table, to, coming);
    double best_score = 0;

    for (int i = 0; i < leaving_count; i++) {
        for (int j = 0; j < coming_count; j++) {
            double gain = gain_of(solver, leaving[i], to, coming[j]);
            double score = gain / (cost_of(solver, leaving[i]) + cost_of(solver, coming[j]));

            if (gain > LEAST_PROGRESS && score > best_score) {
                best_score = score;
                best[0] = leaving[i];
                best[1] = coming[j];
            }
        }
    }
    if (best_score > 0) {
        put(solver, best[0], to);
        put(solver, best[1], from);
    }
    return best_score > 0;
}

typedef bool (*Trade)(Solver *solver, int table, int from, int to, const double *excess);

/* Tries the nodes that are furthest off in the other direction, until a trade with one succeeds. */
static bool trade_with_partner(Solver *solver, int table, int place, Trade trade)
{
    const double *excess = &excess_of(solver, place)[table];
    double sign = *excess > 0 ? 1 : -1;
    Candidate partners[MAX_NODES];

    CHECK_FOR_INTERRUPTS();
    for (int other = 0; other < solver->problem->node_count; other++)
        partners[other] = (Candidate){other, sign * (*excess - excess_of(solver, other)[table])};
    qsort(partners, solver->problem->node_count, sizeof(Candidate), compare_candidates);
    for (int i = 0; i < Min(PARTNERS, solver->problem->node_count) && partners[i].score > GOAL; i++)
        if (sign > 0 ? trade(solver, table, place, partners[i].index, excess)
                     : trade(solver, table, partners[i].index, place, excess))
            return true;
    return false;
}

/* The node that is furthest off goes first, so that others do not trade what it will take anyway. */
static void even_out_table(Solver *solver, int table)
{
    int node_count = solver->problem->node_count;
    bool is_stuck[MAX_NODES] = {false};

    for (int step = 0; step < STEPS_A_NODE * node_count; step++) {
        int worst = NO_PLACE;
        double distance = GOAL;

        for (int place = 0; place < node_count; place++) {
            if (!is_stuck[place] && fabs(excess_of(solver, place)[table]) > distance) {
                worst = place;
                distance = fabs(excess_of(solver, place)[table]);
            }
        }
        if (worst == NO_PLACE)
            return;
        is_stuck[worst] =
            !trade_with_partner(solver, table, worst, move_fitting) &&
            (distance < EVEN_SKEW / 2 || (!trade_with_partner(solver, table, worst, move_any) &&
                                          !trade_with_partner(solver, table, worst, swap_slots)));
    }
}

/* Slots without weight are for rows to come, so they go where slots are fewest. */
static void deal_weightless(Solver *solver)
{
    int node_count = solver->problem->node_count, counts[MAX_NODES] = {0};

    for (int slot = 0; slot < GROUP_SLOTS; slot++)
        if (solver->map[slot] != NO_PLACE)
            counts[solver->map[slot]]++;
    for (int slot = 0; slot < GROUP_SLOTS; slot++) {
        int place = solver->map[slot], fewest = 0;

        if (greatest_weight(solver, slot) > 0 ||
            (place != NO_PLACE && counts[place] <= GROUP_SLOTS / node_count))
            continue;
        for (int other = 1; other < node_count; other++)
            fewest = counts[other] < counts[fewest] ? other : fewest;
        if (place != NO_PLACE && counts[fewest] >= GROUP_SLOTS / node_count)
            continue;
        if (place != NO_PLACE)
            counts[place]--;
        counts[fewest]++;
        solver->map[slot] = (Place)fewest;
    }
}

void slot_map_solve(const SlotProblem *problem, const List *tables, Place *map)
{
    int count = list_length(tables);
    Solver solver = {
        problem,
        count,
        MemoryContextAllocHuge(CurrentMemoryContext, (size_t)GROUP_SLOTS * count * sizeof(float)),
        palloc((size_t)problem->node_count * count * sizeof(double)),
        map,
        palloc(GROUP_SLOTS * sizeof(Candidate))};

    for (int table = 0; table < count; table++)
        for (int slot = 0; slot < GROUP_SLOTS; slot++)
            weights_of(&solver, slot)[table] = ((const float *)list_nth(tables, table))[slot];
    for (int i = 0; i < problem->node_count * count; i++)
        solver.excess[i] = -1;
    for (int slot = 0; slot < GROUP_SLOTS; slot++)
        map[slot] = NO_PLACE;
    place_first(&solver);
    for (int round = 0; round < MOST_ROUNDS; round++) {
        double before = total_strain(&solver);

        for (int table = 0; table < count; table++)
            even_out_table(&solver, table);
        if (total_strain(&solver) > before - LEAST_PROGRESS)
            break;
    }
    deal_weightless(&solver);
    pfree(solver.candidates);
    pfree(solver.excess);
    pfree(solver.weights);
}

double slot_map_skew(const Place *map, int node_count, const float *weights)
{
    double loads[MAX_NODES] = {0}, skew = 0;

    for (int slot = 0; slot < GROUP_SLOTS; slot++)
        loads[map[slot]] += weights[slot];
    for (int place = 0; place < node_count; place++)
        skew = Max(skew, fabs(loads[place] - 1));
    return skew;
}
