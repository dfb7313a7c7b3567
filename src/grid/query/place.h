/*
 * place.h
 *    Decides where each operator runs.  Working upward, it keeps two plans for each: the cheapest that leaves
 *    the rows on the controller, and the cheapest that leaves them on nodes.
 *
 * Plans share their inputs, so an operator is copied before it is changed.  Costs are rough nanoseconds.
 */
#pragma once

#include "grid/query/spread.h"
#include "plan/remote.h"

#define ROW_COST 6.0

typedef struct Way {
    Rel *rel; /* NULL if there is none */
    double cost;
} Way;

typedef struct Ways {
    Way here;
    Way there;
    Spread spread;           /* of `there` */
    const Bitmapset *needed; /* the columns that the operators above use */
    bool must_stay;          /* its rows name those that the statement changes */
} Ways;

Rel *place_operators(Algebra *algebra, Rel *rel, List *outputs);

/* Leaves nothing but a gather, beneath any REL_LETs, and tries to move no row of the table.  NULL if it
 * cannot. */
Rel *place_all_on_nodes(Algebra *algebra, Rel *rel, List *outputs, Oid changed);

/* See plan/remote.h. */
double moving_time(Algebra *algebra, Rel *rel);

/* place_order.c: likewise */
Whereabouts whereabouts_of(const Rel *input);
bool lie_together(Whereabouts left, Whereabouts right, List *equalities);

/* A copy of the operator over these inputs, whose own work is shared by `servers`. */
Way way_over(const Rel *rel, Way left, Way right, int servers);

/* How many nodes share the work. */
int spread_servers(Spread spread);

/* The REL_GET beneath a stack of filters. */
const Rel *get_of(const Rel *scan);

/* Brings the columns that are needed to the controller. */
Way gather(Way there, Spread spread, const Bitmapset *needed);

/* Sends the rows to the site's nodes: by the hash of some expressions, or with NIL to all. */
Way send_to(const Ways *ways, Oid site, List *hashed);

/* Keeps the plan for nodes, and takes it for the controller too if gathering is cheaper. */
void offer_on_nodes(Ways *ways, Way there, Spread spread);

/*
 * For an operator that shrinks its input, or sorts it: takes the plan if it is cheaper, or if the alternative
 * gathers that input whole.  A wrong estimate then costs little.
 */
void offer_shrunk(Ways *ways, const Ways *input, Way here);

/* place_join.c and place_group.c.  Each is given the plan that runs the operator on the controller. */
void place_join(Ways *ways, const Rel *join, const Ways *left, const Ways *right);
void place_group(Algebra *algebra, Ways *ways, const Rel *group, const Ways *input);

/* Whether nodes can compare the first `count` of the operator's keys. */
bool can_ship_keys(const Rel *rel, int count, bool sorts);

/* place_members.c: the scan, or a union of scans, each of whose tables are placed alike */
Rel *split_by_placement(Algebra *algebra, Rel *scan);

/* A copy of the scan that reads these of its members, if it has any, into these columns. */
Rel *scan_into(const Rel *scan, List *members, List *columns);

/* place_reduce.c: keeps nodes from making groups that a join above would drop.  Changes the tree. */
void reduce_groups(Algebra *algebra, Rel *rel);
