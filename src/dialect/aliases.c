/*
 * aliases.c
 *    A select list, whose names Teradata and Netezza let the rest of the SELECT use.
 *
 * There a column of the same name comes first, and only the server knows the columns.  It reads a bare name
 * as a column if it can, and else as a table.  So the type of (SELECT n FROM aisle.no_column AS n) tells
 * aisle.column_or() which to give, and the planner inlines it.
 */
#include <ctype.h>
#include <string.h>

#include "dialect/grammar.h"

#define MOST_ALIASES 1664

typedef struct Alias {
    struct Alias *next;
    const char *name, *value;
    bool is_aggregate; /* or a window */
} Alias;

static const char aggregates[] =
    "SUM|COUNT|MIN|MAX|AVG|STDDEV|STDDEV_POP|STDDEV_SAMP|VARIANCE|VAR_POP|VAR_SAMP";

bool sees_aggregate_arguments(const Parser *p)
{
    return token_among(previous(p), aggregates) && sees(p, "(") && !sees(p, "#( OVER");
}

static const Alias *alias_at(Parser *p, Token token)
{
    const Alias *alias = is_name(token) ? p->aliases : NULL;
    const char *name = alias ? folded_name(p, token) : NULL;

    while (alias && strcmp(alias->name, name) != 0)
        alias = alias->next;
    return alias;
}

const char *take_alias(Parser *p)
{
    if (!p->aliases || sees(p, "#w .|(|BY") || sees(p, "#w #s") ||
        token_among(previous(p), "AS|::|OVER|COLLATE"))
        return NULL;

    const Alias *alias = alias_at(p, peek(p, 0));
    if (!alias || (alias->is_aggregate && p->bars_aggregates))
        return NULL;

    const char *name = take_name(p);
    return format(p, "aisle.column_or((SELECT %s FROM aisle.no_column AS %s), %s)", name, name, alias->value);
}

static bool mentions(Parser *p, Span span, const char *name)
{
    for (size_t i = span.from; i < span.to; i++)
        if (is_name(p->tokens[i]) && strcmp(folded_name(p, p->tokens[i]), name) == 0)
            return true;
    return false;
}

static bool is_aggregate(Parser *p, Span value)
{
    for (size_t i = value.from; i < value.to; i++) {
        const Alias *alias = alias_at(p, p->tokens[i]);

        if (sees_at(p, i, "( SELECT|SEL"))
            i = p->partners[i];
        else if (sees_at(p, i, "OVER") || (sees_at(p, i, "#w (") && token_among(p->tokens[i], aggregates)) ||
                 (alias && alias->is_aggregate))
            return true;
    }
    return false;
}

/* The item without its name, or all of it. */
static Span value_of(const Parser *p, Span item)
{
    if (item.to < item.from + 2 || !is_name(p->tokens[item.to - 1]))
        return item;

    Token last = p->tokens[item.to - 1], before = p->tokens[item.to - 2];
    if (token_is(before, "AS") && item.to > item.from + 2)
        return (Span){item.from, item.to - 2};
    if (token_among(last, "END|NULL|TRUE|FALSE|YEAR|MONTH|DAY|HOUR|MINUTE|SECOND|PRECISION|XB|XC") ||
        !(token_is(before, ")") || ends_operand(before)) ||
        token_among(before, "MOD|ZONE|COLLATE|ESCAPE|FOR|NE|EQ|LT|LE|GT|GE"))
        return item;
    return (Span){item.from, item.to - 1};
}

static bool is_word_string(Token token)
{
    return token.kind == TOKEN_STRING && *token.text == '\'' && isalpha((unsigned char)token.text[1]);
}

/* A word in quotes, or a CASE that chooses among strings: no column gives it a collation. */
static bool is_label(const Parser *p, Span value)
{
    bool has_word = value.to == value.from + 1 && is_word_string(p->tokens[value.from]);

    if (has_word || !sees_at(p, value.from, "CASE") || !sees_at(p, value.to - 1, "END"))
        return has_word;
    for (size_t i = value.from; i + 1 < value.to; i++) {
        if (!sees_at(p, i, "THEN|ELSE") || sees_at(p, i + 1, "NULL WHEN|ELSE|END"))
            continue;
        if (!sees_at(p, i + 1, "#s WHEN|ELSE|END"))
            return false;
        has_word |= is_word_string(p->tokens[i + 1]);
    }
    return has_word;
}

static const char *take_item(Parser *p, size_t *count)
{
    Span item = until(p, ","), value = value_of(p, item);
    const char *native = rewrite(p, value);
    bool is_alias_alone = item.to == item.from + 1 && alias_at(p, p->tokens[item.from]);

    if (value.to == item.to && !is_alias_alone)
        return native;

    if (speaks(p, TERADATA) && !p->options.ansi_mode && is_label(p, value))
        native = format(p, "(CAST(%s AS bpchar) COLLATE aisle.case_blind)", native);

    const char *name = folded_name(p, previous(p));
    if (!mentions(p, value, name) && ++*count <= MOST_ALIASES) {
        Alias *alias = allocate(p, sizeof *alias);

        *alias = (Alias){p->aliases, name, native, is_aggregate(p, value)};
        p->aliases = alias;
    }
    return format(p, "%s %s%s", native, item.to == value.to + 1 ? "" : "AS ", rewrite_name(p, previous(p)));
}

const char *select_list(Parser *p, Span items)
{
    if (!speaks(p, TERADATA | NETEZZA))
        return rewrite(p, items);

    Span outer = focus(p, items);
    Text list = {0};
    size_t count = 0;

    add(p, &list, "%s", take_item(p, &count));
    while (take(p, ","))
        add(p, &list, ", %s", take_item(p, &count));
    focus(p, outer);
    return list.data;
}
