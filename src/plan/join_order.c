/*
 * join_order.c
 *    Orders each region of joins by cost, and picks every join's keys and build side.
 *
 * A small region is searched whole, by dynamic programming over its connected subsets.  A larger one is
 * joined greedily, the cheapest pair first.  The right side of a left, semi or anti join is an input too, but
 * one that can only be attached, whole, to inputs that include all those which its conditions use.
 *
 * On a grid the whole search also pays for each row that a join would move between servers.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "port/pg_bitutils.h"
#include "utils/lsyscache.h"

#include "plan/estimate.h"
#include "plan/optimize.h"
#include "plan/remote.h"

#define MAX_INPUTS 64
#define MAX_SEARCHED_INPUTS 10

/* For each row, against 1 for a row that a join gives. */
#define BUILD_COST 4.0
#define PROBE_COST 0.3
#define MOVE_COST 8.0
#define COPY_COST 2.5 /* for each node that is sent the row */

typedef uint64 InputSet;

typedef struct Predicate {
    Expr *condition;
    InputSet inputs;
    double selectivity;
} Predicate;

typedef struct Member {
    Expr *expression;
    InputSet input;
    double distinct; /* before its input was filtered */
    double input_rows;
} Member;

/* Columns that must all be equal, so that any two of them can be joined. */
typedef struct Equivalence {
    OpExpr *model;
    List *members;
    InputSet inputs;
} Equivalence;

typedef struct Attachment {
    JoinType type;
    List *conditions;
    InputSet needs;
    double factor;
} Attachment;

typedef struct Candidate {
    InputSet inputs;
    InputSet neighbours;
    double rows;
    double cost;
    const struct Candidate *left, *right;
    InputSet unmoved; /* the inputs spread over nodes whose rows are still where they were */
} Candidate;

typedef struct Region {
    Estimator *estimator;
    int count;
    Rel *inputs[MAX_INPUTS];
    Bitmapset *columns[MAX_INPUTS];
    Attachment attachments[MAX_INPUTS];
    InputSet attached;
    List *conditions;
    List *predicates;
    List *equivalences;

    int nodes; /* the most that any input is spread over; with 0, the rest is unused */
    InputSet spread, replicated;
    InputSet together[MAX_INPUTS]; /* the inputs that each can join where it lies */
} Region;

static Rel *order_below(Estimator *estimator, Rel *rel);

static bool uses_only(Node *expression, const Bitmapset *columns)
{
    const Bitmapset *used = columns_used(expression);

    return used != NULL && bms_is_subset(used, columns);
}

/* The equality with its left argument from the left side, or NULL. */
static OpExpr *as_key(OpExpr *equality, const Bitmapset *left, const Bitmapset *right)
{
    if (uses_only(linitial(equality->args), left) && uses_only(lsecond(equality->args), right))
        return equality;
    if (!uses_only(linitial(equality->args), right) || !uses_only(lsecond(equality->args), left) ||
        !OidIsValid(get_commutator(equality->opno)))
        return NULL;
    equality = copyObject(equality);
    CommuteOpExpr(equality);
    return equality;
}

static void choose_keys(Estimator *estimator, Rel *join)
{
    const Bitmapset *left = rel_output_columns(join->left), *right = rel_output_columns(join->right);
    List *others = NIL;
    ListCell *cell;

    join->builds_left = join->left->rows * (join->join_type == JOIN_INNER ? 1 : 2) < join->right->rows;
    foreach (cell, join->conditions) {
        OpExpr *key = is_hashable_equality(lfirst(cell)) ? as_key(lfirst(cell), left, right) : NULL;

        if (!key) {
            others = lappend(others, lfirst(cell));
            continue;
        }

        double distinct = estimate_distinct(estimator, list_nth(key->args, join->builds_left));
        join->keys = lappend(join->keys, key);
        join->probe_distinct = lappend_int(join->probe_distinct, (int)Min(distinct, INT_MAX));
    }
    join->conditions = others;
}

static bool begins_region(const Rel *rel)
{
    if (rel->kind == REL_FILTER && !rel->is_barrier)
        return begins_region(rel->left);
    return rel->kind == REL_JOIN && rel->join_type != JOIN_FULL;
}

static void add_input(Region *region, Rel *rel)
{
    region->inputs[region->count] = order_below(region->estimator, rel);
    region->columns[region->count] = rel_output_columns(region->inputs[region->count]);
    region->count++;
}

static InputSet inputs_of(const Region *region, void *expression)
{
    const Bitmapset *used = columns_used(expression);
    InputSet inputs = 0;

    for (int i = 0; i < region->count; i++)
        if (bms_overlap(used, region->columns[i]))
            inputs |= (InputSet)1 << i;
    return inputs;
}

static void attach_right_side(Region *region, const Rel *join, InputSet left_side)
{
    InputSet needs = inputs_of(region, join->conditions);
    int index = region->count;

    add_input(region, join->right);
    region->attached |= (InputSet)1 << index;
    region->attachments[index] = (Attachment){
        join->join_type, join->conditions, needs ? needs : left_side,
        estimate_join_factor(region->estimator, join->join_type, join->conditions, region->inputs[index])};
}

/* `room` is how many inputs this subtree may add. */
static void gather_region(Region *region, Rel *rel, int room)
{
    int before = region->count;

    check_stack_depth();
    if (!begins_region(rel) || room < 2) {
        add_input(region, rel);
        return;
    }
    gather_region(region, rel->left, rel->kind == REL_FILTER ? room : room - 1);
    if (rel->kind == REL_JOIN && rel->join_type != JOIN_INNER) {
        attach_right_side(region, rel, ((InputSet)1 << region->count) - ((InputSet)1 << before));
        return;
    }
    if (rel->kind == REL_JOIN)
        gather_region(region, rel->right, room - (region->count - before));
    region->conditions = list_concat(region->conditions, rel->conditions);
}

static Equivalence *equivalence_of(Region *region, OpExpr *equality, Expr *expression)
{
    ListCell *cell, *member;

    foreach (cell, region->equivalences) {
        Equivalence *known = lfirst(cell);

        if (known->model->opno != equality->opno || known->model->inputcollid != equality->inputcollid)
            continue;
        foreach (member, known->members)
            if (equal(((Member *)lfirst(member))->expression, expression))
                return known;
    }

    Equivalence *fresh = palloc(sizeof(Equivalence));
    Member *only = palloc(sizeof(Member));

    *only =
        (Member){expression, inputs_of(region, expression), estimate_distinct(region->estimator, expression)};
    only->input_rows = region->inputs[pg_rightmost_one_pos64(only->input)]->rows;
    *fresh = (Equivalence){equality, list_make1(only), only->input};
    region->equivalences = lappend(region->equivalences, fresh);
    return fresh;
}

/* Each input has at most one member of an equivalence; a further equality is an ordinary predicate. */
static bool absorb_equality(Region *region, Expr *condition)
{
    OpExpr *equality = (OpExpr *)condition;

    if (!is_hashable_equality(condition) || (inputs_of(region, condition) & region->attached) ||
        get_commutator(equality->opno) != equality->opno ||
        !IsA(strip_relabels(linitial(equality->args)), Var) ||
        !IsA(strip_relabels(lsecond(equality->args)), Var))
        return false;

    Equivalence *left = equivalence_of(region, equality, linitial(equality->args));
    Equivalence *right = equivalence_of(region, equality, lsecond(equality->args));

    if (left == right)
        return list_length(left->members) > 1 && !equal(linitial(equality->args), lsecond(equality->args));
    if (left->inputs & right->inputs)
        return false;
    left->members = list_concat(left->members, right->members);
    left->inputs |= right->inputs;
    region->equivalences = list_delete_ptr(region->equivalences, right);
    return true;
}

static void classify_conditions(Region *region)
{
    ListCell *cell;

    foreach (cell, region->conditions) {
        if (absorb_equality(region, lfirst(cell)))
            continue;

        InputSet inputs = inputs_of(region, lfirst(cell));
        Predicate *predicate = palloc(sizeof(Predicate));

        /* No join brings a lone input together.  Pushdown has left this one here to wait for them all. */
        if ((inputs & (inputs - 1)) == 0 && !(inputs & region->attached))
            inputs = 0;
        *predicate = (Predicate){lfirst(cell), inputs,
                                 estimate_selectivity(region->estimator, list_make1(lfirst(cell)))};
        region->predicates = lappend(region->predicates, predicate);
    }
}

/* The member among these inputs with the fewest values, which all the others there have been cut down to. */
static const Member *member_among(const Equivalence *equivalence, InputSet inputs)
{
    const Member *best = NULL;
    ListCell *cell;

    foreach (cell, equivalence->members) {
        const Member *member = lfirst(cell);

        if ((member->input & inputs) && (!best || member->distinct < best->distinct))
            best = member;
    }
    return best;
}

static bool is_lone_attachment(const Region *region, InputSet inputs)
{
    return (inputs & (inputs - 1)) == 0 && (inputs & region->attached);
}

static const Attachment *attachment_of(const Region *region, const Candidate *candidate)
{
    return is_lone_attachment(region, candidate->inputs)
               ? &region->attachments[pg_rightmost_one_pos64(candidate->inputs)]
               : NULL;
}

static bool can_join(const Region *region, const Candidate *a, const Candidate *b)
{
    const Attachment *of_a = attachment_of(region, a), *of_b = attachment_of(region, b);

    if (of_a && of_b)
        return false;
    return of_a ? (of_a->needs & ~b->inputs) == 0 : !of_b || (of_b->needs & ~a->inputs) == 0;
}

/* Whether this is the first join at which the predicate can be tested.  One with no column waits for the
 * last. */
static bool first_applies(const Region *region, const Predicate *predicate, InputSet left, InputSet right)
{
    InputSet inputs = predicate->inputs ? predicate->inputs : UINT64_MAX >> (64 - region->count);

    if (inputs & ~(left | right))
        return false;
    return ((inputs & right) || is_lone_attachment(region, left)) &&
           ((inputs & left) || is_lone_attachment(region, right));
}

/* A calendar may span far more days than the facts do, but the days that a query picks are among theirs. */
static double common_values(const Member *a, const Member *b)
{
    const Member *wider = a->distinct > b->distinct ? a : b;

    return Max(Min(a->distinct, b->distinct), Min(wider->distinct, wider->input_rows));
}

static double joined_rows(const Region *region, const Candidate *left, const Candidate *right)
{
    double combinations = 1, most_distinct = 1, left_source = 1, right_source = 1;
    const Attachment *attachment =
        attachment_of(region, right) ? attachment_of(region, right) : attachment_of(region, left);
    double rows = attachment ? (attachment_of(region, right) ? left : right)->rows * attachment->factor
                             : left->rows * right->rows;
    ListCell *cell;

    foreach (cell, region->equivalences) {
        const Member *a = member_among(lfirst(cell), left->inputs),
                     *b = member_among(lfirst(cell), right->inputs);

        if (a && b) {
            combinations *= common_values(a, b);
            most_distinct = Max(most_distinct, common_values(a, b));
            left_source *= a->distinct;
            right_source *= b->distinct;
            left_source =
                Min(left_source, Max(left->rows, estimate_source_rows(region->estimator, a->expression)));
            right_source =
                Min(right_source, Max(right->rows, estimate_source_rows(region->estimator, b->expression)));
        }
    }
    /* A key of several columns has no more values than the smaller table has rows. */
    rows /= Max(most_distinct, Min(combinations, Min(left_source, right_source)));
    foreach (cell, region->predicates)
        if (first_applies(region, lfirst(cell), left->inputs, right->inputs))
            rows *= ((Predicate *)lfirst(cell))->selectivity;
    return clamp_row_est(rows);
}

static Candidate joined(const Candidate *left, const Candidate *right, double rows)
{
    double cost = left->cost + right->cost + rows + BUILD_COST * Min(left->rows, right->rows) +
                  PROBE_COST * Max(left->rows, right->rows);

    return (Candidate){
        left->inputs | right->inputs, left->neighbours | right->neighbours, rows, cost, left, right};
}

static Candidate single_input(const Region *region, int index)
{
    Candidate candidate = {.inputs = (InputSet)1 << index, .rows = region->inputs[index]->rows};
    ListCell *cell;

    candidate.unmoved = candidate.inputs & region->spread;
    foreach (cell, region->equivalences)
        if (((Equivalence *)lfirst(cell))->inputs & candidate.inputs)
            candidate.neighbours |= ((Equivalence *)lfirst(cell))->inputs;
    foreach (cell, region->predicates) {
        const Predicate *predicate = lfirst(cell);

        if ((predicate->inputs & candidate.inputs) && is_hashable_equality(predicate->condition))
            candidate.neighbours |= predicate->inputs;
    }
    for (int i = 0; i < region->count; i++)
        if (i == index ? region->attached >> i & 1 : (region->attachments[i].needs & candidate.inputs) != 0)
            candidate.neighbours |= region->attachments[i].needs | (InputSet)1 << i;
    return candidate;
}

static OpExpr *equality_between(const Equivalence *equivalence, InputSet left, InputSet right)
{
    const Member *a = member_among(equivalence, left), *b = member_among(equivalence, right);
    OpExpr *equality = a && b ? copyObject(equivalence->model) : NULL;

    if (equality)
        equality->args = list_make2(a->expression, b->expression);
    return equality;
}

static List *keys_between(const Region *region, int left, int right)
{
    List *conditions =
        list_concat_copy(region->attachments[left].conditions, region->attachments[right].conditions);
    List *keys = NIL;
    ListCell *cell;

    foreach (cell, region->predicates)
        conditions = lappend(conditions, ((Predicate *)lfirst(cell))->condition);
    foreach (cell, region->equivalences)
        conditions =
            lappend(conditions, equality_between(lfirst(cell), (InputSet)1 << left, (InputSet)1 << right));
    foreach (cell, conditions) {
        OpExpr *key = lfirst(cell) && is_hashable_equality(lfirst(cell))
                          ? as_key(lfirst(cell), region->columns[left], region->columns[right])
                          : NULL;

        if (key)
            keys = lappend(keys, key);
    }
    return keys;
}

static void locate_inputs(Region *region)
{
    Whereabouts places[MAX_SEARCHED_INPUTS];

    for (int i = 0; i < region->count; i++) {
        places[i] = tree_reads_remote(region->inputs[i]) ? remote_planning->whereabouts_of(region->inputs[i])
                                                         : (Whereabouts){0};
        region->replicated |= (InputSet)places[i].is_replicated << i;
        if (places[i].nodes == 0 || places[i].is_replicated)
            continue;
        for (int other = 0; other < i; other++) {
            if (region->spread >> other & 1 &&
                remote_planning->lie_together(places[other], places[i], keys_between(region, other, i))) {
                region->together[i] |= (InputSet)1 << other;
                region->together[other] |= (InputSet)1 << i;
            }
        }
        region->spread |= (InputSet)1 << i;
        region->nodes = Max(region->nodes, places[i].nodes);
    }
}

/* Unless the inputs meet where they are, the smaller is broadcast, or both are repartitioned. */
static void add_moves(const Region *region, Candidate *join)
{
    const Candidate *large = join->left->rows < join->right->rows ? join->right : join->left;
    const Candidate *small = large == join->left ? join->right : join->left;
    bool meet = !(join->inputs & region->spread) || !(large->inputs & ~region->replicated) ||
                !(small->inputs & ~region->replicated);

    for (InputSet rest = large->unmoved; rest && !meet; rest &= rest - 1)
        meet = region->together[pg_rightmost_one_pos64(rest)] & small->unmoved;
    if (meet) {
        join->unmoved = large->unmoved | small->unmoved;
        return;
    }

    double broadcast = small->rows * (MOVE_COST + COPY_COST * region->nodes);
    double repartition = (small->rows + large->rows) * (MOVE_COST + COPY_COST);

    join->cost += Min(broadcast, repartition);
    join->unmoved = broadcast <= repartition ? large->unmoved : 0;
}

/* NULL if the inputs cannot all be joined by equalities. */
static const Candidate *search_all_orders(Region *region)
{
    InputSet all = ((InputSet)1 << region->count) - 1;
    Candidate *best = palloc0(sizeof(Candidate) * (all + 1));

    if (region->count > 2)
        locate_inputs(region);
    for (int i = 0; i < region->count; i++)
        best[(InputSet)1 << i] = single_input(region, i);
    for (InputSet set = 3; set <= all; set++) {
        for (InputSet part = (set - 1) & set; part > (set ^ part); part = (part - 1) & set) {
            const Candidate *left = &best[part], *right = &best[set ^ part];

            if (!left->inputs || !(left->neighbours & right->inputs) || !can_join(region, left, right))
                continue;

            Candidate candidate =
                joined(left, right, best[set].inputs ? best[set].rows : joined_rows(region, left, right));
            if (region->nodes > 0)
                add_moves(region, &candidate);
            if (!best[set].inputs || candidate.cost < best[set].cost)
                best[set] = candidate;
        }
    }
    return best[all].inputs ? &best[all] : NULL;
}

static const Candidate *join_greedily(const Region *region)
{
    Candidate *made = palloc(sizeof(Candidate) * 2 * region->count);
    const Candidate *open[MAX_INPUTS] = {0};
    int made_count = 0;

    for (; made_count < region->count; made_count++) {
        made[made_count] = single_input(region, made_count);
        open[made_count] = &made[made_count];
    }
    for (int count = region->count; count > 1; count--) {
        int best_left = 0, best_right = 1;
        double best_score = -1;
        bool best_is_linked = false;

        CHECK_FOR_INTERRUPTS();
        for (int i = 0; i < count; i++) {
            for (int j = i + 1; j < count; j++) {
                bool linked = (open[i]->neighbours & open[j]->inputs) != 0;

                if ((best_is_linked && !linked) || !can_join(region, open[i], open[j]))
                    continue;

                double score = joined_rows(region, open[i], open[j]);
                if (best_score < 0 || linked > best_is_linked || score < best_score) {
                    best_left = i;
                    best_right = j;
                    best_score = score;
                    best_is_linked = linked;
                }
            }
        }
        made[made_count] = joined(open[best_left], open[best_right], best_score);
        open[best_left] = &made[made_count++];
        open[best_right] = open[count - 1];
    }
    return open[0];
}

static Rel *build_joins(const Region *region, const Candidate *candidate)
{
    ListCell *cell;

    if (!candidate->left)
        return region->inputs[pg_rightmost_one_pos64(candidate->inputs)];

    bool swapped = !attachment_of(region, candidate->right) &&
                   (attachment_of(region, candidate->left) || candidate->left->rows < candidate->right->rows);
    const Candidate *probe = swapped ? candidate->right : candidate->left,
                    *build = swapped ? candidate->left : candidate->right;
    Rel *join = rel_make(REL_JOIN, build_joins(region, probe), build_joins(region, build));

    foreach (cell, region->equivalences) {
        OpExpr *equality = equality_between(lfirst(cell), probe->inputs, build->inputs);

        if (equality)
            join->conditions = lappend(join->conditions, equality);
    }
    foreach (cell, region->predicates)
        if (first_applies(region, lfirst(cell), probe->inputs, build->inputs))
            join->conditions = lappend(join->conditions, ((Predicate *)lfirst(cell))->condition);
    const Attachment *attachment = attachment_of(region, build);
    Rel *top = attachment ? rel_filter(join, join->conditions) : join;

    if (attachment) {
        join->join_type = attachment->type;
        join->conditions = attachment->conditions;
    }
    top->rows = join->rows = candidate->rows;
    choose_keys(region->estimator, join);
    return top;
}

static Rel *order_region(Estimator *estimator, Rel *top)
{
    Region *region = palloc0(sizeof(Region));

    region->estimator = estimator;
    gather_region(region, top, MAX_INPUTS);
    classify_conditions(region);

    const Candidate *best = region->count <= MAX_SEARCHED_INPUTS ? search_all_orders(region) : NULL;
    return build_joins(region, best ? best : join_greedily(region));
}

static Rel *order_below(Estimator *estimator, Rel *rel)
{
    check_stack_depth();
    if (!rel || begins_region(rel))
        return rel ? order_region(estimator, rel) : NULL;
    rel->right = order_below(estimator, rel->right);
    if (rel->kind == REL_LET && rel->right)
        estimator->columns[rel->shared].table_rows = rel->right->rows;
    rel->left = order_below(estimator, rel->left);
    if (rel->kind == REL_JOIN)
        choose_keys(estimator, rel);
    estimate_rows(estimator, rel);
    return rel;
}

Rel *order_joins(Algebra *algebra, Rel *rel)
{
    return order_below(estimator_create(algebra), rel);
}
