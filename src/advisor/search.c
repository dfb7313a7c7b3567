/*
 * search.c
 *    Takes candidates greedily by their worth for their space, and then gives back those that later ones have
 *    made needless.
 *
 * Worth is a shape's logged time by the logarithm of its speedup.  For a small gain that is the time saved,
 * and unlike the time saved it still tells a hundredfold gain from a tenfold one.
 */
#include "postgres.h"

#include <math.h>

#include "commands/defrem.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "advisor/outline.h"

/* Every query on a table tries each of its indexes, and every write makes work for them. */
#define MOST_INDEXES 24

/* An index must cut some query's cost by far, since the cost is rough, and its whole time noticeably. */
#define LEAST_CUT 2.5
#define LEAST_SPEEDUP 1.25

/* The cost flatters an index that has about as many rows as its joins.  It must test each, where the joins
 * tested each row of a small table. */
#define LEAST_CUT_UNSHRUNK 6.0
#define LEAST_WORTH 0.002 /* of the log's time */

/* Any index counts as this share of the room, so that one broad index beats many small ones. */
#define LEAST_SIZE 0.01

/* The share of the calls that are taken to fall between the months of an index that is a guess. */
#define GUESS_MISSES 0.25

typedef struct Use {
    Piece *piece;
    double cost;
} Use;

static List *leading_pieces(const Advisor *advisor)
{
    List *pieces = NIL;

    for (int i = 0; i < Min(list_length(advisor->shapes), LEADING_SHAPES); i++)
        pieces = list_concat(pieces, ((Shape *)list_nth(advisor->shapes, i))->pieces);
    return pieces;
}

static void find_uses(Advisor *advisor, Candidate *candidate, const List *pieces)
{
    ListCell *cell;

    foreach (cell, pieces) {
        Use use = {lfirst(cell), cost_through(advisor, lfirst(cell), candidate->index)};

        if (use.cost < 0 || use.cost >= use.piece->cost)
            continue;
        if (candidate->outline->is_guess)
            use.cost += (use.piece->tables_cost - use.cost) * GUESS_MISSES;
        candidate->uses = lappend(candidate->uses, memcpy(palloc(sizeof(Use)), &use, sizeof(Use)));
    }
}

static void try_design(const List *pieces, const List *chosen)
{
    ListCell *cell, *other;

    foreach (cell, pieces)
        ((Piece *)lfirst(cell))->trial_cost = ((Piece *)lfirst(cell))->cost;
    foreach (cell, chosen) {
        foreach (other, ((Candidate *)lfirst(cell))->uses) {
            const Use *use = lfirst(other);

            use->piece->trial_cost = Min(use->piece->trial_cost, use->cost);
        }
    }
}

static double trial_saving(const Shape *shape)
{
    double saving = 0;
    ListCell *cell;

    foreach (cell, shape->pieces)
        saving += ((Piece *)lfirst(cell))->tables_cost - ((Piece *)lfirst(cell))->trial_cost;
    return saving;
}

/* Of adding it to the design on trial; 0 if that is too little.  The uses of one shape are together. */
static double worth_of(const Advisor *advisor, const Candidate *candidate)
{
    double worth = 0, saving = 0;
    double cut = candidate->shrinks ? LEAST_CUT : LEAST_CUT_UNSHRUNK;
    bool is_clear = false;
    ListCell *cell;

    foreach (cell, candidate->uses) {
        const Use *use = lfirst(cell);
        const Shape *shape = use->piece->shape;
        const ListCell *next = lnext(candidate->uses, cell);

        saving += Max(use->piece->trial_cost - use->cost, 0);
        if (next && ((Use *)lfirst(next))->piece->shape == shape)
            continue;

        double before = shape_cost_saving(shape, trial_saving(shape));
        double speedup = before / shape_cost_saving(shape, trial_saving(shape) + saving);

        /* To speed up what is already quick is worth less. */
        worth += shape->milliseconds * sqrt(before / shape->logged_cost) * log(speedup);
        is_clear |= speedup >= LEAST_SPEEDUP && saving >= STATEMENT_COST &&
                    saving >= (shape->tables_cost - trial_saving(shape)) * (1 - 1 / cut);
        saving = 0;
    }
    return is_clear && worth >= advisor->milliseconds * LEAST_WORTH ? worth : 0;
}

static Candidate *best_addition(const Advisor *advisor, const List *candidates, const List *chosen)
{
    double room = advisor->room, best_value = 0;
    Candidate *best = NULL;
    ListCell *cell;

    foreach (cell, chosen)
        room -= ((Candidate *)lfirst(cell))->index->bytes;
    foreach (cell, candidates) {
        Candidate *candidate = lfirst(cell);
        double bytes = candidate->index->bytes;
        double value =
            bytes <= room ? worth_of(advisor, candidate) / (bytes + advisor->room * LEAST_SIZE) : 0;

        if (value > best_value) {
            best = candidate;
            best_value = value;
        }
    }
    return best;
}

static List *without_needless(const Advisor *advisor, const List *pieces, List *chosen)
{
    ListCell *cell;

    foreach (cell, list_copy(chosen)) {
        List *others = list_delete_ptr(list_copy(chosen), lfirst(cell));

        try_design(pieces, others);
        if (worth_of(advisor, lfirst(cell)) == 0)
            chosen = others;
    }
    return chosen;
}

static bool is_proposed(const Advisor *advisor, const char *name)
{
    ListCell *cell;

    foreach (cell, advisor->proposals)
        if (((Proposal *)lfirst(cell))->subject && strcmp(((Proposal *)lfirst(cell))->subject, name) == 0)
            return true;
    return false;
}

static char *unused_name(const Advisor *advisor, const Outline *outline)
{
    Oid schema = get_rel_namespace(outline->table);

    for (int number = 1;; number++) {
        char *name = makeObjectName(get_rel_name(outline->table), outline->has_groups ? "sums" : "rows",
                                    psprintf("%d", number));
        char *sql = quote_qualified_identifier(get_namespace_name(schema), name);

        if (!OidIsValid(get_relname_relid(name, schema)) && !is_proposed(advisor, sql))
            return sql;
    }
}

static void propose_candidate(Advisor *advisor, const Candidate *candidate)
{
    char *name = unused_name(advisor, candidate->outline);

    propose_index(advisor, candidate->index, name,
                  psprintf("CREATE MATERIALIZED VIEW %s USING aisle WITH (join_index%s%s) AS\n%s", name,
                           candidate->key_names ? ", organize_on = " : "",
                           candidate->key_names ? columns_option(candidate->key_names) : "",
                           outline_query(candidate->outline)));
}

void propose_join_indexes(Advisor *advisor, const List *all, bool with_groups)
{
    List *pieces = leading_pieces(advisor), *candidates = NIL, *chosen = NIL;
    ListCell *cell;

    foreach (cell, list_length(advisor->indexes) < MOST_INDEXES ? all : NIL) {
        Candidate *candidate = lfirst(cell);

        if (candidate->outline->has_groups == with_groups && candidate->index->bytes <= advisor->room) {
            find_uses(advisor, candidate, pieces);
            candidates = lappend(candidates, candidate);
        }
    }
    while (list_length(chosen) + list_length(advisor->indexes) < MOST_INDEXES) {
        try_design(pieces, chosen);

        Candidate *best = best_addition(advisor, candidates, chosen);

        if (!best)
            break;
        candidates = list_delete_ptr(candidates, best);
        chosen = without_needless(advisor, pieces, lappend(chosen, best));
    }
    foreach (cell, chosen)
        propose_candidate(advisor, lfirst(cell));
}
