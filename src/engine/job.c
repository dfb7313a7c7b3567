/*
 * job.c
 *    Columns and lists of them.
 */
#include "engine/codec/decimal.h"
#include "engine/job.h"

Shape any_shape(ValueType type)
{
    if (type == VALUE_WIDE) {
        Wide most = decimal_power(DECIMAL_MAX_DIGITS) - 1;

        return (Shape){type, true, -most, most};
    }
    return (Shape){type, true, INT64_MIN, INT64_MAX};
}

Column *column_create(Job *job, Shape shape)
{
    Column *column = ARENA_NEW(job->arena, Column);

    *column = (Column){shape, job->column_count++, NULL};
    return column;
}

bool column_list_has(const ColumnList *list, const Column *column)
{
    for (int i = 0; i < list->count; i++)
        if (list->items[i] == column)
            return true;
    return false;
}

void column_list_append(Job *job, ColumnList *list, Column *column)
{
    list->items = ARENA_GROW(job->arena, Column *, list->items, list->count, &list->capacity);
    list->items[list->count++] = column;
}

void column_list_add(Job *job, ColumnList *list, Column *column)
{
    if (!column_list_has(list, column))
        column_list_append(job, list, column);
}

static uint64_t mark_columns(const ColumnList *list)
{
    static uint64_t last_mark;

    last_mark++;
    for (int i = 0; i < list->count; i++)
        list->items[i]->mark = last_mark;
    return last_mark;
}

void column_list_add_all(Job *job, ColumnList *list, const ColumnList *others)
{
    uint64_t mark = mark_columns(list);

    for (int i = 0; i < others->count; i++) {
        if (others->items[i]->mark != mark)
            column_list_append(job, list, others->items[i]);
        others->items[i]->mark = mark;
    }
}

ColumnList column_list_select(Job *job, const ColumnList *list, const ColumnList *other, bool in_other)
{
    uint64_t mark = mark_columns(other);
    ColumnList selected = {0};

    for (int i = 0; i < list->count; i++)
        if ((list->items[i]->mark == mark) == in_other)
            column_list_append(job, &selected, list->items[i]);
    return selected;
}
