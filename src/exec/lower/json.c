/*
 * json.c
 *    The operators that take jsonb apart, or look into it.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "utils/array.h"
#include "utils/fmgroids.h"

#include "engine/term/json.h"
#include "exec/lower/host.h"

#define MOST_PATH_STEPS 16

static Term *text_of(Lowering *lowering, Value member)
{
    Var *var = makeVar(1, 1, JSONBOID, -1, InvalidOid, 0);
    CoerceViaIO *cast = makeNode(CoerceViaIO);
    Term *text = term_json_text(lowering->job, member.term);

    cast->arg = (Expr *)var;
    cast->resulttype = TEXTOID;
    text->fallback = host_apply(lowering, (Expr *)cast, list_make1(var), &member).term;
    return text;
}

static Value or_null(Lowering *lowering, Term *member, bool as_text)
{
    Job *job = lowering->job;
    Value shared = value_share(lowering, bytes_value(member));
    Term *result = term_if(job, term_json_is_present(job, shared.term, as_text),
                           as_text ? text_of(lowering, shared) : shared.term, term_null(job, VALUE_BYTES));

    return bytes_value(term_sharing(lowering, shared, bytes_value(member), result));
}

/* A step that begins with a letter is no array's index, so it can only be a key. */
static Value lower_path(Lowering *lowering, List *args, bool as_text)
{
    ColumnType text = column_type_of(TEXTOID, InvalidOid);
    Datum path, *steps;
    bool is_null, *nulls;
    int count;

    if (!constant_datum(lowering, lsecond(args), &path, &is_null) || is_null)
        return NO_VALUE;
    deconstruct_array(DatumGetArrayTypeP(path), TEXTOID, -1, false, TYPALIGN_INT, &steps, &nulls, &count);
    if (count == 0 || count > MOST_PATH_STEPS)
        return NO_VALUE;

    Term *member = lower_expression(lowering, linitial(args)).term;
    for (int i = 0; i < count; i++) {
        Bytes key = nulls[i] ? EMPTY_BYTES : column_bytes_from_datum(&text, steps[i]);

        if (key.length == 0 || key.data[0] < 'A' || key.data[0] > 'z')
            return NO_VALUE;
        member = term_json_member(lowering->job, member, term_bytes(lowering->job, key));
    }
    return or_null(lowering, member, as_text);
}

static Term *lower_containment(Lowering *lowering, List *args, int whole)
{
    Term **terms = lower_terms(lowering, args), *pattern = terms[!whole];

    return term_is_constant(pattern) && pattern->bytes.length <= LONGEST_JSON_PATTERN
               ? term_json_contains(lowering->job, terms[whole], pattern)
               : NULL;
}

Value lower_json_function(Lowering *lowering, Oid function, List *args)
{
    Term **terms;

    switch (function) {
    case F_JSONB_OBJECT_FIELD:
    case F_JSONB_ARRAY_ELEMENT:
    case F_JSONB_OBJECT_FIELD_TEXT:
    case F_JSONB_ARRAY_ELEMENT_TEXT:
        terms = lower_terms(lowering, args);
        return or_null(lowering, term_json_member(lowering->job, terms[0], terms[1]),
                       function == F_JSONB_OBJECT_FIELD_TEXT || function == F_JSONB_ARRAY_ELEMENT_TEXT);
    case F_JSONB_EXTRACT_PATH:
    case F_JSONB_EXTRACT_PATH_TEXT:
        return lower_path(lowering, args, function == F_JSONB_EXTRACT_PATH_TEXT);
    case F_JSONB_EXISTS:
        terms = lower_terms(lowering, args);
        return int_value(term_json_has_key(lowering->job, terms[0], terms[1]));
    case F_JSONB_CONTAINS:
    case F_JSONB_CONTAINED:
        return int_value(lower_containment(lowering, args, function == F_JSONB_CONTAINED));
    default:
        return NO_VALUE;
    }
}
