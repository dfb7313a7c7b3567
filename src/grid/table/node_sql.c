/*
 * node_sql.c
 *    Names things on nodes, and prints the expressions that mean the same there.
 */
#include "postgres.h"

#include "access/amapi.h"
#include "access/htup_details.h"
#include "catalog/dependency.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_opclass.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "commands/extension.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
#include "parser/parse_expr.h"
#include "parser/parse_relation.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"
#include "utils/syscache.h"

#include "engine/hash.h"
#include "grid/connection.h"
#include "grid/table/node_sql.h"
#include "pg/catalog.h"
#include "pg/compat.h"
#include "pg/types.h"
#include "store/column_type.h"
#include "store/groom/only_where.h"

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

static bool is_aisle_schema(Oid schema)
{
    return strcmp(get_namespace_name(schema), "aisle") == 0;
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

typedef struct Printing {
    bool is_refused;
    AttrNumber last_column;
} Printing;

static bool function_stays(Oid function, void *unused)
{
    return func_volatile(function) != PROVOLATILE_IMMUTABLE ||
           !(function < FirstNormalObjectId || is_aisle_schema(get_func_namespace(function)));
}

static bool reads_back_alike(Oid type)
{
    Oid element = OidIsValid(get_element_type(type)) ? get_element_type(type) : type;

    return element != MONEYOID && element != XMLOID && element != ACLITEMOID && element != RECORDOID &&
           (element == OIDOID || element == INT4OID || !IsBinaryCoercible(element, OIDOID));
}

static bool prints_alike(Oid type)
{
    return is_integer_type(type) || type == NUMERICOID || type == UUIDOID || type == TEXTOID ||
           type == VARCHAROID;
}

static bool collation_is_everywhere(Oid collation)
{
    return collation < FirstNormalObjectId ||
           is_aisle_schema(
               GetSysCacheOid1(COLLOID, Anum_pg_collation_collnamespace, ObjectIdGetDatum(collation)));
}

static bool is_allowed(Node *node)
{
    switch (nodeTag(node)) {
    case T_Var:
        return ((Var *)node)->varattno > 0 && ((Var *)node)->varlevelsup == 0;
    case T_Const:
        return reads_back_alike(exprType(node)) && collation_is_everywhere(exprCollation(node));
    case T_CoerceViaIO:
        return prints_alike(exprType((Node *)((CoerceViaIO *)node)->arg)) && prints_alike(exprType(node));
    case T_NullTest:
        return !((NullTest *)node)->argisrow;
    case T_OpExpr:
    case T_DistinctExpr:
    case T_NullIfExpr:
        return ((OpExpr *)node)->opno < FirstNormalObjectId;
    case T_ScalarArrayOpExpr:
        return ((ScalarArrayOpExpr *)node)->opno < FirstNormalObjectId;
    case T_FuncExpr:
    case T_BoolExpr:
    case T_BooleanTest:
    case T_CaseExpr:
    case T_CaseTestExpr:
    case T_CoalesceExpr:
    case T_MinMaxExpr:
    case T_ArrayExpr:
    case T_RowExpr:
    case T_RelabelType:
        return true;
    default:
        return false;
    }
}

/* Nodes hold an enum's values as integers, and so can tell whether two are equal. */
static Oid integer_operator(Oid enum_operator)
{
    Oid function = get_opcode(enum_operator);

    return function == F_ENUM_EQ   ? Int4EqualOperator
           : function == F_ENUM_NE ? get_negator(Int4EqualOperator)
                                   : InvalidOid;
}

static Node *as_integers(Node *node, Printing *printing)
{
    if (IsA(node, List))
        return expression_tree_mutator(node, as_integers, printing);
    if (IsA(node, Var) && is_allowed(node)) {
        printing->last_column = Max(printing->last_column, ((Var *)node)->varattno);
        return (Node *)makeVar(1, ((Var *)node)->varattno, INT4OID, -1, InvalidOid, 0);
    }
    if (!IsA(node, Const)) {
        printing->is_refused = true;
        return node;
    }

    Const *constant = (Const *)copyObject(node);

    constant->consttype = type_is_enum(constant->consttype) ? INT4OID : INT4ARRAYOID;
    if (constant->consttype == INT4ARRAYOID && !constant->constisnull) {
        constant->constvalue = PointerGetDatum(DatumGetArrayTypePCopy(constant->constvalue));
        ARR_ELEMTYPE((ArrayType *)DatumGetPointer(constant->constvalue)) = INT4OID;
    }
    return (Node *)constant;
}

/* NULL unless the node tests enums. */
static Node *enum_test_for_nodes(Node *node, Printing *printing)
{
    if ((IsA(node, OpExpr) || IsA(node, DistinctExpr)) &&
        OidIsValid(integer_operator(((OpExpr *)node)->opno))) {
        OpExpr *test = (OpExpr *)copyObject(node);

        test->opno = integer_operator(test->opno);
        test->args = (List *)as_integers((Node *)test->args, printing);
        return (Node *)test;
    }
    if (IsA(node, ScalarArrayOpExpr) && OidIsValid(integer_operator(((ScalarArrayOpExpr *)node)->opno))) {
        ScalarArrayOpExpr *test = (ScalarArrayOpExpr *)copyObject(node);

        test->opno = integer_operator(test->opno);
        test->args = (List *)as_integers((Node *)test->args, printing);
        return (Node *)test;
    }
    return NULL;
}

static Node *for_nodes(Node *node, Printing *printing)
{
    if (!node || IsA(node, List) || IsA(node, CaseWhen))
        return expression_tree_mutator(node, for_nodes, printing);

    Node *enum_test = enum_test_for_nodes(node, printing);

    if (enum_test)
        return enum_test;
    if (!is_allowed(node) || check_functions_in_node(node, function_stays, NULL) ||
        !is_built_in(IsA(node, Var) || IsA(node, Const) ? getBaseType(exprType(node)) : exprType(node))) {
        printing->is_refused = true;
        return node;
    }
    if (IsA(node, Var)) {
        const Var *var = (Var *)node;

        printing->last_column = Max(printing->last_column, var->varattno);
        return (Node *)makeVar(1, var->varattno, getBaseType(var->vartype), var->vartypmod, var->varcollid,
                               0);
    }
    node = expression_tree_mutator(node, for_nodes, printing);
    if (IsA(node, Const))
        ((Const *)node)->consttype = getBaseType(((Const *)node)->consttype);
    return node;
}

/* Simplifying an expression takes its COLLATE clauses out, and leaves their effect. */
static bool implies_its_collations(Node *expression)
{
    Node *parsed = copyObject(expression);

    assign_expr_collations(NULL, parsed);
    return equal(parsed, expression);
}

static List *context_with_columns(AttrNumber count)
{
    RangeTblEntry *entry = makeNode(RangeTblEntry);
    PlannedStmt *plan = makeNode(PlannedStmt);

    entry->rtekind = RTE_VALUES;
    entry->eref = makeAlias("t", NIL);
    for (AttrNumber attribute = 1; attribute <= count; attribute++)
        entry->eref->colnames = lappend(entry->eref->colnames, makeString(column_name_on_nodes(attribute)));
    plan->rtable = list_make1(entry);
    return deparse_context_for_plan_tree(plan, list_make1("t"));
}

char *expression_on_nodes(const Expr *expression)
{
    Printing printing = {0};
    Node *shipped = for_nodes((Node *)expression, &printing);

    if (printing.is_refused || !implies_its_collations(shipped))
        return NULL;

    int settings = node_pin_formats();
    char *text = deparse_expression(shipped, context_with_columns(printing.last_column), false, true);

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

Expr *condition_on_table(Relation relation, const char *alias, const char *text, const char *clause)
{
    ParseState *parse = make_parsestate(NULL);
    ParseNamespaceItem *table =
        addRangeTableEntryForRelation(parse, relation, AccessShareLock, makeAlias(alias, NIL), false, true);

    addNSItemToQuery(parse, table, false, true, true);

    Node *condition = transformExpr(parse, condition_parse(text, clause), EXPR_KIND_WHERE);

    if (parse->p_hasSubLinks)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED), errmsg("cannot use a subquery in %s", clause));
    condition = coerce_to_boolean(parse, condition, clause);
    assign_expr_collations(parse, condition);
    return expression_planner((Expr *)condition);
}
