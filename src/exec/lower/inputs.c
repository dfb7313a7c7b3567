/*
 * inputs.c
 *    Lowers the operators that combine, repeat or keep rows: UNION ALL, grouping sets and WITH.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "engine/step/append.h"
#include "engine/step/expand.h"
#include "engine/step/result.h"
#include "engine/step/rowwise.h"
#include "engine/step/shared.h"
#include "exec/attempt.h"
#include "exec/lower/host.h"
#include "exec/lower/numeric.h"
#include "plan/deferral.h"

static ColumnList columns_of(Lowering *lowering, List *vars)
{
    ColumnList columns = {0};
    ListCell *cell;

    foreach (cell, vars)
        column_list_append(lowering->job, &columns, lowering->columns[lfirst_node(Var, cell)->varno].column);
    return columns;
}

/* Binds each Var to the next column, in the view of the source at its place; as an integer past those. */
static void bind_copies(Lowering *lowering, List *vars, Column *const *columns, List *sources)
{
    for (int i = 0; i < list_length(vars); i++)
        bind_column(lowering, list_nth(vars, i), columns[i],
                    i < list_length(sources) ? lowering->columns[list_nth_node(Var, sources, i)->varno].view
                                             : (ColumnView){STORED_INT});
}

Step *lower_union(Lowering *lowering, const Rel *rel, Step *left)
{
    Job *job = lowering->job;
    Step *inputs[] = {compute_create(job, left), compute_create(job, lower_rel(lowering, rel->right))};
    Step *step = append_create(job, inputs[0], inputs[1]);
    ListCell *column, *sources;

    forboth (column, rel->columns, sources, rel->expressions) {
        Value values[] = {lower_expression(lowering, linitial(lfirst(sources))),
                          lower_expression(lowering, lsecond(lfirst(sources)))};

        if (column_type_of(lfirst_node(Var, column)->vartype, InvalidOid).kind == STORED_DECIMAL)
            unify_numerics(lowering, values, 2);
        for (int i = 0; i < 2 && values[0].term->shape.type != values[1].term->shape.type; i++)
            values[i].term = term_widen(job, values[i].term);
        bind_column(
            lowering, lfirst(column),
            append_add(step, compute_add(inputs[0], values[0].term), compute_add(inputs[1], values[1].term)),
            values[0].view);
    }
    return step;
}

Step *lower_expand(Lowering *lowering, const Rel *rel, Step *input)
{
    int keys = list_length(rel->keys);
    bool *has_key = ARENA_ZEROS(lowering->job->arena, bool, list_length(rel->sets) * keys);
    ListCell *set, *position;

    foreach (set, rel->sets)
        foreach (position, lfirst(set))
            has_key[foreach_current_index(set) * keys + lfirst_int(position)] = true;

    Step *step =
        expand_create(lowering->job, input, columns_of(lowering, rel->keys), has_key, list_length(rel->sets));
    bind_copies(lowering, rel->columns, step->columns.items + input->columns.count, rel->keys);
    return step;
}

Step *lower_number(Lowering *lowering, const Rel *rel, Step *input)
{
    Step *step = number_create(lowering->job, input);

    bind_copies(lowering, rel->columns, step->columns.items + input->columns.count, NIL);
    return step;
}

Step *lower_read(Lowering *lowering, const Rel *rel)
{
    if (lowering->columns[rel->shared].error)
        raise_again(lowering->columns[rel->shared].error);

    Step *step = shared_read_create(lowering->job, lowering->columns[rel->shared].rows,
                                    columns_of(lowering, rel->expressions));

    bind_copies(lowering, rel->columns, step->columns.items, rel->expressions);
    return step;
}

/* Runs a step that gives one row, and returns its columns as constants. */
static List *only_row(Lowering *lowering, Step *step, List *vars)
{
    DatumReader *readers = palloc(sizeof(DatumReader) * list_length(vars));
    const Chunk *chunk = result_next(lower_result(lowering, step, vars, readers));
    List *constants = NIL;
    ListCell *cell;

    foreach (cell, vars) {
        const Var *var = lfirst(cell);
        NullableDatum value = datum_read(&readers[foreach_current_index(cell)],
                                         &chunk->vectors[foreach_current_index(cell)], 0);
        int16 length;
        bool by_value;

        get_typlenbyval(var->vartype, &length, &by_value);
        constants = lappend(constants, makeConst(var->vartype, var->vartypmod, var->varcollid, length,
                                                 value.value, value.isnull, by_value));
    }
    return constants;
}

static Rel *with_constants(const Rel *rel, List *scalars, List *constants)
{
    if (!rel)
        return NULL;
    check_stack_depth();

    Rel *copy = memcpy(palloc(sizeof(Rel)), rel, sizeof(Rel));
    copy->expressions = replace_columns(rel->expressions, scalars, constants);
    copy->conditions = replace_columns(rel->conditions, scalars, constants);
    copy->keys = replace_columns(rel->keys, scalars, constants);
    copy->left = with_constants(rel->left, scalars, constants);
    copy->right = with_constants(rel->right, scalars, constants);
    return copy;
}

typedef struct Definition {
    Lowering *lowering;
    const Rel *let;
    List *scalars;
} Definition;

static void run_definition(void *argument)
{
    Definition *self = argument;
    Lowering *lowering = self->lowering;
    Step *step = lower_rel(lowering, self->let->right);
    ColumnList columns = columns_of(lowering, self->let->keys), distinct = {0};

    column_list_add_all(lowering->job, &distinct, &columns);
    if (self->let->shared)
        lowering->columns[self->let->shared].rows = shared_rows_collect(step, distinct);
    else
        self->scalars = only_row(lowering, step, self->let->keys);
}

static const char *attempt_definition(Definition *definition)
{
    Lowering *lowering = definition->lowering;
    const char *error = attempt(run_definition, definition);

    /* An error may have cut the lowering of an expression short. */
    lowering->guards = lowering->depth = 0;
    lowering->lowered = lowering->common = NIL;
    return error;
}

static List *failing_scalars(List *vars, const char *error)
{
    Expr *text =
        (Expr *)makeConst(TEXTOID, -1, C_COLLATION_OID, -1, CStringGetTextDatum(error), false, false);
    List *scalars = NIL;
    ListCell *cell;

    foreach (cell, vars) {
        const Var *var = lfirst(cell);

        scalars = lappend(
            scalars,
            build_unless_failed(text, (Expr *)makeNullConst(var->vartype, var->vartypmod, var->varcollid)));
    }
    return scalars;
}

Step *lower_let(Lowering *lowering, const Rel *rel)
{
    Definition definition = {lowering, rel};
    const char *error = NULL;

    if (!tree_awaits_subplan(rel->right, lowering->estate))
        error = attempt_definition(&definition);
    else
        run_definition(&definition);
    if (rel->shared) {
        lowering->columns[rel->shared].error = error;
        return lower_rel(lowering, rel->left);
    }
    lowering->has_scalars = true;
    return lower_rel(
        lowering,
        with_constants(rel->left, rel->keys, error ? failing_scalars(rel->keys, error) : definition.scalars));
}

ColumnList lower_outputs(Lowering *lowering, Step *top, List *vars, DatumReader *readers)
{
    ColumnList columns = {0};
    ListCell *cell;

    foreach (cell, vars) {
        Value value = lower_expression(lowering, lfirst(cell));

        readers[foreach_current_index(cell)] =
            datum_reader(lowering, lfirst_node(Var, cell)->vartype, &value);
        column_list_append(lowering->job, &columns, compute_add(top, value.term));
    }
    return columns;
}

Result *lower_result(Lowering *lowering, Step *step, List *vars, DatumReader *readers)
{
    Step *top = compute_create(lowering->job, step);

    return result_open(top, lower_outputs(lowering, top, vars, readers));
}
