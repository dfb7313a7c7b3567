/*
 * term.c
 *    Builds the structural forms of terms, and works out their shapes.
 */
#include "engine/term/kernels.h"

static Term *term_create(Job *job, TermForm form, Shape shape, Term *const *args, int count)
{
    Term *term = ARENA_NEW(job->arena, Term);

    *term = (Term){.form = form, .shape = shape, .arg_count = count, .bytes = EMPTY_BYTES};
    term->args = ARENA_ARRAY(job->arena, Term *, count);
    for (int i = 0; i < count; i++)
        term->args[i] = args[i];
    return term;
}

static bool any_nullable(Term *const *args, int count)
{
    for (int i = 0; i < count; i++)
        if (args[i]->shape.nullable)
            return true;
    return false;
}

Term *term_column(Job *job, Column *column)
{
    Term *term = term_create(job, TERM_COLUMN, column->shape, NULL, 0);

    term->column = column;
    return term;
}

Term *term_integer(Job *job, Wide value)
{
    Shape shape = {value == (int64_t)value ? VALUE_INT : VALUE_WIDE, false, value, value};
    Term *term = term_create(job, TERM_CONSTANT, shape, NULL, 0);

    term->integer = value;
    return term;
}

Term *term_bytes(Job *job, Bytes value)
{
    Term *term = term_create(job, TERM_CONSTANT, (Shape){.type = VALUE_BYTES}, NULL, 0);

    term->bytes = arena_copy_bytes(job->arena, value);
    return term;
}

Term *term_null(Job *job, ValueType type)
{
    return term_create(job, TERM_CONSTANT, (Shape){.type = type, .nullable = true}, NULL, 0);
}

Term *term_kernel(Job *job, Kernel kernel, Shape shape, Term *const *args, int count)
{
    Term *term = term_create(job, TERM_STRICT, shape, args, count);

    term->shape.nullable = any_nullable(args, count);
    term->kernel = kernel;
    return term;
}

Term *term_host(Job *job, Kernel kernel, const void *data, Shape shape, Term *const *args, int count)
{
    Term *term = term_create(job, TERM_HOST, shape, args, count);

    term->kernel = kernel;
    term->data = data;
    return term;
}

Term *term_is_null(Job *job, Term *arg)
{
    return term_create(job, TERM_IS_NULL, int_shape(0, 1, false), &arg, 1);
}

Term *term_junction(Job *job, TermForm and_or, Term *const *args, int count)
{
    if (count == 0)
        return term_integer(job, and_or == TERM_AND);
    if (count == 1)
        return args[0];
    return term_create(job, and_or, int_shape(0, 1, any_nullable(args, count)), args, count);
}

static bool is_result(const Term *choice, int index)
{
    return choice->form == TERM_COALESCE || index % 2 == 1 || index == choice->arg_count - 1;
}

/* Gives a CASE or COALESCE the shape that covers all its results, and them its type. */
static Term *unify_results(Job *job, Term *choice)
{
    Shape *shape = &choice->shape;

    *shape = choice->args[choice->arg_count - 1]->shape;
    for (int i = 0; i < choice->arg_count; i++) {
        Shape result = choice->args[i]->shape;

        if (!is_result(choice, i))
            continue;
        shape->type = GREATER(shape->type, result.type);
        shape->low = LESSER(shape->low, result.low);
        shape->high = GREATER(shape->high, result.high);
        if (choice->form == TERM_COALESCE)
            shape->nullable &= result.nullable;
        else
            shape->nullable |= result.nullable;
    }
    for (int i = 0; shape->type == VALUE_WIDE && i < choice->arg_count; i++)
        if (is_result(choice, i))
            choice->args[i] = term_widen(job, choice->args[i]);
    return choice;
}

static bool chooses_a_label(const Term *choice)
{
    for (int i = 0; i < choice->arg_count; i++)
        if (is_result(choice, i) && choice->args[i]->form != TERM_CONSTANT)
            return false;
    return choice->shape.type == VALUE_BYTES;
}

BYTES_KERNEL(label_of, ((Term *const *)call->term->data)[call->args[0].ints[row]]->bytes)

Term *term_label(Job *job, Term *number, Term *const *labels)
{
    Term *variable = term_column(job, column_create(job, number->shape));

    return term_memo(job, variable->column, number,
                     with_data(term_kernel(job, label_of, any_shape(VALUE_BYTES), &variable, 1), labels));
}

/* Chooses among numbers instead, and lets a memo give the labels as a dictionary. */
static Term *choose_by_number(Job *job, const Term *choice)
{
    Term **args = ARENA_ARRAY(job->arena, Term *, choice->arg_count);
    Term **labels = ARENA_ARRAY(job->arena, Term *, choice->arg_count);

    for (int i = 0; i < choice->arg_count; i++) {
        args[i] = labels[i / 2] = choice->args[i];
        if (is_result(choice, i))
            args[i] = term_is_constant(args[i]) ? term_integer(job, i / 2) : term_null(job, VALUE_INT);
    }
    return term_label(job, term_case(job, args, choice->arg_count), labels);
}

Term *term_case(Job *job, Term *const *args, int count)
{
    Term *choice = unify_results(job, term_create(job, TERM_CASE, (Shape){0}, args, count));

    return chooses_a_label(choice) ? choose_by_number(job, choice) : choice;
}

Term *term_if(Job *job, Term *condition, Term *then, Term *otherwise)
{
    return term_case(job, (Term *[]){condition, then, otherwise}, 3);
}

Term *term_coalesce(Job *job, Term *const *args, int count)
{
    return unify_results(job, term_create(job, TERM_COALESCE, (Shape){0}, args, count));
}

Term *term_let(Job *job, Column *column, Term *value, Term *body)
{
    Term *term = term_create(job, TERM_LET, body->shape, (Term *[]){value, body}, 2);

    term->column = column;
    return term;
}

Term *term_memo(Job *job, Column *column, Term *value, Term *body)
{
    Term *term = term_let(job, column, value, body);

    term->form = TERM_MEMO;
    return term;
}

static bool binds_column(const Term *term)
{
    return term->form == TERM_LET || term->form == TERM_MEMO;
}

void term_collect_columns(Job *job, const Term *term, ColumnList *columns)
{
    if (term->form == TERM_COLUMN) {
        column_list_add(job, columns, term->column);
    } else if (binds_column(term)) {
        ColumnList in_body = {0};

        term_collect_columns(job, term->args[0], columns);
        term_collect_columns(job, term->args[1], &in_body);
        for (int i = 0; i < in_body.count; i++)
            if (in_body.items[i] != term->column)
                column_list_add(job, columns, in_body.items[i]);
    } else {
        for (int i = 0; i < term->arg_count; i++)
            term_collect_columns(job, term->args[i], columns);
    }
}

/* Whether the term does work on each row that is worth a look-up to avoid. */
static bool is_costly(const Term *term)
{
    if (term->form == TERM_HOST || (term->form == TERM_STRICT && (term->shape.type == VALUE_BYTES ||
                                                                  term->args[0]->shape.type == VALUE_BYTES)))
        return true;
    if ((term->form == TERM_CASE || term->form == TERM_COALESCE) && term->shape.type == VALUE_BYTES)
        return true;
    for (int i = 0; i < term->arg_count; i++)
        if (is_costly(term->args[i]))
            return true;
    return false;
}

static bool has_few_values(Shape shape)
{
    return shape.type == VALUE_BYTES ||
           (shape.type == VALUE_INT && shape.high - shape.low < MEMO_MAX_ENTRIES);
}

Term *term_add_memos(Job *job, Term *term)
{
    ColumnList columns = {0};

    if (!is_costly(term) || (term->form == TERM_MEMO && term->args[0]->form == TERM_COLUMN))
        return term;
    term_collect_columns(job, term, &columns);
    if (columns.count == 1 && has_few_values(columns.items[0]->shape))
        return term_memo(job, columns.items[0], term_column(job, columns.items[0]), term);

    Term *copy = term_create(job, term->form, term->shape, term->args, term->arg_count);
    Term **args = copy->args;

    *copy = *term;
    copy->args = args;
    for (int i = 0; i < term->arg_count; i++)
        if (term->form != TERM_MEMO || i == 0)
            args[i] = term_add_memos(job, args[i]);
    return copy;
}
