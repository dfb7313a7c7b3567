/*
 * text.c
 *    Functions of text.  Most others are cheap enough through PostgreSQL, once for each dictionary entry.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "exec/lower/lower.h"

bool equality_is_bytewise(Oid collation)
{
    return collation == DEFAULT_COLLATION_OID ||
           (OidIsValid(collation) && get_collation_isdeterministic(collation));
}

static Term *lower_like(Lowering *lowering, List *args, Oid collation)
{
    Value pattern = equality_is_bytewise(collation) ? lower_expression(lowering, lsecond(args)) : NO_VALUE;

    if (!pattern.term || !term_is_constant(pattern.term))
        return NULL;
    return term_like(lowering->job, lower_expression(lowering, linitial(args)).term, pattern.term->bytes,
                     GetDatabaseEncoding() == PG_UTF8);
}

Value lower_text_function(Lowering *lowering, Oid function, List *args, Oid collation)
{
    Job *job = lowering->job;
    bool utf8 = GetDatabaseEncoding() == PG_UTF8;
    Term *match;

    if (!utf8 && pg_database_encoding_max_length() > 1)
        return NO_VALUE;
    switch (function) {
    case F_TEXTLIKE:
    case F_BPCHARLIKE:
        return int_value(lower_like(lowering, args, collation));
    case F_TEXTNLIKE:
    case F_BPCHARNLIKE:
        match = lower_like(lowering, args, collation);
        return int_value(match ? term_not(job, match) : NULL);
    case F_TEXT_BPCHAR:
        return bytes_value(term_trim_trailing_spaces(job, lower_expression(lowering, linitial(args)).term));
    case F_LENGTH_TEXT:
    case F_CHAR_LENGTH_TEXT:
    case F_CHARACTER_LENGTH_TEXT:
    case F_OCTET_LENGTH_TEXT:
        return int_value(term_character_count(job, lower_expression(lowering, linitial(args)).term,
                                              utf8 && function != F_OCTET_LENGTH_TEXT));
    default:
        return NO_VALUE;
    }
}
