/*
 * outline_text.c
 *    Merges outlines, and writes one out as a query.
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "lib/stringinfo.h"
#include "utils/builtins.h"

#include "advisor/outline.h"

int term_position(const List *terms, const char *sql)
{
    for (int i = 0; i < list_length(terms); i++)
        if (strcmp(((Term *)list_nth(terms, i))->sql, sql) == 0)
            return i;
    return -1;
}

List *terms_with(List *terms, const Term *term)
{
    int at = term_position(terms, term->sql);

    if (at >= 0) {
        ((Term *)list_nth(terms, at))->filtering += term->filtering;
        return terms;
    }
    for (at = 0; at < list_length(terms) && strcmp(((Term *)list_nth(terms, at))->sql, term->sql) < 0;)
        at++;
    return list_insert_nth(terms, at, memcpy(palloc(sizeof(Term)), term, sizeof(Term)));
}

static List *union_of(const List *first, const List *second)
{
    List *terms = NIL;
    ListCell *cell;

    foreach (cell, list_concat_copy(first, second))
        terms = terms_with(terms, lfirst(cell));
    return terms;
}

Outline *outline_merge(const Outline *first, const Outline *second)
{
    Outline *merged = palloc(sizeof(Outline));

    *merged = (Outline){first->table,
                        first->from,
                        first->has_groups,
                        first->is_guess || second->is_guess,
                        union_of(first->keys, second->keys),
                        union_of(first->measures, second->measures)};
    return merged;
}

List *outline_names(const Outline *outline)
{
    List *names = NIL;
    ListCell *cell;

    foreach (cell, list_concat_copy(outline->keys, outline->measures)) {
        const char *wanted = ((Term *)lfirst(cell))->name;
        String *name = makeString(makeObjectName(wanted, NULL, NULL));

        for (int number = 2; list_member(names, name); number++)
            name = makeString(makeObjectName(wanted, NULL, psprintf("%d", number)));
        names = lappend(names, name);
    }
    return names;
}

char *outline_query(const Outline *outline)
{
    StringInfo query = makeStringInfo();
    ListCell *cell, *name;

    forboth (cell, list_concat_copy(outline->keys, outline->measures), name, outline_names(outline)) {
        const char *sql = ((Term *)lfirst(cell))->sql, *quoted = quote_identifier(strVal(lfirst(name)));

        appendStringInfo(query, "%s%s", query->len ? ", " : "SELECT ", sql);
        if (strcmp(sql, quoted) != 0)
            appendStringInfo(query, " AS %s", quoted);
    }
    appendStringInfo(query, "\n%s", outline->from);
    for (int i = 1; outline->has_groups && i <= list_length(outline->keys); i++)
        appendStringInfo(query, "%s%d", i == 1 ? "\nGROUP BY " : ", ", i);
    return query->data;
}
