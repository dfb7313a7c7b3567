/*
 * json.c
 *    The operators that take jsonb apart, or look into it, and its casts.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "engine/term/json.h"
#include "exec/lower/host.h"

#define MOST_PATH_STEPS 16
#define MOST_KEYS 64
#define MOST_INDEX_DIGITS 9

Term *json_text(Lowering *lowering, Term *document, bool bare)
{
    return host_cast_fallback(lowering, term_json_text(lowering->job, document, bare), JSONBOID, TEXTOID)
        .term;
}

/* NULL if the step might be an index, but is not a plain one. */
static Term *take_step(Job *job, Term *document, Term *step)
{
    char *text = pnstrdup((const char *)step->bytes.data, step->bytes.length);
    size_t sign = text[0] == '-', digits = strspn(text + sign, "0123456789");

    if (text[0] >= 'A' && text[0] <= 'z')
        return term_json_member(job, (Term *[]){document, step}, false);
    if (digits == 0 || digits > MOST_INDEX_DIGITS || text[sign + digits] != '\0')
        return NULL;
    return term_json_step(job, (Term *[]){document, step}, (int32)strtol(text, NULL, 10));
}

static Term *lower_path(Lowering *lowering, List *args, bool as_text)
{
    List *steps = constant_elements(lowering, lsecond(args), MOST_PATH_STEPS);
    Term *member = steps ? lower_expression(lowering, linitial(args)).term : NULL;

    for (int i = 0; member && i < list_length(steps); i++)
        member = take_step(lowering->job, member, list_nth(steps, i));
    return member && as_text ? json_text(lowering, member, true) : member;
}

static Term *lower_containment(Lowering *lowering, List *args, int whole)
{
    Term **terms = lower_terms(lowering, args), *pattern = terms[!whole];

    return term_is_constant(pattern) && pattern->bytes.length <= LONGEST_JSON_PATTERN
               ? term_json_contains(lowering->job, terms[whole], pattern)
               : NULL;
}

static Term *lower_key_tests(Lowering *lowering, List *args, TermForm and_or)
{
    List *keys = constant_elements(lowering, lsecond(args), MOST_KEYS);
    Value document = lower_expression(lowering, linitial(args)), shared = value_share(lowering, document);
    Term *tests[MOST_KEYS];

    for (int i = 0; i < list_length(keys); i++)
        tests[i] = term_json_has_key(lowering->job, shared.term, list_nth(keys, i));
    return keys ? term_sharing(lowering, shared, document,
                               term_junction(lowering->job, and_or, tests, list_length(keys)))
                : NULL;
}

static Value lower_cast(Lowering *lowering, Oid function, Expr *arg, JsonCast cast)
{
    ColumnType type = column_type_of(get_func_rettype(function), InvalidOid);

    return host_fallback(
        lowering,
        term_json_cast(lowering->job, lower_expression(lowering, arg).term, cast, datum_shape(&type)),
        function, InvalidOid);
}

static Term *lower_type_name(Lowering *lowering, Expr *arg)
{
    Job *job = lowering->job;
    Term **names = ARENA_ARRAY(job->arena, Term *, lengthof(json_type_names));

    for (size_t i = 0; i < lengthof(json_type_names); i++)
        names[i] = term_bytes(job, (Bytes){(const uint8 *)json_type_names[i], strlen(json_type_names[i])});
    return term_label(job, term_json_type(job, lower_expression(lowering, arg).term), names);
}

Value lower_json_function(Lowering *lowering, Oid function, List *args)
{
    Job *job = lowering->job;
    Term **terms;

    switch (function) {
    case F_JSONB_OBJECT_FIELD:
    case F_JSONB_ARRAY_ELEMENT:
        return bytes_value(term_json_member(job, lower_terms(lowering, args), false));
    case F_JSONB_OBJECT_FIELD_TEXT:
    case F_JSONB_ARRAY_ELEMENT_TEXT:
        return host_fallback(lowering, term_json_member(job, lower_terms(lowering, args), true), function,
                             InvalidOid);
    case F_JSONB_EXTRACT_PATH:
    case F_JSONB_EXTRACT_PATH_TEXT:
        return bytes_value(lower_path(lowering, args, function == F_JSONB_EXTRACT_PATH_TEXT));
    case F_JSONB_EXISTS:
        terms = lower_terms(lowering, args);
        return int_value(term_json_has_key(job, terms[0], terms[1]));
    case F_JSONB_EXISTS_ANY:
    case F_JSONB_EXISTS_ALL:
        return int_value(
            lower_key_tests(lowering, args, function == F_JSONB_EXISTS_ANY ? TERM_OR : TERM_AND));
    case F_JSONB_CONTAINS:
    case F_JSONB_CONTAINED:
        return int_value(lower_containment(lowering, args, function == F_JSONB_CONTAINED));
    case F_NUMERIC_JSONB:
        return lower_cast(lowering, function, linitial(args), JSON_TO_NUMERIC);
    case F_INT2_JSONB:
    case F_INT4_JSONB:
    case F_INT8_JSONB:
        return lower_cast(lowering, function, linitial(args), JSON_TO_INTEGER);
    case F_FLOAT8_JSONB:
        return lower_cast(lowering, function, linitial(args), JSON_TO_DOUBLE);
    case F_BOOL_JSONB:
        return lower_cast(lowering, function, linitial(args), JSON_TO_BOOLEAN);
    case F_JSONB_ARRAY_LENGTH:
        return lower_cast(lowering, function, linitial(args), JSON_TO_LENGTH);
    case F_JSONB_TYPEOF:
        return bytes_value(lower_type_name(lowering, linitial(args)));
    default:
        return NO_VALUE;
    }
}
