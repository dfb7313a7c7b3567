/*
 * node_expression.c
 *    Prints the expressions that mean the same on nodes.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
#include "parser/parse_expr.h"
#include "parser/parse_relation.h"
#include "utils/array.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"
#include "utils/syscache.h"

#include "grid/connection.h"
#include "grid/table/node_sql.h"
#include "pg/catalog.h"
#include "pg/compat.h"
#include "pg/own_table.h"
#include "pg/types.h"
#include "plan/unsteady.h"
#include "store/groom/only_where.h"

typedef struct Printing {
    bool is_refused;
    List *attributes; /* those that are used; the printed Vars count among these */
} Printing;

static AttrNumber printed_number(Printing *printing, const Var *var)
{
    ListCell *cell;

    foreach (cell, printing->attributes)
        if (lfirst_int(cell) == var->varattno)
            return (AttrNumber)(foreach_current_index(cell) + 1);
    printing->attributes = lappend_int(printing->attributes, var->varattno);
    return (AttrNumber)list_length(printing->attributes);
}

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
        return !is_unsteady_call(node);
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
    if (IsA(node, Var) && is_allowed(node))
        return (Node *)makeVar(1, printed_number(printing, (Var *)node), INT4OID, -1, InvalidOid, 0);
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

        return (Node *)makeVar(1, printed_number(printing, var), getBaseType(var->vartype), var->vartypmod,
                               var->varcollid, 0);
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

static List *context_with_columns(const List *attributes)
{
    RangeTblEntry *entry = makeNode(RangeTblEntry);
    PlannedStmt *plan = makeNode(PlannedStmt);
    ListCell *cell;

    entry->rtekind = RTE_VALUES;
    entry->eref = makeAlias("t", NIL);
    foreach (cell, attributes)
        entry->eref->colnames =
            lappend(entry->eref->colnames, makeString(column_name_on_nodes((AttrNumber)lfirst_int(cell))));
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
    char *text = deparse_expression(shipped, context_with_columns(printing.attributes), false, true);

    AtEOXact_GUC(true, settings);
    return text;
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
