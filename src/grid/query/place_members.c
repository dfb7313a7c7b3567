/*
 * place_members.c
 *    The partitions or children of one table need not be placed alike, nor have the same attribute numbers.
 */
#include "postgres.h"

#include "grid/query/place.h"

static bool are_read_alike(const Rel *get, Oid member, Oid other)
{
    if (!sites_are_alike(member, other))
        return false;
    for (int i = 0; table_is_placed(member) && i < list_length(get->attributes); i++)
        if (get_attribute_in(get, i, member) != get_attribute_in(get, i, other))
            return false;
    return true;
}

const Rel *get_of(const Rel *scan)
{
    while (scan->kind != REL_GET)
        scan = scan->left;
    return scan;
}

Rel *scan_into(const Rel *scan, List *members, List *columns)
{
    Rel *copy = memcpy(palloc(sizeof(Rel)), scan, sizeof(Rel));
    const Rel *get = get_of(scan);

    if (members)
        copy->rows = Max(scan->rows * list_length(members) / list_length(get->members), 1);
    if (scan == get) {
        copy->members = members;
        copy->columns = columns;
    } else {
        copy->left = scan_into(scan->left, members, columns);
        copy->conditions = replace_columns(scan->conditions, get->columns, columns);
    }
    return copy;
}

Rel *split_by_placement(Algebra *algebra, Rel *scan)
{
    const Rel *get = get_of(scan);
    List *members[2] = {NIL, NIL}, *columns[2] = {NIL, NIL};
    ListCell *cell;

    foreach (cell, get->members) {
        List **side = &members[!are_read_alike(get, linitial_oid(get->members), lfirst_oid(cell))];

        *side = lappend_oid(*side, lfirst_oid(cell));
    }
    if (members[1] == NIL)
        return scan;

    Rel *all = rel_make(REL_UNION, NULL, NULL);
    foreach (cell, get->columns) {
        for (int side = 0; side < 2; side++)
            columns[side] = lappend(columns[side], algebra_column_for(algebra, lfirst(cell)));
        all->expressions = lappend(all->expressions, list_make2(llast(columns[0]), llast(columns[1])));
    }
    all->left = scan_into(scan, members[0], columns[0]);
    all->right = scan_into(scan, members[1], columns[1]);
    all->columns = get->columns;
    all->rows = scan->rows;
    return all;
}
