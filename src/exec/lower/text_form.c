/*
 * text_form.c
 *    Casts from text take the parsers of COPY, and so its allow-list of spellings.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"

#include "engine/term/digest.h"
#include "engine/term/numeric.h"
#include "engine/term/parse.h"
#include "engine/term/string_function.h"
#include "exec/copy/field_spec.h"
#include "exec/lower/datetime.h"
#include "exec/lower/host.h"
#include "exec/lower/text_form.h"
#include "pg/types.h"
#include "plan/build.h"

/* Of one kernel.  More make a deep expression for the host. */
#define MOST_PIECES 32

Term *lower_output(Lowering *lowering, Expr *arg)
{
    Oid type = exprType((Node *)arg);

    switch (type) {
    case INT2OID:
    case INT4OID:
    case INT8OID:
        return term_integer_to_text(lowering->job, lower_expression(lowering, arg).term);
    case NUMERICOID:
        return term_numeric_to_text(lowering->job,
                                    value_for_host(lowering, lower_expression(lowering, arg)).term);
    case UUIDOID:
        return term_uuid_to_text(lowering->job, lower_expression(lowering, arg).term);
    case JSONBOID:
        return json_text(lowering, lower_expression(lowering, arg).term, false);
    case DATEOID:
    case TIMESTAMPOID:
    case TIMESTAMPTZOID:
        return time_text(lowering, lower_expression(lowering, arg), type);
    default:
        return is_text_type(type) || type == UNKNOWNOID ? lower_expression(lowering, arg).term : NULL;
    }
}

Term *concatenated(Lowering *lowering, List *pieces)
{
    Term *terms[MOST_PIECES];
    Oid types[MOST_PIECES];
    int count = 0, taken = 0;

    /* The pieces of a piece join this kernel, which saves copying them twice. */
    for (; taken < list_length(pieces) && count < MOST_PIECES; taken++) {
        Term *piece = list_nth(pieces, taken);
        bool opens = term_is_concatenation(piece) && count + piece->arg_count <= MOST_PIECES;

        for (int i = 0; i < (opens ? piece->arg_count : 1); i++) {
            types[count] = TEXTOID;
            terms[count++] = opens ? piece->args[i] : piece;
        }
        if (taken == 0 && count == MOST_PIECES) {
            terms[0] = piece;
            count = 1;
        }
    }
    if (count < 2)
        return linitial(pieces);

    List *vars = variables_of_types(types, count);
    Expr *call = linitial(vars);

    for (int i = 1; i < count; i++)
        call = build_call(F_TEXTCAT, list_make2(call, list_nth(vars, i)));

    Term *whole = host_fallback_to(lowering, term_concatenate(lowering->job, terms, count), call, vars).term;
    return taken < list_length(pieces) ? concatenated(lowering, lcons(whole, list_copy_tail(pieces, taken)))
                                       : whole;
}

static Term *or_empty(Job *job, Term *text)
{
    return text->shape.nullable ? term_coalesce(job, (Term *[]){text, term_bytes(job, EMPTY_BYTES)}, 2)
                                : text;
}

/* `separator` is a constant, or NULL.  A piece that is not null brings one, and the first of those is cut
 * off. */
static Term *lower_concat(Lowering *lowering, Term *separator, List *args)
{
    Job *job = lowering->job;
    List *pieces = NIL;
    bool cuts = false;
    ListCell *cell;

    foreach (cell, args) {
        Term *piece = lower_output(lowering, lfirst(cell));

        if (!piece)
            return NULL;
        cuts |= separator && pieces == NIL && piece->shape.nullable;
        if (separator && (pieces != NIL || cuts))
            piece = concatenated(lowering, list_make2(separator, piece));
        pieces = lappend(pieces, or_empty(job, piece));
    }

    Term *whole = pieces ? concatenated(lowering, pieces) : NULL;
    return cuts ? term_string_function(job, STRING_SUBSTRING,
                                       (Term *[]){whole, term_integer(job, separator->bytes.length + 1)}, 2,
                                       false)
                : whole;
}

/* For a constant format whose only specifier is %s, once for each argument. */
static Term *lower_format(Lowering *lowering, List *args)
{
    Job *job = lowering->job;
    const Term *format = lower_expression(lowering, linitial(args)).term;
    const uint8 *at = format->bytes.data, *end = at + format->bytes.length, *percent;
    List *pieces = NIL;
    int used = 1;

    if (!term_is_constant(format))
        return NULL;
    for (; (percent = memchr(at, '%', (size_t)(end - at))); at = percent + 2) {
        bool is_literal = percent + 1 < end && percent[1] == '%';
        Term *piece = percent + 1 < end && percent[1] == 's' && used < list_length(args)
                          ? lower_output(lowering, list_nth(args, used++))
                          : NULL;

        if (!piece && !is_literal)
            return NULL;
        if (percent + is_literal > at)
            pieces = lappend(pieces, term_bytes(job, (Bytes){at, (size_t)(percent - at) + is_literal}));
        if (piece)
            pieces = lappend(pieces, or_empty(job, piece));
    }
    if (at < end)
        pieces = lappend(pieces, term_bytes(job, (Bytes){at, (size_t)(end - at)}));
    return pieces && used == list_length(args) ? concatenated(lowering, pieces) : NULL;
}

static const FieldSpec *spec_for(Oid type)
{
    FieldSpec *spec = palloc(sizeof(FieldSpec));

    *spec = field_spec_of(type, -1);
    if (spec->type == FIELD_TIMESTAMPTZ)
        field_spec_learn_time_zone(spec);
    return spec;
}

Value lower_text_cast(Lowering *lowering, CoerceViaIO *cast)
{
    Oid from = exprType((Node *)cast->arg);

    if (is_text_type(cast->resulttype))
        return bytes_value(lower_output(lowering, cast->arg));

    const FieldSpec *spec = is_text_type(from) ? spec_for(cast->resulttype) : NULL;
    if (!spec || spec->type == FIELD_OTHER || (!spec->utf8 && pg_database_encoding_max_length() > 1))
        return NO_VALUE;

    ColumnType type = column_type_of(cast->resulttype, InvalidOid);
    return host_cast_fallback(
        lowering,
        term_parse(lowering->job, lower_expression(lowering, cast->arg).term, spec, datum_shape(&type)), from,
        cast->resulttype);
}

static Value parse_by_format(Lowering *lowering, Oid function, List *args, Oid collation, Oid result)
{
    ColumnType type = column_type_of(result, InvalidOid);
    Term *term = term_parse_by_format(lowering->job, lower_terms(lowering, args), spec_for(result),
                                      datum_shape(&type));

    return term ? host_fallback(lowering, term, function, collation) : NO_VALUE;
}

Value lower_text_form_function(Lowering *lowering, Oid function, List *args, Oid collation)
{
    Term **terms, *separator;

    switch (function) {
    case F_TEXTCAT:
        terms = lower_terms(lowering, args);
        return bytes_value(concatenated(lowering, list_make2(terms[0], terms[1])));
    case F_CONCAT:
        return bytes_value(lower_concat(lowering, NULL, args));
    case F_CONCAT_WS:
        separator = lower_expression(lowering, linitial(args)).term;
        return bytes_value(
            term_is_constant(separator) ? lower_concat(lowering, separator, list_copy_tail(args, 1)) : NULL);
    case F_FORMAT_TEXT_ANY:
        return bytes_value(lower_format(lowering, args));
    case F_TO_DATE:
        return parse_by_format(lowering, function, args, collation, DATEOID);
    case F_TO_TIMESTAMP_TEXT_TEXT:
        return parse_by_format(lowering, function, args, collation, TIMESTAMPTZOID);
    default:
        return NO_VALUE;
    }
}
