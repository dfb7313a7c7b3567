/*
 * expression.c
 *    Copies a run of tokens, and replaces what the vendor spells or means differently.
 *
 * It builds no tree, and leaves it to the server to find mistakes.  All that it tracks is where the latest
 * operand began, for the few constructs that stand after theirs.
 */
#include <string.h>

#include "dialect/grammar.h"

typedef struct Copy {
    Text text;
    size_t from;    /* the first token */
    size_t operand; /* where in the text the latest operand starts */
    size_t sum;     /* and the run of arithmetic that it is part of */
    size_t sign;    /* the latest + or - in that run, or 0 */
    bool is_after_operand;
} Copy;

typedef struct Replacement {
    const char *pattern;
    int dialects;
    const char *native;
    bool is_operand;
} Replacement;

static const Replacement replacements[] = {
    {"CURRENT DATE", DB2, "CURRENT_DATE", true},
    {"CURRENT TIME", DB2, "LOCALTIME(0)", true},
    {"CURRENT TIMESTAMP", DB2, "LOCALTIMESTAMP", true},
    {"CURRENT_TIMESTAMP", DB2 | NETEZZA, "LOCALTIMESTAMP", true},
    {"CURRENT USER", DB2, "CURRENT_USER", true},
    {"CURRENT SCHEMA|SQLID", DB2, "CURRENT_SCHEMA", true},
    {"CURRENT SERVER", DB2, "CURRENT_CATALOG", true},
    {"SYSIBM . SYSDUMMY1|DUAL", DB2, "aisle.sysdummy1", true},
    {"SESSION .", DB2, "pg_temp."},
    {"WITH UR|CS", DB2, ""},
    {"FOR READ|FETCH ONLY", DB2, ""},
    {"OPTIMIZE FOR #n ROW|ROWS", DB2, ""},
    {"DBC . TABLESIZEV|TABLESIZE", TERADATA, "aisle.dbc_tablesizev", true},
    {"DBC . INDICESV|INDICES", TERADATA, "aisle.dbc_indicesv", true},
    {"DBC . TABLESV|TABLES", TERADATA, "aisle.dbc_tablesv", true},
    {"^=", VENDORS, "<>"},
    {"NOT =", TERADATA, "<>"},
    {"**", TERADATA | NETEZZA | DB2, "^"},
    {"NE", TERADATA, "<>"},
    {"EQ", TERADATA, "="},
    {"LT", TERADATA, "<"},
    {"LE", TERADATA, "<="},
    {"GT", TERADATA, ">"},
    {"GE", TERADATA, ">="},
    {"MINUS", TERADATA | NETEZZA | DB2, "EXCEPT"},
    {"COUNT_BIG", DB2, "count", true},
};

static const char *const missing_constructs[] = {
    "RESET WHEN", "EXPAND ON", "CONNECT BY", "FINAL|OLD|NEW TABLE (", "WITH RR|RS USE", NULL};

static const char *const missing_teradata_constructs[] = {
    "SAMPLE RANDOMIZED|WITH|WHEN", "PIVOT|UNPIVOT (", "#w ( ON",
    "?CURRENT|SEQUENCED|NONSEQUENCED VALIDTIME|TRANSACTIONTIME", NULL};

static const char netezza_views[] =
    "_V_TABLE|_V_TABLE_DIST_MAP|_V_TABLE_ORGANIZE_COLUMN|_V_TABLE_STORAGE_STAT|"
    "_V_DSLICE|_V_RELATION_COLUMN|_V_RELATION_KEYDATA|_V_DUAL";

const char duration_units[] =
    "YEAR|YEARS|MONTH|MONTHS|DAY|DAYS|HOUR|HOURS|MINUTE|MINUTES|SECOND|SECONDS|MICROSECOND|MICROSECONDS";

/* Words after which an operand is still to come. */
static const char keywords[] =
    "AND|OR|NOT|IN|IS|AS|ON|BY|CASE|WHEN|THEN|ELSE|FROM|JOIN|WHERE|HAVING|BETWEEN|LIKE|"
    "SELECT|DISTINCT|ALL|ANY|SOME|EXISTS|VALUES|SET|USING|OVER|INTO|UNION|EXCEPT|INTERSECT";

bool ends_operand(Token token)
{
    return token.kind != TOKEN_SYMBOL && !token_among(token, keywords);
}

const char *rewrite_name(Parser *p, Token token)
{
    return is_plain_word(token) ? spelling(p, token) : quoted_name(p, folded_name(p, token));
}

static bool is_arithmetic(Token token)
{
    return token_among(token, "+|-|*|/|**|.|::");
}

/* Keeps the user's line breaks and indentation, but no comment. */
static void add_gap(Parser *p, Copy *copy)
{
    const char *start = previous(p).text + previous(p).length;
    size_t length = peek(p, 0).text - start;

    if (p->at == copy->from)
        return;
    if (memchr(start, '-', length) || memchr(start, '/', length))
        add_bytes(p, &copy->text, memchr(start, '\n', length) ? "\n" : " ", 1);
    else
        add_bytes(p, &copy->text, start, length);
}

/* No column tells the server how to compare a string with another, or with a function's result. */
static const char *compared_string(Parser *p, Token token)
{
    const char *native = spelling(p, token);
    bool faces_string = sees(p, "=|<>|!=|^=|NE|EQ #s") || sees(p, "?NOT IN ( #s");
    bool starts_condition =
        p->at >= 2 && token_among(p->tokens[p->at - 2], "(|WHERE|AND|OR|NOT|ON|WHEN|HAVING");

    if (speaks(p, TERADATA) && faces_string && starts_condition && !sees(p, "#v #s (|::"))
        return format(p, "aisle.padded(%s) COLLATE aisle.%s", native,
                      p->options.ansi_mode ? "case_specific" : "case_blind");

    bool follows_call = p->at >= 3 && sees_at(p, p->at - 3, ") =|<>|!=|^=|<|>|<=|>=");
    return speaks(p, TERADATA | DB2) && follows_call && token.length > 2 &&
                   token.text[token.length - 2] == ' '
               ? format(p, "aisle.padded(%s)", native)
               : native;
}

static const char *take_string(Parser *p)
{
    Token token = peek(p, 0);
    const char *moment = take_moment(p);

    if (moment)
        return moment;
    p->at++;
    if (speaks(p, TERADATA) && take(p, "XB|XBV|XBF"))
        return format(p, "decode(%s, 'hex')", spelling(p, token));
    if (speaks(p, TERADATA) && take(p, "XC|XCV|XCF"))
        return format(p, "convert_from(decode(%s, 'hex'), 'LATIN1')", spelling(p, token));
    if (speaks(p, DB2) && (*token.text == 'X' || *token.text == 'x'))
        return format(p, "decode(%s, 'hex')", spelling(p, token) + 1);
    return compared_string(p, token);
}

static const char *take_replacement(Parser *p, bool *is_operand)
{
    for (const Replacement *each = replacements; each < replacements + COUNT_OF(replacements); each++) {
        if (speaks(p, each->dialects) && take(p, each->pattern)) {
            *is_operand = each->is_operand;
            return each->native;
        }
    }
    return NULL;
}

/* Netezza's hidden column, which a table's name may qualify. */
static const char *take_data_slice(Parser *p)
{
    const char *table = sees(p, "#w . DATASLICEID") ? format(p, "%s.", take_name(p)) : "";

    return take(p, "?. DATASLICEID") ? format(p, "aisle.datasliceid(%stableoid, %sctid)", table, table)
                                     : NULL;
}

static const char *take_netezza_name(Parser *p)
{
    const char *source = take_external_source(p, NULL);

    if (source)
        return source;
    if (sees(p, "#w . . #w") && token_among(peek(p, 3), netezza_views))
        p->at += 3;
    if (take(p, netezza_views))
        return format(p, "aisle.%s", spelling(p, previous(p)));
    if (sees(p, "#w . . #w"))
        return take_table_name(p).sql;
    if (sees(p, "ROWID|CREATEXID|DELETEXID") && !token_is(previous(p), "AS"))
        refuse(p, "the hidden column %s is not supported", spelling(p, peek(p, 0)));
    return token_is(previous(p), "AS") ? NULL : take_data_slice(p);
}

/* Teradata's aggregates take the whole partition where PostgreSQL's would stop at the current row. */
static const char *take_window(Parser *p)
{
    size_t call = token_is(previous(p), ")") ? p->partners[p->at - 1] : 0;
    bool is_aggregate =
        speaks(p, TERADATA) && call > 0 && token_among(p->tokens[call - 1], "SUM|AVG|COUNT|MIN|MAX");

    p->at++;

    Span window = take_group(p), outer = focus(p, window);
    until(p, "ORDER BY");
    bool is_ordered = !at_end(p);
    until(p, "ROWS|RANGE");
    bool needs_frame = is_aggregate && is_ordered && at_end(p);
    focus(p, outer);
    return format(p, "OVER (%s%s)", rewrite(p, window),
                  needs_frame ? " ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING" : "");
}

static bool is_todays_date(const Parser *p, const Copy *copy)
{
    return speaks(p, TERADATA) && sees(p, "DATE") && !sees(p, "DATE #s") && !sees(p, "DATE (|.") &&
           !copy->is_after_operand && !token_among(previous(p), "AS|::");
}

/* What starts with a word or symbol that is not after a dot, or NULL. */
static const char *take_construct(Parser *p, const Copy *copy, bool *is_operand)
{
    const char *native;

    refuse_any(p, missing_constructs);
    if (speaks(p, TERADATA))
        refuse_any(p, missing_teradata_constructs);
    if (token_is(previous(p), "::") && sees_vendor_type(p))
        return take_type(p).sql;
    if ((native = take_cast(p)) || (native = take_function(p)) ||
        (!copy->is_after_operand && (native = take_alias(p))) ||
        (speaks(p, NETEZZA) && (native = take_netezza_name(p))) || (native = take_replacement(p, is_operand)))
        return native;
    if (speaks(p, DB2) && sees(p, "SYSIBM|SYSCAT|SYSSTAT|SYSIBMADM . #w") && !sees(p, "#q ("))
        refuse(p, "Db2's catalog view %s.%s is not supported; see aisle.tables", spelling(p, peek(p, 0)),
               spelling(p, peek(p, 2)));
    if (sees(p, "SELECT") || (speaks(p, TERADATA) && sees(p, "SEL")))
        return take_select(p);
    if (sees(p, "ORDER BY"))
        return take_order(p);
    if (sees(p, "OVER ("))
        return take_window(p);
    if (take(p, "NEXT VALUE FOR") || (speaks(p, DB2) && take(p, "NEXTVAL FOR")))
        return format(p, "nextval(%s)", regclass(p, take_table_name(p)));
    if (is_todays_date(p, copy) && take(p, "DATE"))
        return "CURRENT_DATE";
    if (speaks(p, TERADATA) && sees(p, "ANY|ALL|SOME (") && token_is(previous(p), "LIKE") &&
        !sees_query(p, p->at + 1)) {
        const char *quantifier = spelling(p, p->tokens[p->at++]);
        return format(p, "%s (ARRAY[%s])", quantifier, rewrite(p, take_group(p)));
    }
    *is_operand = false;
    if (speaks(p, TERADATA) && copy->is_after_operand && take(p, "MOD"))
        return "%";
    /* PostgreSQL's own operator would drop the blanks at the end of each side. */
    if (speaks(p, TERADATA | DB2) &&
        (token_is(peek(p, 0), "||") || (copy->is_after_operand && sees(p, "CONCAT")))) {
        p->at++;
        return " OPERATOR(aisle.||) ";
    }
    return NULL;
}

static const char *take_plain(Parser *p, bool *is_operand)
{
    Token token = peek(p, 0);

    *is_operand = ends_operand(token);
    if (token.kind == TOKEN_STRING)
        return take_string(p);
    if (sees(p, "(")) {
        bool barred = p->bars_aggregates;

        p->bars_aggregates |= sees_aggregate_arguments(p);

        bool is_list = token_is(previous(p), "IN") && !sees_query(p, p->at);
        const char *inside = is_list ? rewrite_lists(p, take_group(p), 0) : rewrite(p, take_group(p));
        p->bars_aggregates = barred;
        *is_operand = true;
        return format(p, "(%s)", inside);
    }

    const char *native = is_name(token) ? rewrite_name(p, token) : spelling(p, token);
    p->at++;
    return native;
}

/* The text from this offset on, which is taken out of the copy. */
static const char *cut(Parser *p, Copy *copy, size_t offset)
{
    const char *end = format(p, "%s", copy->text.data + offset);

    copy->text.data[copy->text.length = offset] = '\0';
    return end;
}

/* Db2's "day + 3 MONTHS" and Teradata's "day + INTERVAL '3' MONTH" are dates if day is. */
static bool sees_duration(const Parser *p, const Copy *copy)
{
    if (copy->sign <= copy->sum)
        return false;
    if (speaks(p, TERADATA))
        return p->at >= 3 && sees_at(p, p->at - 3, "+|- INTERVAL #s YEAR|MONTH|DAY") &&
               !sees(p, "#w TO|*|/|(");
    return speaks(p, DB2) && previous(p).kind != TOKEN_STRING && sees(p, duration_units);
}

static void take_duration(Parser *p, Copy *copy)
{
    const char *amount = cut(p, copy, copy->sign), *base = cut(p, copy, copy->sum),
               *unit = spelling(p, peek(p, 0));

    if (speaks(p, TERADATA))
        add(p, &copy->text, "aisle.shifted(%s, interval '0' %s %s)", base, amount, unit);
    else
        add(p, &copy->text, "aisle.shifted(%s, (%s) * interval '1 %s')", base, amount, unit);
    copy->operand = copy->sum;
    copy->sign = 0;
    p->at++;
}

static void take_checked_like(Parser *p, Copy *copy)
{
    const char *subject = cut(p, copy, copy->operand), *negation = take(p, "NOT") ? "NOT " : "";

    expect(p, "LIKE #s");
    add(p, &copy->text, "%saisle.is_like(%s, %s)", negation, subject, spelling(p, previous(p)));
}

/* Marks what could be the second of two dates, whose difference Db2 gives as the number YYYYMMDD. */
static bool take_subtrahend(Parser *p, Copy *copy)
{
    size_t from = p->at;

    if (!speaks(p, DB2) || !take(p, "-"))
        return false;

    bool is_whole = take(p, "CURRENT DATE") || take(p, "DATE #s") ||
                    take(p, "DATE|MIN|MAX|COALESCE|CAST #(") ||
                    (!sees(p, "CASE|NULL|CURRENT|NEXT|NEXTVAL|INTERVAL") && take(p, "#q"));
    if (!is_whole || sees(p, "(|*|/|%|**|::|[|OVER|FILTER") || sees(p, "#s") || sees(p, duration_units)) {
        p->at = from;
        return false;
    }
    add(p, &copy->text, " - ");
    copy->operand = copy->text.length;
    add(p, &copy->text, "aisle.subtrahend(%s)", rewrite(p, (Span){from + 1, p->at}));
    return true;
}

static bool take_postfix(Parser *p, Copy *copy)
{
    if (!copy->is_after_operand)
        return false;
    if (p->is_in_check && speaks(p, TERADATA) && sees(p, "?NOT LIKE #s") &&
        !sees(p, "?NOT LIKE #s ESCAPE|(") && !token_is(peek(p, 2 + sees(p, "NOT")), "||")) {
        take_checked_like(p, copy);
        return true;
    }
    if (sees_duration(p, copy)) {
        take_duration(p, copy);
        return true;
    }
    if (!sees_conversion(p))
        return take_subtrahend(p, copy);
    if (token_is(previous(p), "END"))
        refuse(p, "a conversion after CASE is not supported; put the CASE in parentheses");

    const char *converted = take_conversion(p, cut(p, copy, copy->operand));
    add(p, &copy->text, "%s", converted);
    return true;
}

static void take_next(Parser *p, Copy *copy)
{
    Token token = peek(p, 0), before = p->at > copy->from ? previous(p) : (Token){0};
    bool is_dotted = token_is(before, "."), is_operand = true;
    bool is_call = copy->is_after_operand && (token_is(token, "(") || token.kind == TOKEN_STRING);

    add_gap(p, copy);
    if (!is_dotted && !is_call && !is_arithmetic(token)) {
        copy->operand = copy->text.length;
        if (!is_arithmetic(before)) {
            copy->sum = copy->text.length;
            copy->sign = 0;
        }
    }
    if (copy->is_after_operand && token_among(token, "+|-"))
        copy->sign = copy->text.length;
    add_mark(p, &copy->text, token);

    bool may_differ = !is_dotted && (is_name(token) || (token.kind == TOKEN_SYMBOL && token.length == 2));
    const char *native = may_differ ? take_construct(p, copy, &is_operand) : NULL;
    if (!native)
        native = take_plain(p, &is_operand);
    add_bytes(p, &copy->text, native, strlen(native));
    copy->is_after_operand = is_operand;
}

const char *rewrite(Parser *p, Span span)
{
    Span outer = focus(p, span);
    Copy copy = {.from = span.from};

    /* Each level of parentheses may pass through here three times. */
    if (++p->depth > 3 * DIALECT_MAX_DEPTH + 3)
        refuse_limit(p, "the statement nests too deeply");
    while (!at_end(p))
        if (!take_postfix(p, &copy))
            take_next(p, &copy);
    p->depth--;
    focus(p, outer);
    return text_of(copy.text);
}

const char *rewrite_check(Parser *p, Span span)
{
    p->is_in_check = true;

    const char *condition = rewrite_nonempty(p, span, "a condition");
    p->is_in_check = false;
    return condition;
}

const char *rewrite_nonempty(Parser *p, Span span, const char *wanted)
{
    if (span.from == span.to) {
        p->at = span.from;
        unexpected(p, wanted);
    }
    return rewrite(p, span);
}
