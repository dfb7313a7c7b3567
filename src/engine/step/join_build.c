/*
 * join_build.c
 *    Runs a join's build side, indexes it, and passes its keys down to the probe side's scans.
 */
#include "engine/step/join_spill.h"
#include "engine/step/rowwise.h"

/* A build side with fewer rows than this share of the probe side's keys is worth a Bloom filter. */
#define SELECTIVE_SHARE 0.6

#define MAX_ROW_BOUND 0x1p50

static bool pads_probe(const JoinSpec *spec)
{
    return spec->gives_pairs && spec->lone_build == LONE_UNMATCHED;
}

/* False if the join has spilled instead. */
static bool build_table(JoinStep *join)
{
    Job *job = join->step.job;

    column_list_add_all(job, &join->kept, &join->build_outputs);
    column_list_add_all(job, &join->kept, &join->build_tested);
    column_list_add(job, &join->kept, join->build_index_key);
    for (int i = 0; i < join->spec.key_count; i++)
        column_list_add(job, &join->kept, join->build_keys[i]);
    step_prepare(join->spec.build, &join->kept);
    Collector **collectors = join_collect_or_spill(join);
    if (!collectors)
        return false;
    join->table = table_freeze(join->step.arena, &join->kept, collectors, job->threads, job->threads,
                               join_pads_build(&join->spec));

    for (int i = 0; i < join->kept.count; i++) {
        table_fix_dictionary(&join->table->columns[i], job->arena);
        column_describe(join->kept.items[i], &join->table->columns[i]);
    }
    return true;
}

static void join_release(Step *step)
{
    table_save_dictionaries(((JoinStep *)step)->table, &step->outputs, step->job->arena);
}

void join_index_table(JoinStep *join, Arena *arena)
{
    join->index = key_index_build(arena, table_column(join->table, join->build_index_key), join->table->rows,
                                  join->step.job->threads);
    if (join->spec.lone_build != LONE_NONE)
        join->build_matched = ARENA_ZEROS(arena, uint8_t, join->table->rows + 1);
}

/* Returns true if the probe side now gives exactly the rows that the join would. */
static bool narrow_probe_side(JoinStep *join)
{
    const JoinSpec *spec = &join->spec;
    bool only_filters = spec->key_count == 1 && !spec->condition && join->build_outputs.count == 0 &&
                        spec->lone_build == LONE_NONE;
    bool done_below = false;

    for (int i = 0; i < spec->key_count; i++) {
        const JoinKey *key = &spec->keys[i];
        bool selective =
            key->probe_distinct == 0 || join->table->rows < key->probe_distinct * SELECTIVE_SHARE;

        if (key->probe->form != TERM_COLUMN)
            continue;

        KeyFilter filter =
            key_filter_build(join->step.job->arena, table_column(join->table, join->build_keys[i]),
                             join->table->rows, selective);
        bool required = only_filters && filter.exact && (filter.unique || !spec->gives_pairs);

        if (filter.set)
            done_below = step_narrow(spec->probe, key->probe->column, filter.set, required) && required;
    }
    return done_below;
}

static void split_by_side(JoinStep *join, const ColumnList *columns, ColumnList *probe, ColumnList *build)
{
    *probe = column_list_select(join->step.job, columns, &join->spec.probe->columns, true);
    *build = column_list_select(join->step.job, columns, &join->spec.probe->columns, false);
}

static void join_prepare(Step *step)
{
    JoinStep *join = (JoinStep *)step;
    Job *job = step->job;
    ColumnList needed = {0};

    if (join->spec.condition)
        term_collect_columns(job, join->spec.condition, &needed);
    split_by_side(join, &needed, &join->probe_tested, &join->build_tested);
    split_by_side(join, &step->outputs, &join->probe_outputs, &join->build_outputs);
    if (!build_table(join))
        return;

    if (join->spec.lone_probe != LONE_UNMATCHED) {
        join->gives_nothing = join->table->rows == 0;
        if (join->gives_nothing)
            return;
        step->passes_rows = narrow_probe_side(join);
    }
    column_list_add_all(job, &needed, &join->probe_outputs);
    if (!step->passes_rows) {
        join_index_table(join, step->arena);
        term_collect_columns(job, join->probe_index_key, &needed);
        step->adds_no_rows = step->keeps_source && (join->index->unique || !join->spec.gives_pairs);
    }

    step_prepare(join->spec.probe, &needed);
}

/* In a match the two keys are equal, so what narrows one narrows the other. */
static void narrow_equal_keys(const JoinStep *join, const Column *column, const ValueSet *set)
{
    const JoinSpec *spec = &join->spec;

    for (int i = 0; i < spec->key_count; i++) {
        const Term *probe = spec->keys[i].probe;

        if (probe->form != TERM_COLUMN)
            continue;
        if (probe->column == column && spec->lone_build != LONE_UNMATCHED)
            step_narrow(spec->build, join->build_keys[i], set, false);
        else if (join->build_keys[i] == column && spec->lone_probe != LONE_UNMATCHED)
            step_narrow(spec->probe, probe->column, set, false);
    }
}

/* Dropping a row of one side must not make a row of the other look unmatched. */
static bool join_narrow(Step *step, Column *column, const ValueSet *set, bool required)
{
    const JoinSpec *spec = &((JoinStep *)step)->spec;
    bool of_probe = column_list_has(&spec->probe->columns, column);

    if (of_probe ? pads_probe(spec) : join_pads_build(spec))
        return false;
    narrow_equal_keys((JoinStep *)step, column, set);
    return step_narrow(of_probe ? spec->probe : spec->build, column, set, required);
}

static Morsels *join_morsels(Step *step)
{
    JoinStep *join = (JoinStep *)step;

    return join->gives_nothing || join->giving_lone_build ? &join->lone_build_morsels
                                                          : step_morsels(step->input);
}

static bool join_advance(Step *step)
{
    JoinStep *join = (JoinStep *)step;

    if (join->gives_nothing || join->giving_lone_build)
        return false;
    if (step_advance(step->input))
        return true;
    if (!join->build_matched)
        return false;
    join->giving_lone_build = true;
    morsels_init(&join->lone_build_morsels,
                 ((size_t)join->table->rows + LONE_ROWS_A_MORSEL - 1) / LONE_ROWS_A_MORSEL,
                 step->job->threads);
    return true;
}

static Shape key_bounds(const JoinKey *key)
{
    Shape probe = key->probe->shape, build = key->build->shape;

    return (Shape){GREATER(probe.type, build.type), true, LESSER(probe.low, build.low),
                   GREATER(probe.high, build.high)};
}

static bool keys_fit_one_integer(const JoinSpec *spec)
{
    double combinations = 1;

    for (int i = 0; i < spec->key_count; i++) {
        Shape bounds = key_bounds(&spec->keys[i]);

        if (bounds.type != VALUE_INT)
            return false;
        combinations *= (double)(bounds.high - bounds.low + 1);
    }
    return spec->key_count == 1 || combinations < 0x1p62;
}

static Term *packed_keys(Job *job, const JoinSpec *spec, Term *const *terms)
{
    Term *packed = term_integer(job, 0);

    if (spec->key_count == 1)
        return terms[0];
    for (int i = 0; i < spec->key_count; i++) {
        Shape bounds = key_bounds(&spec->keys[i]);
        Term *digit = term_subtract(job, terms[i], term_integer(job, bounds.low));

        packed =
            term_add(job, digit, term_multiply(job, packed, term_integer(job, bounds.high - bounds.low + 1)));
    }
    return packed;
}

/* Puts steps above the build side that compute its keys, and chooses the one integer that is indexed. */
static void plan_keys(JoinStep *join)
{
    Job *job = join->step.job;
    JoinSpec *spec = &join->spec;
    JoinKey *keys = ARENA_ARRAY(job->arena, JoinKey, spec->key_count);
    Term **probe = ARENA_ARRAY(job->arena, Term *, spec->key_count);
    Term **build = ARENA_ARRAY(job->arena, Term *, spec->key_count);
    Term **tests = ARENA_ARRAY(job->arena, Term *, spec->key_count + 1);
    bool exact = keys_fit_one_integer(spec);

    spec->build = compute_create(job, spec->build);
    join->build_keys = ARENA_ARRAY(job->arena, Column *, spec->key_count);
    for (int i = 0; i < spec->key_count; i++) {
        keys[i] = spec->keys[i];
        if (key_bounds(&keys[i]).type == VALUE_WIDE) {
            keys[i].probe = term_widen(job, keys[i].probe);
            keys[i].build = term_widen(job, keys[i].build);
        }
        join->build_keys[i] = compute_add(spec->build, keys[i].build);
        probe[i] = keys[i].probe;
        build[i] = term_column(job, join->build_keys[i]);
        tests[i] = term_compare(job, EQUAL, probe[i], build[i]);
    }
    spec->keys = keys;
    spec->build = compute_create(job, spec->build);
    join->build_index_key = compute_add(spec->build, exact ? packed_keys(job, spec, build)
                                                           : term_hash(job, build, spec->key_count));
    join->probe_index_key =
        term_add_memos(job, exact ? packed_keys(job, spec, probe) : term_hash(job, probe, spec->key_count));

    tests[spec->key_count] = spec->condition;
    if (!exact)
        spec->condition = term_junction(job, TERM_AND, tests, spec->key_count + (spec->condition != NULL));
    if (spec->condition)
        spec->condition = term_add_memos(job, spec->condition);
}

static void offer_columns(JoinStep *join, const Step *side, bool padded)
{
    for (int i = 0; i < side->columns.count; i++) {
        side->columns.items[i]->shape.nullable |= padded;
        column_list_append(join->step.job, &join->step.columns, side->columns.items[i]);
    }
}

Step *join_create(Job *job, JoinSpec spec)
{
    static const StepMethods methods = {join_prepare, join_open,    join_narrow,
                                        join_morsels, join_advance, join_release};
    JoinStep *join = step_create(job, sizeof *join, &methods, spec.probe);
    double probe_rows = spec.probe->row_bound, build_rows = spec.build->row_bound;

    join->spec = spec;
    join->step.columns.count = 0;
    if (spec.gives_pairs || spec.lone_probe != LONE_NONE)
        offer_columns(join, spec.probe, pads_probe(&spec));
    if (spec.gives_pairs || spec.lone_build != LONE_NONE)
        offer_columns(join, spec.build, join_pads_build(&spec));
    join->step.row_bound =
        LESSER((spec.gives_pairs ? probe_rows * build_rows : 0) + probe_rows + build_rows, MAX_ROW_BOUND);
    join->step.keeps_source = spec.lone_build == LONE_NONE;
    morsels_init(&join->lone_build_morsels, 0, 1);
    plan_keys(join);
    return &join->step;
}
