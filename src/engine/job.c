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

void column_list_add_all(Job *job, ColumnList *list, const ColumnList *others)
{
    for (int i = 0; i < others->count; i++)
        column_list_add(job, list, others->items[i]);
}

ColumnList column_list_select(Job *job, const ColumnList *list, const ColumnList *other, bool in_other)
{
    ColumnList selected = {0};

    for (int i = 0; i < list->count; i++)
        if (column_list_has(other, list->items[i]) == in_other)
            column_list_append(job, &selected, list->items[i]);
    return selected;
}
