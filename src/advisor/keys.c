/*
 * keys.c
 *    Chooses each table's organizing keys.  New keys cost the order that the table has, so they must gain
 *    clearly, and slow no logged query by much.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_class.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "advisor/scheme.h"
#include "pg/catalog.h"
#include "plan/remote.h"
#include "store/options.h"

#define MOST_COLUMNS_TRIED 8
#define MOST_KEYS_PROPOSED 3
#define WORST_SLOWDOWN 1.2

/* Of the time of the table's queries. */
#define LEAST_GAIN 0.1

/* A scan that reads no more than this is served by the table's order. */
#define SERVED_SHARE 0.5

typedef struct KeyColumn {
    AttrNumber attribute;
    double weight;
} KeyColumn;

typedef struct Survey {
    List *shapes;  /* the leading ones that read the table itself */
    List *columns; /* KeyColumns, the most promising first */
    double milliseconds;
    double calls;
    double filtering_calls;
    double served_calls;
    bool serves_indexed; /* its order would serve a query that a join index answers */
} Survey;

static void note_column(Survey *survey, const Table *table, const Role *role, double weight)
{
    const List *own = same_columns(role->table->id, list_make1_int(role->attribute), table->id);
    KeyColumn *column = NULL;
    ListCell *cell;

    if (own == NIL ||
        !OidIsValid(lookup_type_cache(getBaseType(role->column->vartype), TYPECACHE_LT_OPR)->lt_opr))
        return;
    foreach (cell, survey->columns)
        if (((KeyColumn *)lfirst(cell))->attribute == linitial_int(own))
            column = lfirst(cell);
    if (!column) {
        column = palloc(sizeof(KeyColumn));
        *column = (KeyColumn){(AttrNumber)linitial_int(own)};
        survey->columns = lappend(survey->columns, column);
    }
    column->weight += weight;
}

/* Nodes' zones cannot be seen from here, so for a placed table it goes by the blocks that were read. */
static bool is_served(const Piece *piece, int leaf, const Table *table)
{
    const Work *work = &piece->shape->logged->totals.work;

    return piece->shares[leaf] <= SERVED_SHARE ||
           (table_is_remote(table->id) &&
            (double)work->blocks_read <= (double)work->blocks_total * SERVED_SHARE);
}

static bool is_part_of(const Table *part, const Table *table)
{
    return part && (part == table || part->whole == table);
}

static void survey_scan(Survey *survey, const Piece *piece, int leaf, const Table *table)
{
    double calls = (double)piece->shape->logged->totals.calls;
    bool filters = is_served(piece, leaf, table);
    ListCell *cell;

    foreach (cell, piece->roles) {
        const Role *role = lfirst(cell);

        if (!is_part_of(role->table, table))
            continue;
        filters |= role->selectivity < 1;
        /* A join narrows a scan too, when its other side is small. */
        note_column(survey, table, role,
                    piece->shape->milliseconds * (role->selectivity < 1 ? 1 - role->selectivity : 0.25));
    }
    survey->calls += calls;
    survey->filtering_calls += filters ? calls : 0;
    survey->served_calls += is_served(piece, leaf, table) ? calls : 0;
    if (!list_member_ptr(survey->shapes, piece->shape) && list_length(survey->shapes) < LEADING_SHAPES) {
        survey->shapes = lappend(survey->shapes, piece->shape);
        survey->milliseconds +=
            piece->shape->milliseconds * piece->shape->proposed_cost / piece->shape->logged_cost;
    }
}

static int compare_weights(const ListCell *a, const ListCell *b)
{
    const KeyColumn *first = lfirst(a), *second = lfirst(b);

    return (first->weight < second->weight) - (first->weight > second->weight);
}

static Survey survey_table(const Advisor *advisor, const Table *table)
{
    Survey survey = {0};
    ListCell *shape, *cell, *leaf;

    foreach (shape, advisor->shapes) {
        foreach (cell, ((Shape *)lfirst(shape))->pieces) {
            const Piece *piece = lfirst(cell);

            foreach (leaf, piece->part.block.leaves) {
                if (!is_part_of(leaf_table(advisor, lfirst(leaf)), table))
                    continue;
                if (!piece_scans(piece, leaf_table(advisor, lfirst(leaf))))
                    survey.serves_indexed |= is_served(piece, foreach_current_index(leaf), table);
                else
                    survey_scan(&survey, piece, foreach_current_index(leaf), table);
            }
        }
    }
    list_sort(survey.columns, compare_weights);
    survey.columns = list_truncate(survey.columns, MOST_COLUMNS_TRIED);
    return survey;
}

/* The milliseconds that these shapes would save.  It leaves them weighed under the keys. */
static double try_keys(Advisor *advisor, Table *table, List *keys, const List *shapes, bool *slows)
{
    double saved = 0;
    ListCell *cell;

    set_keys(advisor, table, keys, true);
    *slows = false;
    foreach (cell, shapes) {
        Shape *shape = lfirst(cell);

        if (!shape_reads(shape, table))
            continue;
        weigh_shape(advisor, shape);
        *slows |= shape_cost(shape) > Min(shape->proposed_cost, shape->logged_cost) * WORST_SLOWDOWN;
        saved += shape->milliseconds * (shape->proposed_cost - shape_cost(shape)) / shape->logged_cost;
    }
    return saved;
}

/* Adds one key at a time, since a second may mend what the first slows.  NIL if none are good enough. */
static List *best_keys(Advisor *advisor, Table *table, const Survey *survey)
{
    List *best = NIL, *stem = NIL;
    double best_saved = 0;
    ListCell *cell;
    bool slows;

    for (int count = 1; count <= Min(MOST_KEYS_PROPOSED, list_length(survey->columns)); count++) {
        List *longer = NIL;
        double most_saved = -INFINITY,
               to_beat = best_saved + (survey->milliseconds - best_saved) * LEAST_GAIN;

        foreach (cell, survey->columns) {
            List *keys = list_append_unique_int(list_copy(stem), ((KeyColumn *)lfirst(cell))->attribute);

            if (list_length(keys) < count)
                continue;

            double saved = try_keys(advisor, table, keys, survey->shapes, &slows);

            if (saved > most_saved) {
                longer = keys;
                most_saved = saved;
            }
            if (!slows && saved > to_beat) {
                best = keys;
                best_saved = to_beat = saved;
            }
        }
        stem = longer;
    }
    if (best)
        try_keys(advisor, table, best, advisor->shapes, &slows);
    return best && !slows ? best : NIL;
}

void propose_these_keys(Advisor *advisor, Table *table, List *keys, List *statements)
{
    double before = share_read(advisor, table);
    char *name = relation_sql(table->id);

    suppose_keys(advisor, table, keys);

    Proposal *proposal = propose(advisor, "organize", name, statements,
                                 keys ? "Its rows move into the order of these keys."
                                      : "Its rows lose their order as they change.");

    proposal->rewritten_bytes = keys ? table->bytes : 0;
    proposal->share_before = before;
    proposal->share_after = share_read(advisor, table);
}

static char *keys_statement(const Table *table, const List *keys, Oid altered)
{
    List *names = NIL;
    ListCell *cell;

    foreach (cell, keys)
        names = lappend(names, makeString(get_attname(table->id, (AttrNumber)lfirst_int(cell), false)));
    return psprintf("ALTER %s %s SET (organize_on = %s)",
                    get_rel_relkind(altered) == RELKIND_MATVIEW ? "MATERIALIZED VIEW" : "TABLE",
                    relation_sql(altered), columns_option(names));
}

/* A partition takes its parent's keys unless it has its own.  A child by inheritance never does. */
static List *keys_statements(const Table *table, const List *keys)
{
    List *statements = list_make1(keys_statement(table, keys, table->id));
    List *grooms = list_make1(groom_statement(relation_sql(table->id)));
    ListCell *cell;

    foreach (cell, table->members) {
        Oid member = lfirst_oid(cell);
        bool is_child = member != table->id && !get_rel_relispartition(member);

        if (is_child ||
            !equal(option_columns(member, &organize_on_option), same_columns(table->id, table->keys, member)))
            statements = lappend(statements, keys_statement(table, keys, member));
        if (is_child)
            grooms = lappend(grooms, groom_statement(relation_sql(member)));
    }
    return list_concat(statements, grooms);
}

/* An index hides what new keys would cost the queries that it answers, and those much like them that it does
 * not. */
static void advise_on_table(Advisor *advisor, Table *table)
{
    Survey survey = survey_table(advisor, table);
    bool is_in_order = (survey.serves_indexed && !table->keys) ||
                       (survey.served_calls > 0 && survey.served_calls * 2 >= survey.filtering_calls);
    List *present = table->keys, *keys = is_in_order && !present ? NIL : best_keys(advisor, table, &survey);

    if (table->is_rekeyed) {
        set_keys(advisor, table, present, false);
        weigh_shapes_on(advisor, table);
    }
    if (keys && !equal(keys, present)) {
        propose_these_keys(advisor, table, keys, keys_statements(table, keys));
    } else if (is_in_order && !is_supposed_to_move(table) &&
               (survey.serves_indexed || survey.served_calls * 3 >= survey.calls)) {
        Proposal *proposal = propose(advisor, "keep", relation_sql(table->id), NIL,
                                     present ? "Its organizing keys already serve the log."
                                             : "The order in which its rows came already serves the log.");

        proposal->share_before = proposal->share_after =
            table_is_remote(table->id) ? 0 : share_read(advisor, table);
    }
}

void propose_keys(Advisor *advisor)
{
    ListCell *cell;

    foreach (cell, advisor->tables)
        if (((Table *)lfirst(cell))->is_own && !((Table *)lfirst(cell))->whole &&
            ((Table *)lfirst(cell))->rows >= ROWS_WORTH_ADVICE)
            advise_on_table(advisor, lfirst(cell));
}
