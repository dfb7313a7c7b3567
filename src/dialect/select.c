/*
 * select.c
 *    One SELECT: TOP, SAMPLE, QUALIFY, the order of its clauses, and where nulls sort.
 *
 * QUALIFY becomes the first sort key, aisle.qualify(condition), which the server turns into a filter above
 * the windows.  Done here, it would add a column to every SELECT *.
 */
#include <string.h>

#include "dialect/grammar.h"

typedef enum Clause {
    CLAUSE_WHERE,
    CLAUSE_GROUP,
    CLAUSE_HAVING,
    CLAUSE_WINDOW,
    CLAUSE_QUALIFY,
    CLAUSE_SAMPLE,
    CLAUSE_ORDER,
    CLAUSE_COUNT,
} Clause;

/* What ends a clause: the start of another, in the order above, or of what follows the SELECT. */
static const char *const boundaries[] = {"WHERE",
                                         "GROUP BY",
                                         "HAVING",
                                         "WINDOW #w AS",
                                         "QUALIFY",
                                         "SAMPLE #n",
                                         "ORDER BY",
                                         "UNION|EXCEPT|INTERSECT|MINUS|SELECT",
                                         "LIMIT|OFFSET #n",
                                         "LIMIT ALL",
                                         "LIMIT|OFFSET #p",
                                         "FETCH FIRST|NEXT",
                                         "FOR UPDATE|SHARE|READ|FETCH|NO|KEY",
                                         "OPTIMIZE FOR",
                                         "ON CONFLICT",
                                         "RETURNING",
                                         "WITH UR|CS|RS|RR|DATA|NO|CHECK|LOCAL|CASCADED",
                                         NULL};

typedef struct Select {
    bool is_distinct, is_in_set;
    const char *top; /* the clause that stands for it, or NULL */
    Span items, source;
    Span clauses[CLAUSE_COUNT]; /* each with its keywords; empty if absent */
} Select;

bool sees_query(const Parser *p, size_t at)
{
    while (sees_at(p, at, "("))
        at++;
    return sees_at(p, at, "SELECT|WITH") || (speaks(p, TERADATA) && sees_at(p, at, "SEL"));
}

static bool is_empty(Span span)
{
    return span.from == span.to;
}

/* In the last GROUP BY and ORDER BY, the server itself takes an alias that stands alone. */
static const char *rewrite_key(Parser *p, Span key, bool is_final)
{
    struct Alias *aliases = p->aliases;

    if (is_final && (key.to == key.from + 1 || sees_at(p, key.from, "#w ASC|DESC|NULLS")))
        p->aliases = NULL;

    const char *native = rewrite_nonempty(p, key, "a key");
    p->aliases = aliases;
    return native;
}

static const char *group_clause(Parser *p, Span clause)
{
    Span outer = focus(p, clause);
    Text keys = {0};

    expect(p, "GROUP BY");
    do
        add_item(p, &keys, ", ", "%s", rewrite_key(p, until(p, ","), true));
    while (take(p, ","));
    focus(p, outer);
    return format(p, "GROUP BY %s", text_of(keys));
}

static const char *take_sort_keys(Parser *p, bool is_final)
{
    Text keys = {0};

    do {
        Span key = until(p, ",", "ROWS|RANGE|GROUPS BETWEEN|UNBOUNDED|CURRENT", "ROWS|RANGE|GROUPS #n",
                         "LIMIT|OFFSET #v", "FETCH FIRST|NEXT", "FOR|WITH|ORDER|UNION|SELECT", "OPTIMIZE FOR",
                         "RESET WHEN");
        bool says_nulls = key.to >= key.from + 3 && token_is(p->tokens[key.to - 2], "NULLS");
        const char *nulls = says_nulls || !speaks(p, NETEZZA | TERADATA) ? ""
                            : token_is(previous(p), "DESC")              ? " NULLS LAST"
                                                                         : " NULLS FIRST";

        add_item(p, &keys, ", ", "%s%s", rewrite_key(p, key, is_final), nulls);
    } while (take(p, ","));
    return keys.data;
}

const char *take_order(Parser *p)
{
    expect(p, "ORDER BY");
    return format(p, "ORDER BY %s", take_sort_keys(p, false));
}

static void take_head(Parser *p, Select *select)
{
    size_t before = p->at > 0 && token_among(previous(p), "ALL|DISTINCT") ? p->at - 1 : p->at;

    select->is_in_set = before > 0 && token_among(p->tokens[before - 1], "UNION|EXCEPT|INTERSECT|MINUS");
    p->at++;
    select->is_distinct = take(p, "DISTINCT");
    if (speaks(p, TERADATA | OMNIDEX) && sees(p, "TOP #n")) {
        p->at++;

        long count = take_count(p, 100000000000000000);
        if (sees(p, "PERCENT"))
            refuse(p, "TOP with PERCENT is not supported");
        select->top = format(p, take(p, "WITH TIES") ? "FETCH FIRST %ld ROWS WITH TIES" : "LIMIT %ld", count);
    }
}

static Clause clause_at_cursor(const Parser *p)
{
    Clause clause = 0;

    while (clause < CLAUSE_COUNT && !sees(p, boundaries[clause]))
        clause++;
    return clause;
}

static void take_clauses(Parser *p, Select *select)
{
    Span head = until_any(p, boundaries), outer = focus(p, head);

    for (until(p, "FROM"); !at_end(p) && token_is(previous(p), "DISTINCT") && p->at > head.from;
         until(p, "FROM"))
        p->at++;
    select->items = (Span){head.from, p->at};
    select->source = rest(p);
    focus(p, outer);
    /* Teradata takes them in any order. */
    for (Clause clause; (clause = clause_at_cursor(p)) != CLAUSE_COUNT;) {
        size_t from = p->at;

        if (!is_empty(select->clauses[clause]))
            mistake(p, "this SELECT has two such clauses");
        p->at++;
        select->clauses[clause] = (Span){from, until_any(p, boundaries).to};
    }
    select->is_in_set |= sees(p, "UNION|EXCEPT|INTERSECT|MINUS");
}

static const char *select_body(Parser *p, const Select *select, bool is_distinct)
{
    Text text = {0};
    const char *source = rewrite(p, select->source);

    add(p, &text, "SELECT %s%s%s%s", is_distinct ? "DISTINCT " : "", select_list(p, select->items),
        *source ? " " : "", source);
    for (Clause clause = 0; clause < CLAUSE_QUALIFY; clause++) {
        p->bars_aggregates = clause < CLAUSE_HAVING;
        if (!is_empty(select->clauses[clause]))
            add(p, &text, " %s",
                (clause == CLAUSE_GROUP ? group_clause : rewrite)(p, select->clauses[clause]));
    }
    return text.data;
}

static const char *qualifying_key(Parser *p, const Select *select)
{
    Span condition = select->clauses[CLAUSE_QUALIFY];

    condition.from++;
    return format(p, "aisle.qualify(%s)", rewrite_nonempty(p, condition, "a condition"));
}

static const char *sampled(Parser *p, const Select *select, const char *query)
{
    Span outer = focus(p, select->clauses[CLAUSE_SAMPLE]);

    if (select->top || p->end - p->at != 2 || memchr(peek(p, 1).text, '.', peek(p, 1).length))
        refuse(p, "SAMPLE is supported only with one count of rows");
    p->at++;

    long count = take_count(p, 100000000000000000);
    focus(p, outer);
    return format(p, "SELECT * FROM (SELECT * FROM (%s) AS source ORDER BY random() LIMIT %ld) AS sample",
                  query, count);
}

static void refuse_next_statement(Parser *p)
{
    size_t from = p->at++;

    until(p, "CREATE #w", "SELECT|SEL");
    if (sees(p, "CREATE") && !token_is(previous(p), "AS"))
        mistake(p, "a semicolon is missing before CREATE");
    p->at = from;
}

const char *take_select(Parser *p)
{
    struct Alias *outer_aliases = p->aliases;
    bool outer_bars_aggregates = p->bars_aggregates;
    Select select = {0};

    p->aliases = NULL;
    p->bars_aggregates = false;
    refuse_next_statement(p);
    take_head(p, &select);
    take_clauses(p, &select);

    bool qualifies = !is_empty(select.clauses[CLAUSE_QUALIFY]),
         samples = !is_empty(select.clauses[CLAUSE_SAMPLE]);
    const char *query = select_body(p, &select, select.is_distinct && !qualifies), *keys = NULL;
    Span outer = focus(p, select.clauses[CLAUSE_ORDER]);

    if (take(p, "ORDER BY"))
        keys = take_sort_keys(p, true);
    expect_end(p);
    focus(p, outer);
    if (qualifies) {
        query = format(p, "%s ORDER BY %s", query, qualifying_key(p, &select));
        if (select.is_distinct) {
            query = format(p, "SELECT DISTINCT * FROM (%s) AS qualified", query);
        } else if (keys && !select.is_in_set && !samples) {
            query = format(p, "%s, %s", query, keys);
            keys = NULL;
        }
    }
    if (samples)
        query = sampled(p, &select, query);
    /* In a set operation the last ORDER BY is the whole's. */
    if (select.is_in_set && (qualifies || select.top)) {
        query = format(p, "(%s %s)", query, select.top ? select.top : "");
        select.top = NULL;
    }
    if (keys)
        query = format(p, "%s ORDER BY %s", query, keys);
    p->aliases = outer_aliases;
    p->bars_aggregates = outer_bars_aggregates;
    return select.top ? format(p, "%s %s", query, select.top) : query;
}
