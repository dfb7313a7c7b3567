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

#include "engine/term/array.h"
#include "engine/term/digest.h"
#include "engine/term/regex.h"
#include "engine/term/string_function.h"
#include "exec/lower/collation.h"
#include "exec/lower/host.h"
#include "plan/build.h"

bool equality_is_bytewise(Oid collation)
{
    return collation == DEFAULT_COLLATION_OID ||
           (OidIsValid(collation) && get_collation_isdeterministic(collation));
}

static bool is_utf8(void)
{
    return GetDatabaseEncoding() == PG_UTF8;
}

static bool has_plain_encoding(void)
{
    return is_utf8() || pg_database_encoding_max_length() == 1;
}

static Value with_kernel(Lowering *lowering, StringFunction kernel, Oid function, Term **args, int count,
                         Oid collation)
{
    if ((kernel == STRING_UPPER || kernel == STRING_LOWER) && letters_are_ascii(collation))
        kernel = kernel == STRING_UPPER ? STRING_UPPER_IN_C : STRING_LOWER_IN_C;
    return host_fallback(lowering, term_string_function(lowering->job, kernel, args, count, is_utf8()),
                         function, collation);
}

/* ICU has its own idea of a word. */
static bool words_are_plain(Oid collation)
{
    static const char sample[] = "iI'iI.a_a 1a", capitalized[] = "Ii'Ii.A_A 1a";

    return ascii_case_is_plain(collation) &&
           strcmp(str_initcap(sample, strlen(sample), collation), capitalized) == 0;
}

static bool works_under(StringFunction kernel, Oid collation)
{
    switch (kernel) {
    case STRING_UPPER:
    case STRING_LOWER:
        return ascii_case_is_plain(collation);
    case STRING_CAPITALIZE:
        return words_are_plain(collation);
    case STRING_REPLACE:
    case STRING_SPLIT_PART:
    case STRING_POSITION:
    case STRING_STARTS_WITH:
        return equality_is_bytewise(collation);
    default:
        return true;
    }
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
        {STRING_CAPITALIZE, {F_INITCAP}},
        {STRING_REPEAT, {F_REPEAT}},
        {STRING_FIT, {F_VARCHAR_VARCHAR_INT4_BOOL}},
        {STRING_FIRST_CODE, {F_ASCII}},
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

            if (known[row].functions[i] == function && works_under(kernel, collation))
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

/* substring() gives the first group if there is one, and regexp_substr() always the whole match. */
static Value lower_regex_extract(Lowering *lowering, Oid function, List *args, Oid collation)
{
    Term **terms = lower_terms(lowering, args);
    const Regex *regex = compiled(lowering, terms[1], collation, false, function == F_SUBSTRING_TEXT_TEXT);

    return regex ? host_fallback(lowering,
                                 term_regex_extract(lowering->job, regex, regex->group_count > 0, terms, 2),
                                 function, collation)
                 : NO_VALUE;
}

Value lower_regex_group(Lowering *lowering, Expr *array, Term *index)
{
    const FuncExpr *match = (FuncExpr *)array;

    if (!IsA(array, FuncExpr) || match->funcid != F_REGEXP_MATCH_TEXT_TEXT || !term_is_constant(index) ||
        !has_plain_encoding())
        return NO_VALUE;

    Term **terms = lower_terms(lowering, match->args);
    const Regex *regex = compiled(lowering, terms[1], match->inputcollid, false, true);
    if (!regex || index->integer < 1 || index->integer > Max(regex->group_count, 1))
        return NO_VALUE;

    List *vars = variables_of_types((Oid[]){TEXTOID, TEXTOID}, 2);
    SubscriptingRef *element = makeNode(SubscriptingRef);

    element->refcontainertype = TEXTARRAYOID;
    element->refelemtype = element->refrestype = TEXTOID;
    element->reftypmod = -1;
    element->refupperindexpr = list_make1(build_int4((int32)index->integer));
    element->refexpr = (Expr *)makeFuncExpr(match->funcid, TEXTARRAYOID, vars, match->funccollid,
                                            match->inputcollid, COERCE_EXPLICIT_CALL);
    return host_fallback_to(
        lowering,
        term_regex_extract(lowering->job, regex, (int)Min(index->integer, regex->group_count), terms, 2),
        (Expr *)element, vars);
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

/* A null separator parts the characters. */
static Value lower_split(Lowering *lowering, List *args, Oid collation)
{
    Term **terms = lower_terms(lowering, args);

    if (!equality_is_bytewise(collation) || terms[1]->shape.nullable)
        return NO_VALUE;
    return host_fallback(lowering, term_array_of_parts(lowering->job, terms, TEXTOID),
                         F_STRING_TO_ARRAY_TEXT_TEXT, collation);
}

Value lower_text_function(Lowering *lowering, Oid function, List *args, Oid collation)
{
    Job *job = lowering->job;
    Term *term;

    if (!has_plain_encoding())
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
    case F_LENGTH_BYTEA:
    case F_OCTET_LENGTH_BYTEA:
        return int_value(term_character_count(job, lower_expression(lowering, linitial(args)).term, false));
    case F_TRANSLATE:
        return bytes_value(term_translate(job, lower_terms(lowering, args)));
    case F_STRING_TO_ARRAY_TEXT_TEXT:
        return lower_split(lowering, args, collation);
    case F_REGEXP_LIKE_TEXT_TEXT:
        return int_value(regex_test(lowering, lower_terms(lowering, args), collation, false));
    case F_SUBSTRING_TEXT_TEXT:
    case F_REGEXP_SUBSTR_TEXT_TEXT:
        return lower_regex_extract(lowering, function, args, collation);
    case F_REGEXP_REPLACE_TEXT_TEXT_TEXT:
    case F_REGEXP_REPLACE_TEXT_TEXT_TEXT_TEXT:
        return lower_regex_replace(lowering, function, args, collation);
    default:
        term = lower_match(lowering, function, args, collation);
        return term ? int_value(term) : lower_by_table(lowering, function, args, collation);
    }
}
