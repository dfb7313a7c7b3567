/*
 * node_sql.c
 *    Names things on nodes, and declares their types, collations and indexes.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/dependency.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_opclass.h"
#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "commands/extension.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "engine/hash.h"
#include "grid/connection.h"
#include "grid/table/node_sql.h"
#include "pg/catalog.h"
#include "pg/compat.h"
#include "pg/own_table.h"
#include "store/column_type.h"

char *table_name_on_nodes(Oid table)
{
    return psprintf(NODE_SCHEMA ".t%u", table);
}

char *column_name_on_nodes(AttrNumber attribute)
{
    return psprintf("c%d", attribute);
}

char *index_name_on_nodes(Oid index, bool is_unique)
{
    return psprintf("%c%u", is_unique ? 'k' : 'i', index);
}

char *id_index_name(Oid table)
{
    return psprintf("t%u_id", table);
}

char *follower_index_name(Oid table, const List *columns)
{
    char *name = psprintf("t%u_follows", table);
    ListCell *cell;

    foreach (cell, columns)
        name = psprintf("%s_%d", name, lfirst_int(cell));
    return name;
}

char *node_unique_index_name(Oid table, AttrNumber attribute)
{
    return psprintf("t%u_unique_%d", table, attribute);
}

char *column_list_on_nodes(const List *attributes)
{
    StringInfoData list;
    ListCell *cell;

    initStringInfo(&list);
    foreach (cell, attributes)
        appendStringInfo(&list, "%s%s", list.len > 0 ? ", " : "",
                         column_name_on_nodes((AttrNumber)lfirst_int(cell)));
    return list.data;
}

static void add_need(List **needs, char *statement)
{
    if (needs)
        *needs = list_append_unique(*needs, makeString(statement));
}

/* False unless the object is in an extension that comes with PostgreSQL, and needs no superuser. */
static bool need_extension(Oid catalog, Oid object, List **needs)
{
    static const char *const trusted[] = {"btree_gist", "citext", "cube",    "hstore", "intarray",
                                          "isn",        "ltree",  "pg_trgm", "seg"};
    Oid extension = getExtensionOfObject(catalog, object);

    for (size_t i = 0; OidIsValid(extension) && i < lengthof(trusted); i++) {
        if (strcmp(get_extension_name(extension), trusted[i]) == 0) {
            add_need(needs, psprintf("CREATE EXTENSION IF NOT EXISTS %s", trusted[i]));
            return true;
        }
    }
    return false;
}

bool type_is_known_on_nodes(Oid type)
{
    return is_built_in(getBaseType(type));
}

static bool is_extension_type(Oid base_type, List **needs)
{
    return get_typtype(base_type) == TYPTYPE_BASE && !type_is_array(base_type) &&
           need_extension(TypeRelationId, base_type, needs);
}

bool type_is_ordered_on_nodes(Oid type)
{
    return type_is_known_on_nodes(type) || is_extension_type(getBaseType(type), NULL);
}

bool type_is_matched_on_nodes(Oid type)
{
    return type_is_ordered_on_nodes(type) || type_is_enum(getBaseType(type));
}

static Oid type_to_hold(Form_pg_attribute attribute)
{
    if (type_is_ordered_on_nodes(attribute->atttypid))
        return getBaseType(attribute->atttypid);
    if (!attribute->attbyval)
        return BYTEAOID;
    return attribute->attlen == 8   ? INT8OID
           : attribute->attlen == 4 ? INT4OID
           : attribute->attlen == 2 ? INT2OID
                                    : CHAROID;
}

static void append_collation_field(StringInfo definition, HeapTuple tuple, const char *name, AttrNumber field)
{
    bool is_null;
    Datum value = SysCacheGetAttr(COLLOID, tuple, field, &is_null);

    if (!is_null)
        appendStringInfo(definition, ", %s = %s", name, quote_literal_cstr(TextDatumGetCString(value)));
}

static char *collation_definition(HeapTuple tuple)
{
    Form_pg_collation collation = (Form_pg_collation)GETSTRUCT(tuple);
    StringInfoData definition;

    initStringInfo(&definition);
    appendStringInfo(&definition, "provider = %s, deterministic = %s",
                     collation->collprovider == COLLPROVIDER_ICU    ? "icu"
                     : collation->collprovider == COLLPROVIDER_LIBC ? "libc"
                                                                    : "builtin",
                     collation->collisdeterministic ? "true" : "false");
    append_collation_field(&definition, tuple, "lc_collate", Anum_pg_collation_collcollate);
    append_collation_field(&definition, tuple, "lc_ctype", Anum_pg_collation_collctype);
    append_collation_field(&definition, tuple, "locale", Anum_pg_collation_colllocale);
#if PG_VERSION_NUM >= 160000
    append_collation_field(&definition, tuple, "rules", Anum_pg_collation_collicurules);
#endif
    return definition.data;
}

/* A user's collation is named for its definition, so that none is ever changed or in the way. */
static char *collation_on_nodes(Oid id, List **needs)
{
    HeapTuple tuple = SearchSysCacheCopy1(COLLOID, ObjectIdGetDatum(id));

    if (!HeapTupleIsValid(tuple))
        elog(ERROR, "cache lookup failed for collation %u", id);

    Form_pg_collation collation = (Form_pg_collation)GETSTRUCT(tuple);

    if (id < FirstNormalObjectId || is_aisle_schema(collation->collnamespace))
        return quote_qualified_identifier(get_namespace_name(collation->collnamespace),
                                          NameStr(collation->collname));

    char *definition = collation_definition(tuple);
    char *name = psprintf(NODE_SCHEMA ".l%llx",
                          (unsigned long long)hash_bytes((Bytes){(uint8 *)definition, strlen(definition)}));

    add_need(needs, psprintf("CREATE COLLATION IF NOT EXISTS %s (%s)", name, definition));
    return name;
}

char *collation_name_on_nodes(Oid collation)
{
    return collation_on_nodes(collation, NULL);
}

static char *with_collation(char *text, Oid collation, List **needs)
{
    return OidIsValid(collation) ? psprintf("%s COLLATE %s", text, collation_on_nodes(collation, needs))
                                 : text;
}

char *column_type_on_nodes(Form_pg_attribute attribute, List **needs)
{
    int32 typmod = attribute->atttypmod;
    Oid base_type = getBaseTypeAndTypmod(attribute->atttypid, &typmod), type = type_to_hold(attribute);

    if (type != base_type)
        return format_type_be(type);
    if (is_built_in(type))
        return with_collation(format_type_with_typemod(type, typmod), attribute->attcollation, needs);

    HeapTuple tuple = SearchSysCacheCopy1(TYPEOID, ObjectIdGetDatum(type));

    need_extension(TypeRelationId, type, needs);
    return with_collation(pstrdup(quote_identifier(NameStr(((Form_pg_type)GETSTRUCT(tuple))->typname))),
                          attribute->attcollation, needs);
}

char *value_on_nodes(Form_pg_attribute attribute, Datum value)
{
    Oid type = type_to_hold(attribute), output;
    bool is_varlena;

    if (type == BYTEAOID) {
        Bytes stored = column_bytes_from_datum(&(ColumnType){.length = attribute->attlen}, value);

        value = column_datum_from_bytes(&(ColumnType){.length = -1}, stored);
    }
    /* A name would be looked up on the node. */
    if (attribute->attbyval && IsBinaryCoercible(type, OIDOID) && type != INT4OID)
        type = OIDOID;
    getTypeOutputInfo(type, &output, &is_varlena);

    int settings = node_pin_formats();
    char *text = OidOutputFunctionCall(output, value);

    AtEOXact_GUC(true, settings);
    return text;
}

static char *index_column_on_nodes(Relation index, int column, const Expr *expression, List **needs)
{
    AttrNumber attribute = index->rd_index->indkey.values[column];
    Oid type = expression ? exprType((Node *)expression) : get_atttype(index->rd_index->indrelid, attribute);
    Oid class = get_index_column_opclass(RelationGetRelid(index), column + 1);
    const char *text = expression ? expression_on_nodes(expression) : column_name_on_nodes(attribute);

    if (!text || !type_is_matched_on_nodes(type) ||
        (class >= FirstNormalObjectId && !need_extension(OperatorClassRelationId, class, needs)))
        return NULL;
    if (type_is_enum(getBaseType(type)))
        return pstrdup(text);

    HeapTuple tuple = SearchSysCacheCopy1(CLAOID, ObjectIdGetDatum(class));

    return psprintf(
        "%s %s",
        with_collation(psprintf(expression ? "(%s)" : "%s", text), index->rd_indcollation[column], needs),
        quote_identifier(NameStr(((Form_pg_opclass)GETSTRUCT(tuple))->opcname)));
}

char *index_on_nodes(Relation index, List **needs)
{
    List *expressions = RelationGetIndexExpressions(index), *predicate = RelationGetIndexPredicate(index);
    const char *condition = predicate ? expression_on_nodes(make_ands_explicit(predicate)) : NULL;
    StringInfoData text;

    if (!is_built_in(index->rd_rel->relam) || (predicate && !condition))
        return NULL;
    initStringInfo(&text);
    appendStringInfo(&text, "USING %s (", get_am_name(index->rd_rel->relam));
    for (int i = 0, next = 0; i < IndexRelationGetNumberOfKeyAttributes(index); i++) {
        const char *column = index_column_on_nodes(
            index, i, index->rd_index->indkey.values[i] == 0 ? list_nth(expressions, next++) : NULL, needs);

        if (!column)
            return NULL;
        appendStringInfo(&text, "%s%s", i > 0 ? ", " : "", column);
    }
    appendStringInfo(&text, ")%s", index->rd_index->indnullsnotdistinct ? " NULLS NOT DISTINCT" : "");
    if (condition)
        appendStringInfo(&text, " WHERE %s", condition);
    return text.data;
}
