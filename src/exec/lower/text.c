/*
 * text.c
 *    Functions of text, in UTF-8 or an encoding of single bytes.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/formatting.h"
#include "utils/lsyscache.h"

#include "engine/term/digest.h"
#include "engine/term/numeric.h"
#include "engine/term/regex.h"
#include "engine/term/string_function.h"
#include "exec/lower/collation.h"
#include "exec/lower/host.h"
#include "pg/types.h"

bool equality_is_bytewise(Oid collation)
{
    return collation == DEFAULT_COLLATION_OID ||
           (OidIsValid(collation) && get_collation_isdeterministic(collation));
}

static bool is_utf8(void)
{
    return GetDatabaseEncoding() == PG_UTF8;
}

static Value with_kernel(Lowering *lowering, StringFunction kernel, Oid function, Term **args, int count,
                         Oid collation)
{
    if ((kernel == STRING_UPPER || kernel == STRING_LOWER) && letters_are_ascii(collation))
        kernel = kernel == STRING_UPPER ? STRING_UPPER_IN_C : STRING_LOWER_IN_C;
    return host_fallback(lowering, term_string_function(lowering->job, kernel, args, count, is_utf8()),
                         function, collation);
}

static Value lower_by_table(Lowering *lowering, Oid function, List *args, Oid collation)
{
    static const struct {
        StringFunction kernel;
        Oid functions[4];
    } known[] = {
        {STRING_SUBSTRING,
         {F_SUBSTR_TEXT_INT4, F_SUBSTR_TEXT_INT4_INT4, F_SUBSTRING_TEXT_INT4, F_SUBSTRING_TEXT_INT4_INT4}},
        {STRING_LEFT, {F_LEFT}},
        {STRING_RIGHT, {F_RIGHT}},
        {STRING_CONCATENATE, {F_TEXTCAT}},
        {STRING_UPPER, {F_UPPER_TEXT}},
        {STRING_LOWER, {F_LOWER_TEXT}},
        {STRING_TRIM, {F_BTRIM_TEXT, F_BTRIM_TEXT_TEXT}},
        {STRING_TRIM_LEFT, {F_LTRIM_TEXT, F_LTRIM_TEXT_TEXT}},
        {STRING_TRIM_RIGHT, {F_RTRIM_TEXT, F_RTRIM_TEXT_TEXT}},
        {STRING_REPLACE, {F_REPLACE}},
        {STRING_SPLIT_PART, {F_SPLIT_PART}},
        {STRING_PAD_LEFT, {F_LPAD_TEXT_INT4_TEXT}},
        {STRING_PAD_RIGHT, {F_RPAD_TEXT_INT4_TEXT}},
#if PG_VERSION_NUM >= 180000
        {STRING_REVERSE, {F_REVERSE_TEXT}},
#else
        {STRING_REVERSE, {F_REVERSE}},
#endif
        {STRING_POSITION, {F_STRPOS, F_POSITION_TEXT_TEXT}},
        {STRING_STARTS_WITH, {F_STARTS_WITH}},
    };

    for (size_t row = 0; row < lengthof(known); row++) {
        for (size_t i = 0; i < lengthof(known[row].functions); i++) {
            StringFunction kernel = known[row].kernel;

            if (known[row].functions[i] == function &&
                (kernel == STRING_UPPER || kernel == STRING_LOWER ? ascii_case_is_plain(collation)
                                                                  : equality_is_bytewise(collation)))
                return with_kernel(lowering, kernel, function, lower_terms(lowering, args), list_length(args),
                                   collation);
        }
    }
    return NO_VALUE;
}

static Term *lower_like(Lowering *lowering, List *args, Oid collation, bool ignores_case)
{
    if (!equality_is_bytewise(collation) || (ignores_case && !(is_utf8() && ascii_case_is_plain(collation))))
        return NULL;

    Term **terms = lower_terms(lowering, args);
    Bytes pattern = terms[1]->bytes;

    if (!term_is_constant(terms[1]))
        return NULL;
    if (ignores_case) {
        const char *lowered = str_tolower((const char *)pattern.data, pattern.length, collation);

        pattern = (Bytes){(const uint8 *)lowered, strlen(lowered)};
        terms[0] = with_kernel(lowering, STRING_LOWER, F_LOWER_TEXT, terms, 1, collation).term;
    }
    return term_like(lowering->job, terms[0], pattern, is_utf8());
}

static const Regex *compiled(Lowering *lowering, const Term *pattern, Oid collation, bool ignores_case,
                             bool needs_groups)
{
    if (!term_is_constant(pattern) || !equality_is_bytewise(collation) ||
        (ignores_case && !ascii_case_is_plain(collation)))
        return NULL;
    return regex_compile(lowering->job->arena, pattern->bytes,
                         (RegexOptions){is_utf8(), ignores_case, needs_groups, letters_are_ascii(collation)});
}

static Term *regex_test(Lowering *lowering, Term **terms, Oid collation, bool ignores_case)
{
    const Regex *regex = compiled(lowering, terms[1], collation, ignores_case, false);

    return regex ? host_fallback(lowering, term_regex_test(lowering->job, regex, terms, 2),
                                 ignores_case ? F_TEXTICREGEXEQ : F_TEXTREGEXEQ, collation)
                       .term
                 : NULL;
}

static Term *lower_match(Lowering *lowering, Oid function, List *args, Oid collation)
{
    /* Each row: for text and char(n), then their negations. */
    static const Oid functions[][4] = {
        {F_TEXTLIKE, F_BPCHARLIKE, F_TEXTNLIKE, F_BPCHARNLIKE},
        {F_TEXTICLIKE, F_BPCHARICLIKE, F_TEXTICNLIKE, F_BPCHARICNLIKE},
        {F_TEXTREGEXEQ, F_BPCHARREGEXEQ, F_TEXTREGEXNE, F_BPCHARREGEXNE},
        {F_TEXTICREGEXEQ, F_BPCHARICREGEXEQ, F_TEXTICREGEXNE, F_BPCHARICREGEXNE},
    };

    for (size_t row = 0; row < lengthof(functions); row++) {
        for (size_t i = 0; i < lengthof(functions[row]); i++) {
            if (functions[row][i] != function)
                continue;

            Term *match = row < 2 ? lower_like(lowering, args, collation, row % 2)
                                  : regex_test(lowering, lower_terms(lowering, args), collation, row % 2);
            return match && i >= 2 ? term_not(lowering->job, match) : match;
        }
    }
    return NULL;
}

static Value lower_regex_extract(Lowering *lowering, List *args, Oid collation)
{
    Job *job = lowering->job;
    Term **terms = lower_terms(lowering, args);
    Value text = bytes_value(terms[0]), shared = value_share(lowering, text);
    const Regex *regex = compiled(lowering, terms[1], collation, false, true);

    terms[0] = shared.term;

    Term *test = regex ? regex_test(lowering, terms, collation, false) : NULL;
    if (!test)
        return NO_VALUE;

    Value part =
        host_fallback(lowering, term_regex_extract(job, regex, terms, 2), F_SUBSTRING_TEXT_TEXT, collation);
    return bytes_value(
        term_sharing(lowering, shared, text, term_if(job, test, part.term, term_null(job, VALUE_BYTES))));
}

static Value lower_regex_replace(Lowering *lowering, Oid function, List *args, Oid collation)
{
    Term **terms = lower_terms(lowering, args);
    int count = list_length(args);
    Bytes flags = count > 3 ? terms[3]->bytes : EMPTY_BYTES;
    bool all = memchr(flags.data, 'g', flags.length), ignores_case = memchr(flags.data, 'i', flags.length);
    bool needs_groups =
        !term_is_constant(terms[2]) || memchr(terms[2]->bytes.data, '\\', terms[2]->bytes.length);

    if (count > 3 && (!term_is_constant(terms[3]) || flags.length != (size_t)all + ignores_case))
        return NO_VALUE;

    const Regex *regex = compiled(lowering, terms[1], collation, ignores_case, needs_groups);
    return regex ? host_fallback(lowering,
                                 term_regex_replace(lowering->job, regex, is_utf8(), all, terms, count),
                                 function, collation)
                 : NO_VALUE;
}

/* What the type's output function gives.  NULL if that has no kernel. */
static Term *lower_output(Lowering *lowering, Expr *arg)
{
    Oid type = exprType((Node *)arg);

    if (is_integer_type(type))
        return term_integer_to_text(lowering->job, lower_expression(lowering, arg).term);
    if (type == NUMERICOID)
        return term_numeric_to_text(lowering->job,
                                    value_for_host(lowering, lower_expression(lowering, arg)).term);
    if (type == UUIDOID)
        return term_uuid_to_text(lowering->job, lower_expression(lowering, arg).term);
    return is_text_type(type) ? lower_expression(lowering, arg).term : NULL;
}

static Value lower_concat(Lowering *lowering, List *args, Oid collation)
{
    Job *job = lowering->job;
    Term *empty = term_bytes(job, EMPTY_BYTES), *whole = NULL;
    ListCell *cell;

    foreach (cell, args) {
        Term *piece = lower_output(lowering, lfirst(cell));

        if (!piece)
            return NO_VALUE;
        piece = term_coalesce(job, (Term *[]){piece, empty}, 2);
        whole = whole ? with_kernel(lowering, STRING_CONCATENATE, F_TEXTCAT, (Term *[]){whole, piece}, 2,
                                    collation)
                            .term
                      : piece;
    }
    return bytes_value(whole);
}

Value lower_text_cast(Lowering *lowering, CoerceViaIO *cast)
{
    Oid from = exprType((Node *)cast->arg);

    if (is_text_type(cast->resulttype))
        return bytes_value(lower_output(lowering, cast->arg));
    if (!is_text_type(from) || !is_integer_type(cast->resulttype))
        return NO_VALUE;

    ColumnType type = column_type_of(cast->resulttype, InvalidOid);
    Value text = lower_expression(lowering, cast->arg);
    Term *term = term_text_to_integer(lowering->job, text.term, datum_shape(&type));
    CoerceViaIO over_variable = *cast;

    over_variable.arg = (Expr *)makeVar(1, 1, from, -1, InvalidOid, 0);
    term->fallback = host_apply(lowering, (Expr *)&over_variable, list_make1(over_variable.arg), &text).term;
    return int_value(term);
}

Value lower_text_function(Lowering *lowering, Oid function, List *args, Oid collation)
{
    Job *job = lowering->job;
    Term *term;

    if (!is_utf8() && pg_database_encoding_max_length() > 1)
        return NO_VALUE;
    switch (function) {
    case F_TEXT_BPCHAR:
        return bytes_value(term_trim_trailing_spaces(job, lower_expression(lowering, linitial(args)).term));
    case F_LENGTH_BPCHAR:
    case F_CHAR_LENGTH_BPCHAR:
    case F_CHARACTER_LENGTH_BPCHAR:
        term = term_trim_trailing_spaces(job, lower_expression(lowering, linitial(args)).term);
        return int_value(term_character_count(job, term, is_utf8()));
    case F_LENGTH_TEXT:
    case F_CHAR_LENGTH_TEXT:
    case F_CHARACTER_LENGTH_TEXT:
    case F_OCTET_LENGTH_TEXT:
        return int_value(term_character_count(job, lower_expression(lowering, linitial(args)).term,
                                              is_utf8() && function != F_OCTET_LENGTH_TEXT));
    case F_MD5_TEXT:
    case F_MD5_BYTEA:
        return host_fallback(lowering, term_md5(job, lower_expression(lowering, linitial(args)).term),
                             function, collation);
    case F_CONCAT:
        return lower_concat(lowering, args, collation);
    case F_SUBSTRING_TEXT_TEXT:
        return lower_regex_extract(lowering, args, collation);
    case F_REGEXP_REPLACE_TEXT_TEXT_TEXT:
    case F_REGEXP_REPLACE_TEXT_TEXT_TEXT_TEXT:
        return lower_regex_replace(lowering, function, args, collation);
    default:
        term = lower_match(lowering, function, args, collation);
        return term ? int_value(term) : lower_by_table(lowering, function, args, collation);
    }
}
