/*
 * options.c
 *    Shows a table's options.  Like all of the catalog, they are anyone's to read.
 */
#include "postgres.h"

#include "access/relation.h"
#include "fmgr.h"
#include "lib/stringinfo.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "grid/table/wanted.h"
#include "pg/catalog.h"
#include "store/options.h"

PG_FUNCTION_INFO_V1(aisle_table_option);

static const char *quote_column(const Option *option, const char *name)
{
    for (size_t i = 0; i < lengthof(option->words); i++)
        if (option->words[i] && strcmp(option->words[i], name) == 0)
            return psprintf("\"%s\"", name);
    return quote_identifier(name);
}

static char *column_names(Oid table, const Option *option)
{
    List *attributes = option_columns(table, option);
    StringInfoData names;
    ListCell *cell;

    initStringInfo(&names);
    foreach (cell, attributes)
        appendStringInfo(&names, "%s%s", names.len > 0 ? ", " : "",
                         quote_column(option, get_attname(table, (AttrNumber)lfirst_int(cell), false)));
    return attributes ? names.data : NULL;
}

/* The parent may have been renamed. */
static const char *followed_name(Oid table, const char *recorded)
{
    Relation relation = relation_open(table, AccessShareLock);
    Oid parent = followed_table(relation);

    relation_close(relation, AccessShareLock);
    return OidIsValid(parent) ? relation_shown(parent) : recorded;
}

Datum aisle_table_option(PG_FUNCTION_ARGS)
{
    Oid table = PG_GETARG_OID(0);
    const char *name = text_to_cstring(PG_GETARG_TEXT_PP(1));
    const Option *option = option_named(name);

    if (!option)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("aisle has no option \"%s\"", name));

    const char *value = option_word(table, option);

    if (value && option == &follows_option)
        value = followed_name(table, value);
    if (!value && option->most_columns > 0)
        value = column_names(table, option);
    if (!value)
        PG_RETURN_NULL();
    PG_RETURN_TEXT_P(cstring_to_text(value));
}
