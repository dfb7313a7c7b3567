/*
 * functions.c
 *    The vendors' functions that PostgreSQL lacks, or has with another meaning.
 */
#include "dialect/grammar.h"

#define ANY_NUMBER (-1)

typedef struct Function {
    const char *names;
    int dialects;
    int argument_count;
    const char *native; /* %1 to %3 are arguments, %* is all of them, and %0 is the name */
} Function;

static const Function functions[] = {
    {"NVL", VENDORS, ANY_NUMBER, "coalesce(%*)"},
    {"VALUE", DB2, ANY_NUMBER, "coalesce(%*)"},
    {"IFNULL", DB2 | OMNIDEX, 2, "coalesce(%*)"},
    {"ISNULL", NETEZZA, 2, "coalesce(%*)"},
    {"NVL2", VENDORS, 3, "CASE WHEN (%1) IS NOT NULL THEN %2 ELSE %3 END"},
    {"ZEROIFNULL", TERADATA, 1, "coalesce(%1, 0)"},
    {"NULLIFZERO", TERADATA, 1, "nullif(%1, 0)"},
    {"ADD_MONTHS", TERADATA, 2, "aisle.shifted(%1, (%2) * interval '1 month')"},
    {"ADD_MONTHS", NETEZZA | DB2, 2, "aisle.add_months(%*)"},
    {"YEAR|MONTH|DAY|HOUR|MINUTE|QUARTER", TERADATA | DB2, 1, "extract(%0 FROM %1)::integer"},
    {"DAYS", DB2, 1, "((%1)::date - DATE '0001-01-01' + 1)"},
    {"LENGTH", DB2, 1, "length(aisle.padded(%1))"},
    {"CHAR_LENGTH|CHARACTER_LENGTH", TERADATA | DB2, 1, "length(aisle.padded(%1))"},
    {"CHARS|CHARACTERS", TERADATA, 1, "length(aisle.padded(%1))"},
    {"OREPLACE", TERADATA, 3, "replace(aisle.padded(%1) COLLATE aisle.case_specific, %2, %3)"},
    {"INDEX", TERADATA, 2, "strpos(aisle.padded(%1), %2)"},
    {"POSSTR", DB2, 2, "strpos(aisle.padded(%1), %2)"},
    {"LOCATE", DB2, 2, "strpos(aisle.padded(%2), %1)"},
    {"CONCAT", DB2, 2, "((%1) OPERATOR(aisle.||) (%2))"},
    {"SUBSTR|SUBSTRING", TERADATA | DB2, 2, "aisle.substr(%*)"},
    {"SUBSTR|SUBSTRING", TERADATA | DB2, 3, "aisle.substr(%*)"},
    {"UPPER|UCASE", TERADATA | DB2, 1, "upper(aisle.padded(%1))::bpchar"},
    {"LOWER|LCASE", TERADATA | DB2, 1, "lower(aisle.padded(%1))::bpchar"},
    {"INT|INTEGER|SMALLINT|BIGINT", DB2, 1, "aisle.truncated(%1)::%0"},
    {"DOUBLE", DB2, 1, "(%1)::double precision"},
    {"DECIMAL|DEC", DB2, 3, "aisle.truncated(%1, %3)::numeric(%2, %3)"},
    {"PERIOD", TERADATA, 2, "aisle.period(%*)"},
    {"BEGIN", TERADATA, 1, "lower(%1)"},
    {"END", TERADATA, 1, "upper(%1)"},
    {"RANDOM", TERADATA, 2, "((%1) + floor(random() * ((%2) - (%1) + 1.0)))::integer"},
    {"HASHROW", TERADATA, ANY_NUMBER, "aisle.hashrow(%*)"},
    {"HASHBUCKET|HASHAMP", TERADATA, ANY_NUMBER, "aisle.%0(%*)"},
};

/* The cursor is at the function's name. */
static int count_arguments(Parser *p)
{
    Span outer = focus(p, (Span){p->at + 2, p->partners[p->at + 1]});
    int count = !at_end(p);

    for (until(p, ","); take(p, ","); until(p, ","))
        count++;
    focus(p, outer);
    return count;
}

static const char **take_arguments(Parser *p, int count)
{
    const char **arguments = allocate(p, (count + 1) * sizeof *arguments);

    arguments[0] = spelling(p, peek(p, 0));
    p->at += 2;
    for (int i = 1; i <= count; i++) {
        arguments[i] = rewrite_nonempty(p, until(p, ","), "an argument");
        take(p, ",");
    }
    expect(p, ")");
    return arguments;
}

static const char *take_listed(Parser *p, const Function *function, int count)
{
    const char **arguments = take_arguments(p, count);
    Text text = {0};

    for (const char *c = function->native; *c; c++) {
        if (*c != '%') {
            add_bytes(p, &text, c, 1);
        } else if (*++c != '*') {
            add(p, &text, "%s", arguments[*c - '0']);
        } else {
            for (int i = 1; i <= count; i++)
                add(p, &text, "%s%s", i > 1 ? ", " : "", arguments[i]);
        }
    }
    return text.data;
}

/* Here a null matches a null. */
static const char *take_decode(Parser *p, int count)
{
    const char **arguments = take_arguments(p, count);
    Text text = {0};

    add(p, &text, "CASE");
    for (int i = 2; i < count; i += 2)
        add(p, &text, " WHEN (%s) IS NOT DISTINCT FROM (%s) THEN %s", arguments[1], arguments[i],
            arguments[i + 1]);
    if (count % 2 == 0)
        add(p, &text, " ELSE %s", arguments[count]);
    add(p, &text, " END");
    return text.data;
}

/* The maximum only tells the argument's type, and is gone once the call is inlined. */
static const char *take_db2_average(Parser *p)
{
    size_t from = ++p->at;

    take(p, "#(");
    take(p, "OVER #(");

    const char *call = rewrite(p, (Span){from, p->at});
    return format(p, "aisle.avg(avg%s, max%s)", call, call);
}

/* The column only names the table. */
static const char *take_row_place(Parser *p)
{
    expect(p, "#w (");

    const char *table = take_table_name(p).schema;
    expect(p, ")");
    table = table ? format(p, "%s.", table) : "";
    return format(p, "aisle.dbpartitionnum(%stableoid, %sctid)", table, table);
}

static const char *take_substring(Parser *p)
{
    p->at++;

    Span outer = focus(p, take_group(p));
    Text call = {0};

    add(p, &call, "aisle.substr(%s", rewrite_nonempty(p, until(p, "FROM|FOR"), "a string"));
    add(p, &call, ", %s", take(p, "FROM") ? rewrite_nonempty(p, until(p, "FOR"), "a position") : "1");
    if (take(p, "FOR"))
        add(p, &call, ", %s", rewrite_nonempty(p, rest(p), "a length"));
    focus(p, outer);
    return format(p, "%s)", call.data);
}

const char *take_function(Parser *p)
{
    if (!sees(p, "#w (") || token_among(previous(p), "AS|::|INTO|TABLE"))
        return NULL;
    if (sees(p, "END") && (ends_operand(previous(p)) || token_is(previous(p), ")")) &&
        !token_is(previous(p), "SEL"))
        return NULL; /* of a CASE */
    if (speaks(p, DB2) && sees(p, "DATE|TIME|TIMESTAMP ( #s )")) {
        const char *type = spelling(p, p->tokens[p->at++]);

        return format(p, "CAST(%s AS %s)", rewrite_as_moment(p, take_group(p)), type);
    }
    if (speaks(p, DB2) && sees(p, "AVG"))
        return take_db2_average(p);
    if (speaks(p, DB2) && sees(p, "HASHEDVALUE"))
        refuse(p, "HASHEDVALUE is not supported; aisle.hashrow() of the key's columns gives the slot");
    if (speaks(p, DB2) && sees(p, "DBPARTITIONNUM|NODENUMBER"))
        return take_row_place(p);
    if (sees(p, "EXTRACT ( YEAR|MONTH|DAY|HOUR|MINUTE FROM")) {
        const char *field = spelling(p, peek(p, 2));

        p->at++;

        Span source = take_group(p);
        source.from += 2;
        return format(p, "extract(%s FROM %s)::integer", field, rewrite(p, source));
    }

    int count = count_arguments(p);
    if (count == 1 && speaks(p, TERADATA | DB2) && sees(p, "SUBSTRING"))
        return take_substring(p);
    if (count >= 3 && sees(p, "DECODE"))
        return take_decode(p, count);
    for (const Function *each = functions; each < functions + COUNT_OF(functions); each++)
        if (speaks(p, each->dialects) && sees(p, each->names) &&
            (each->argument_count == count || each->argument_count == ANY_NUMBER))
            return take_listed(p, each, count);
    return NULL;
}
