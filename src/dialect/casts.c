/*
 * casts.c
 *    CAST, and Teradata's conversions in parentheses after a value.
 */
#include <string.h>
#include <strings.h>

#include "dialect/grammar.h"

typedef struct Target {
    Type type; /* with no SQL if only attributes are given */
    const char *date_format;
    const char *collation;
    const char *name;
    bool is_uppercase, has_format;
} Target;

/* For to_date(), or NULL.  Which century two digits stand for is a setting of each Teradata system. */
static const char *date_format(Parser *p, const char *vendors)
{
    const char *native = native_time_format(p, vendors);

    return native && strstr(native, "YYYY") ? native : NULL;
}

/* A format matters only on the way from a string to a date or time, or from anything to a string. */
static void take_format(Parser *p, Target *target)
{
    const char *vendors = contents(p, peek(p, 1));
    bool is_iso = strncasecmp(vendors, "YYYY-MM-DD", 10) == 0;
    TypeKind kind = target->type.kind;

    if ((p->string_casts > 0 || is_string_type(target->type)) && !(is_iso && !vendors[10]) &&
        strncasecmp(vendors, "X(", 2) != 0)
        refuse(p, "FORMAT is not supported on the way to a string; use to_char()");
    if (kind == TYPE_DATE && !is_iso && !(target->date_format = date_format(p, vendors)))
        refuse(p, "this FORMAT is not supported for a date; use to_date()");
    if (kind == TYPE_TIMESTAMP && !is_iso)
        refuse(p, "this FORMAT is not supported for a timestamp; use to_timestamp()");
    target->has_format = true;
    p->at += 2;
}

static Target take_target(Parser *p, bool needs_type)
{
    Target target = {0};

    while (!at_end(p)) {
        if (!target.type.sql && (needs_type || sees_vendor_type(p)))
            target.type = take_type(p);
        else if (!speaks(p, TERADATA))
            unexpected(p, ")");
        else if (sees(p, "FORMAT #s"))
            take_format(p, &target);
        else if (take(p, "NOT CASESPECIFIC|CS"))
            target.collation = "case_blind";
        else if (take(p, "CASESPECIFIC|CS"))
            target.collation = "case_specific";
        else if (take(p, "UPPERCASE|UC"))
            target.is_uppercase = true;
        else if (take(p, "NAMED"))
            target.name = take_name(p);
        else if (!take(p, ",") && !take(p, "TITLE #s") && !take(p, "CHARACTER SET #w"))
            unexpected(p, "a type or an attribute");
    }
    return target;
}

/* Teradata and Db2 cut a fraction off where PostgreSQL rounds it. */
static const char *converted(Parser *p, const char *value, Target target, bool is_untyped)
{
    Type type = target.type;

    if (target.date_format)
        value = format(p, "aisle.formatted_date(%s, %s)", value, literal(p, target.date_format));
    else if (type.kind == TYPE_INTEGER && speaks(p, TERADATA | DB2) && !is_untyped)
        value = format(p, "aisle.truncated(%s)", value);
    else if (type.kind == TYPE_DECIMAL && type.length > 0 && speaks(p, TERADATA | DB2) && !is_untyped)
        value = format(p, "aisle.%s(%s, %ld)", speaks(p, DB2) ? "truncated" : "rounded_to_even", value,
                       type.scale);
    if (type.sql)
        value = format(p, "CAST(%s AS %s)", value, type.sql);
    if (target.is_uppercase)
        value = format(p, "upper(%s)", value);
    if (target.collation)
        value = format(p, "(%s COLLATE aisle.%s)", value, target.collation);
    return target.name ? format(p, "%s AS %s", value, target.name) : value;
}

/* A column becomes a string by its FORMAT: see extension/vendor/formats.c. */
static const char *in_own_format(Parser *p, const char *value, Token last, Target target)
{
    bool may_be_column = is_name(last) && !token_among(last, "NULL|END");

    return speaks(p, TERADATA) && is_string_type(target.type) && may_be_column && !target.has_format
               ? format(p, "aisle.formatted(%s)", value)
               : value;
}

const char *take_cast(Parser *p)
{
    if (!sees(p, "CAST ("))
        return NULL;
    p->at++;

    Span outer = focus(p, take_group(p));
    bool is_untyped = sees(p, "NULL AS") || (peek(p, 0).kind == TOKEN_PARAMETER && sees(p, "#v AS"));
    Span operand = until(p, "AS");

    expect(p, "AS");

    Target target =
        take_target(p, !speaks(p, TERADATA) || !sees(p, "FORMAT|TITLE|NOT|CASESPECIFIC|UPPERCASE"));
    bool is_moment = !target.has_format && is_moment_type(target.type);

    p->string_casts += is_string_type(target.type);
    const char *value = is_moment ? rewrite_as_moment(p, operand) : rewrite_nonempty(p, operand, "a value");
    p->string_casts -= is_string_type(target.type);
    value = in_own_format(p, value, p->tokens[operand.to - 1], target);
    focus(p, outer);
    return converted(p, value, target, is_untyped);
}

bool sees_conversion(const Parser *p)
{
    if (!speaks(p, TERADATA) || !sees(p, "( #w"))
        return false;
    if (sees(p, "( FORMAT|TITLE #s") || sees(p, "( NAMED #w") ||
        sees(p, "( ?NOT CASESPECIFIC|CS|UPPERCASE|UC )|,") ||
        sees(
            p,
            "( INTEGER|INT|SMALLINT|BIGINT|BYTEINT|FLOAT|DECIMAL|DEC|NUMERIC|CHAR|CHARACTER|VARCHAR ?#( )|,"))
        return true;
    /* After a name, these words may be a function's arguments. */
    return sees(p, "( DATE|TIME|TIMESTAMP ?#( ?, FORMAT") ||
           (!is_name(previous(p)) && sees(p, "( DATE|TIME|TIMESTAMP ?#( )"));
}

const char *take_conversion(Parser *p, const char *operand)
{
    size_t last = p->at - 1;
    bool has_format = token_is(p->tokens[last], ")") && sees_at(p, p->partners[last], "( ?DATE ?, FORMAT");
    Span outer = focus(p, take_group(p));
    Target target = take_target(p, false);

    if (has_format && is_string_type(target.type)) {
        focus(p, (Span){p->partners[last], outer.to});
        refuse(p, "FORMAT is not supported on the way to a string; use to_char()");
    }
    focus(p, outer);
    return converted(p, in_own_format(p, operand, p->tokens[last], target), target, false);
}
