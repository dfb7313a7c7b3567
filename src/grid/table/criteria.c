/*
 * criteria.c
 *    Parses conditions, and prints them with parameters in place of columns.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
#include "parser/parse_expr.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"

#include "grid/connection.h"
#include "grid/table/criteria.h"
#include "grid/table/node_sql.h"
#include "pg/catalog.h"
#include "pg/session.h"
#include "store/groom/only_where.h"

#define CLAUSE "a node's criterion"

typedef struct Columns {
    Oid table;
    const List *numbers;
} Columns;

static Node *parameter_for_column(Node *node, List **columns)
{
    if (!node || !IsA(node, Var))
        return expression_tree_mutator(node, parameter_for_column, columns);

    const Var *var = (Var *)node;
    Param *parameter = makeNode(Param);

    *columns = list_append_unique_int(*columns, var->varattno);
    *parameter = (Param){{T_Param}, PARAM_EXTERN, 1, var->vartype, var->vartypmod, var->varcollid, -1};
    while (list_nth_int(*columns, parameter->paramid - 1) != var->varattno)
        parameter->paramid++;
    return (Node *)parameter;
}

static bool uses_own_object(Node *node, void *unused)
{
    if (!node)
        return false;
    if (IsA(node, Const) && ((Const *)node)->consttype >= FirstNormalObjectId)
        return true;
    return expression_tree_walker(node, uses_own_object, NULL);
}

/* NULL unless it uses only what is built in. */
static char *text_to_store(Expr *criterion, List **columns)
{
    if (!expression_on_nodes(criterion) || uses_own_object((Node *)criterion, NULL))
        return NULL;

    int settings = node_pin_formats();
    char *stored = deparse_expression(parameter_for_column((Node *)criterion, columns), NIL, false, true);

    AtEOXact_GUC(true, settings);
    return stored;
}

char *criterion_write(Relation relation, const char *condition, List **columns)
{
    Expr *criterion = condition_on_table(relation, RelationGetRelationName(relation), condition, CLAUSE);
    char *stored = text_to_store(criterion, columns);

    if (!stored)
        ereport(ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
                errmsg("cannot place rows by the condition %s", condition),
                errdetail("A criterion may use only the table's columns, and immutable built-in functions, "
                          "operators and types."));
    return stored;
}

static Node *column_for_parameter(ParseState *parse, ParamRef *reference)
{
    const Columns *columns = parse->p_ref_hook_state;
    Oid type, collation;
    int32 typmod;

    if (reference->number < 1 || reference->number > list_length(columns->numbers))
        return NULL;

    AttrNumber attribute = (AttrNumber)list_nth_int(columns->numbers, reference->number - 1);

    get_atttypetypmodcoll(columns->table, attribute, &type, &typmod, &collation);
    return (Node *)makeVar(1, attribute, type, typmod, collation, 0);
}

static Expr *parse_stored(Oid table, const char *stored, const List *columns)
{
    ParseState *parse = make_parsestate(NULL);
    int settings = node_pin_formats();

    parse->p_paramref_hook = column_for_parameter;
    parse->p_ref_hook_state = &(Columns){table, columns};

    Node *criterion = transformExpr(parse, condition_parse(stored, CLAUSE), EXPR_KIND_PARTITION_EXPRESSION);

    criterion = coerce_to_boolean(parse, criterion, CLAUSE);
    assign_expr_collations(parse, criterion);

    if (contain_mutable_functions(criterion))
        ereport(ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
                errmsg("criterion %s is not immutable", stored));
    criterion = (Node *)expression_planner((Expr *)criterion);
    AtEOXact_GUC(true, settings);
    return (Expr *)criterion;
}

/* The text may come from a label, which the table's owner can set to anything, and reading it may call
 * functions. */
Expr *criterion_read(Oid table, const char *stored, const List *columns)
{
    Caller caller = as_role_begin(relation_owner(table), SECURITY_RESTRICTED_OPERATION);
    Expr *criterion = parse_stored(table, stored, columns);

    as_role_end(caller);
    return criterion;
}

char *criterion_from_label(Oid table, const char *labelled, const List *columns)
{
    List *same = list_copy(columns);

    return text_to_store(criterion_read(table, labelled, columns), &same);
}

char *criterion_show(Oid table, const Expr *criterion)
{
    return deparse_expression((Node *)criterion, deparse_context_for(get_rel_name(table), table), false,
                              false);
}

char *strays_clause(const Placement *wanted, NodeId node)
{
    int own = placement_place_of_node(wanted, node);
    StringInfo clause = makeStringInfo();
    ListCell *cell;

    foreach (cell, own < 0 ? NIL : wanted->criteria)
        appendStringInfo(clause, "%s (%s) IS %s", clause->len == 0 ? "WHERE" : " OR",
                         expression_on_nodes(lfirst(cell)),
                         foreach_current_index(cell) == own ? "NOT TRUE" : "TRUE");
    return clause->data;
}
