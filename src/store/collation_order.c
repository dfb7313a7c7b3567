/*
 * collation_order.c
 *    Reads a collation's definition from pg_collation or, for the default one, pg_database.
 */
#include "postgres.h"

#ifdef __GLIBC__
#include <gnu/libc-version.h>
#endif

#include "access/htup_details.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_database.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/pg_locale.h"
#include "utils/syscache.h"

#include "engine/hash.h"
#include "pg/compat.h"
#include "store/collation_order.h"
#include "store/column_type.h"

#if PG_VERSION_NUM < 160000
#define Anum_pg_collation_collicurules InvalidAttrNumber
#define Anum_pg_database_daticurules InvalidAttrNumber
#endif

#define BYTEWISE_FINGERPRINT 1

typedef struct Catalog {
    int cache;
    AttrNumber provider;
    AttrNumber libc_locale;
    AttrNumber other_locale;
    AttrNumber rules;
} Catalog;

static const Catalog collations = {COLLOID, Anum_pg_collation_collprovider, Anum_pg_collation_collcollate,
                                   Anum_pg_collation_colllocale, Anum_pg_collation_collicurules};
static const Catalog databases = {DATABASEOID, Anum_pg_database_datlocprovider, Anum_pg_database_datcollate,
                                  Anum_pg_database_datlocale, Anum_pg_database_daticurules};

typedef struct Definition {
    char provider;
    bool deterministic;
    const char *locale;
    const char *rules;
} Definition;

static const char *text_column(const Catalog *catalog, HeapTuple tuple, AttrNumber column)
{
    bool is_null = true;
    Datum value = column == InvalidAttrNumber ? 0 : SysCacheGetAttr(catalog->cache, tuple, column, &is_null);

    return is_null ? "" : TextDatumGetCString(value);
}

static Definition definition_of(Oid collation)
{
    bool is_default = collation == DEFAULT_COLLATION_OID;
    const Catalog *catalog = is_default ? &databases : &collations;
    HeapTuple tuple =
        SearchSysCache1(catalog->cache, ObjectIdGetDatum(is_default ? MyDatabaseId : collation));
    Definition definition;
    bool is_null;

    if (!HeapTupleIsValid(tuple))
        elog(ERROR, "cache lookup failed for collation %u", collation);
    definition.provider = DatumGetChar(SysCacheGetAttr(catalog->cache, tuple, catalog->provider, &is_null));
    definition.deterministic = is_default || ((Form_pg_collation)GETSTRUCT(tuple))->collisdeterministic;
    definition.locale =
        text_column(catalog, tuple,
                    definition.provider == COLLPROVIDER_LIBC ? catalog->libc_locale : catalog->other_locale);
    definition.rules = text_column(catalog, tuple, catalog->rules);
    ReleaseSysCache(tuple);
    return definition.provider == COLLPROVIDER_DEFAULT ? definition_of(DEFAULT_COLLATION_OID) : definition;
}

/* Before glibc 2.35, C.UTF-8 was each distribution's own, and misplaced some characters. */
static bool c_utf8_sorts_by_code_point(void)
{
#ifdef __GLIBC__
    return GetDatabaseEncoding() == PG_UTF8 && strverscmp(gnu_get_libc_version(), "2.35") >= 0;
#else
    return false;
#endif
}

static bool definition_is_bytewise(Definition definition)
{
    const char *locale = definition.locale;

#ifdef COLLPROVIDER_BUILTIN
    if (definition.provider == COLLPROVIDER_BUILTIN)
        return true;
#endif
    if (definition.provider != COLLPROVIDER_LIBC)
        return false;
    if (pg_strcasecmp(locale, "C.UTF-8") == 0 || pg_strcasecmp(locale, "C.utf8") == 0)
        return c_utf8_sorts_by_code_point();
    return strcmp(locale, "C") == 0 || strcmp(locale, "POSIX") == 0;
}

bool collation_is_bytewise(Oid collation)
{
    static bool default_is_known, default_is_bytewise;

    if (collation == C_COLLATION_OID || collation == InvalidOid)
        return collation == C_COLLATION_OID;
    if (collation != DEFAULT_COLLATION_OID)
        return definition_is_bytewise(definition_of(collation));
    if (!default_is_known)
        default_is_bytewise = definition_is_bytewise(definition_of(collation));
    default_is_known = true;
    return default_is_bytewise;
}

uint64 collation_fingerprint(Oid collation)
{
    if (collation == InvalidOid || collation_is_bytewise(collation))
        return BYTEWISE_FINGERPRINT;

    Definition definition = definition_of(collation);
    const char *version = get_collation_actual_version(definition.provider, definition.locale);
    char *text = psprintf("%c %d %s %s %s", definition.provider, definition.deterministic, definition.locale,
                          version ? version : "", definition.rules);

    return hash_bytes((Bytes){(const uint8 *)text, strlen(text)});
}
