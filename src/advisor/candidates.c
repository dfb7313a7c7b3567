/*
 * candidates.c
 *    Sizes the leading shapes' outlines, with one sample for all that have the same joins, and adds those
 *    that come of merging them.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/analyze.h"
#include "tcop/tcopprot.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/typcache.h"

#include "advisor/outline.h"
#include "advisor/sample.h"
#include "exec/attempt.h"

#define MOST_SAMPLES 100
#define MOST_MERGES_TRIED 6

/* Up to this, more rows cost a query next to nothing. */
#define FEW_ROWS 8192

/* A broad merger may have this share of the joins' rows. */
#define BROAD_SHARE 0.05

/* Two keys share the order only in an index that has blocks enough for both. */
#define ROWS_FOR_TWO_KEYS 250000

/* The outlines that have one FROM. */
typedef struct Family {
    Advisor *advisor;
    List *outlines;
    Outline *all; /* has every key */
    const JoinIndex *sampled;
    Sample *sample;
    List *candidates;
} Family;

static bool same_terms(const List *first, const List *second)
{
    ListCell *cell;

    foreach (cell, first)
        if (term_position(second, ((Term *)lfirst(cell))->sql) < 0)
            return false;
    return list_length(first) == list_length(second);
}

static List *with_outline(List *outlines, Outline *outline)
{
    ListCell *cell;

    foreach (cell, outlines) {
        const Outline *known = lfirst(cell);

        if (known->has_groups == outline->has_groups && same_terms(known->keys, outline->keys) &&
            same_terms(known->measures, outline->measures)) {
            lfirst(cell) = outline_merge(known, outline);
            return outlines;
        }
    }
    return lappend(outlines, outline);
}

static List *with_member(List *families, Advisor *advisor, Outline *outline)
{
    Family *family = NULL;
    ListCell *cell;

    foreach (cell, families)
        if (strcmp(((Family *)lfirst(cell))->all->from, outline->from) == 0)
            family = lfirst(cell);
    if (!family && list_length(families) == MOST_SAMPLES)
        return families;
    if (!family) {
        family = palloc(sizeof(Family));
        *family = (Family){advisor, .all = palloc(sizeof(Outline))};
        *family->all = (Outline){outline->table, outline->from};
        families = lappend(families, family);
    }
    family->outlines = with_outline(family->outlines, outline);
    foreach (cell, outline->keys)
        family->all->keys = terms_with(family->all->keys, lfirst(cell));
    return families;
}

typedef struct Parsing {
    const Outline *outline;
    JoinIndex *index;
} Parsing;

static void parse_outline(void *argument)
{
    Parsing *self = argument;
    char *sql = outline_query(self->outline);

    self->index = index_imagine(parse_analyze_fixedparams(linitial(pg_parse_query(sql)), sql, NULL, 0, NULL));
}

/* NULL if PostgreSQL or Aisle would refuse it. */
static JoinIndex *index_of_outline(const Outline *outline)
{
    Parsing parsing = {outline};

    return attempt(parse_outline, &parsing) || parsing.index->definition->refusal ? NULL : parsing.index;
}

/* The place in the sample of a key, or -1. */
static int sampled_column(const Family *family, const Term *key)
{
    int attribute = term_position(family->all->keys, key->sql) + 1;
    ListCell *cell;

    foreach (cell, family->sampled->definition->attributes)
        if (lfirst_int(cell) == attribute)
            return foreach_current_index(cell);
    return -1;
}

static double rows_of(const Family *family, const Outline *outline)
{
    List *columns = NIL;
    ListCell *cell;

    foreach (cell, outline->keys)
        if (sampled_column(family, lfirst(cell)) >= 0)
            columns = lappend_int(columns, sampled_column(family, lfirst(cell)));
    return sample_groups(family->sample, columns);
}

typedef struct Merger {
    Outline *outline;
    double rows;
} Merger;

/* Merges each outline into the first that then has no more rows than the two had, or than `free_rows`. */
static List *merged_outlines(const Family *family, double free_rows)
{
    List *mergers = NIL, *outlines = NIL;
    ListCell *cell;

    foreach (cell, family->outlines) {
        Merger own = {lfirst(cell),
                      ((Outline *)lfirst(cell))->has_groups ? rows_of(family, lfirst(cell)) : 0};
        bool is_placed = !own.outline->has_groups || own.rows > family->sample->rows / 2;

        for (int i = list_length(mergers) - 1;
             !is_placed && i >= Max(list_length(mergers) - MOST_MERGES_TRIED, 0); i--) {
            Merger *other = list_nth(mergers, i);
            Outline *both = other->outline->is_guess == own.outline->is_guess
                                ? outline_merge(other->outline, own.outline)
                                : NULL;
            double rows = both ? rows_of(family, both) : 0;

            CHECK_FOR_INTERRUPTS();
            is_placed = both && rows <= Max(own.rows + other->rows, free_rows);
            if (is_placed)
                *other = (Merger){both, rows};
        }
        if (!is_placed)
            mergers = lappend(mergers, memcpy(palloc(sizeof(Merger)), &own, sizeof(Merger)));
    }
    foreach (cell, mergers)
        outlines = lappend(outlines, ((Merger *)lfirst(cell))->outline);
    return outlines;
}

/* By the key whose conditions leave out the most, and by the next if that comes close. */
static void organize(Candidate *candidate)
{
    const List *keys = candidate->outline->keys, *names = outline_names(candidate->outline);
    JoinIndex *index = candidate->index;
    int most = index->source.rows > ROWS_FOR_TWO_KEYS ? 2 : index->source.rows > FEW_ROWS ? 1 : 0;
    double least = 0;
    ListCell *value, *attribute;

    while (list_length(index->keys) < most) {
        int best = 0;
        double filtering = least;

        forboth (value, index->definition->keys, attribute, index->definition->attributes) {
            int at = lfirst_int(attribute);
            const Term *key = at <= list_length(keys) ? list_nth(keys, at - 1) : NULL;

            if (key && key->filtering > filtering && !list_member_int(index->keys, at) &&
                OidIsValid(
                    lookup_type_cache(getBaseType(exprType(lfirst(value))), TYPECACHE_LT_OPR)->lt_opr)) {
                best = at;
                filtering = key->filtering;
            }
        }
        if (best == 0)
            return;
        index->keys = lappend_int(index->keys, best);
        candidate->key_names = lappend(candidate->key_names, list_nth(names, best - 1));
        least = filtering / 2;
    }
}

static void add_candidate(Family *family, const Outline *outline)
{
    JoinIndex *index = index_of_outline(outline);
    List *columns = NIL;

    if (!index)
        return;
    for (int i = 0; i < list_length(index->definition->keys); i++) {
        int attribute = list_nth_int(index->definition->attributes, i);
        int column = attribute <= list_length(outline->keys)
                         ? sampled_column(family, list_nth(outline->keys, attribute - 1))
                         : -1;

        if (column < 0)
            return;
        columns = lappend_int(columns, column);
    }
    sample_size_index(family->sample, columns, index);

    Candidate *candidate = palloc(sizeof(Candidate));

    *candidate = (Candidate){index, outline, index->source.rows < family->sample->rows / 2};
    organize(candidate);
    if (index->bytes <= family->advisor->room)
        family->candidates = lappend(family->candidates, candidate);
}

static void draw_sample(void *argument)
{
    Family *family = argument;
    MemoryContext outer = MemoryContextSwitchTo(family->advisor->scratch);

    family->sample = sample_draw(family->sampled->definition);
    MemoryContextSwitchTo(outer);
}

static List *candidates_of(Family *family)
{
    ListCell *cell;

    if (family->all->keys == NIL)
        family->all->keys = terms_with(NIL, &(Term){"true", "one"});
    family->sampled = index_of_outline(family->all);
    if (!family->sampled || attempt(draw_sample, family) || !family->sample)
        return NIL;

    List *outlines = list_copy(family->outlines);

    foreach (cell, list_concat(merged_outlines(family, FEW_ROWS),
                               merged_outlines(family, family->sample->rows * BROAD_SHARE)))
        outlines = with_outline(outlines, lfirst(cell));
    foreach (cell, outlines)
        add_candidate(family, lfirst(cell));
    return family->candidates;
}

List *find_candidates(Advisor *advisor)
{
    List *families = NIL, *candidates = NIL;
    ListCell *piece, *cell;

    for (int i = 0; advisor->room > 0 && i < Min(list_length(advisor->shapes), LEADING_SHAPES); i++)
        foreach (piece, ((Shape *)list_nth(advisor->shapes, i))->pieces)
            foreach (cell, outlines_for(advisor, lfirst(piece)))
                families = with_member(families, advisor, lfirst(cell));
    foreach (cell, families) {
        candidates = list_concat(candidates, candidates_of(lfirst(cell)));
        MemoryContextReset(advisor->scratch);
    }
    return candidates;
}
