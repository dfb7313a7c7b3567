/*
 * callees.c
 *    The catalog does not record what a body in quotes calls, so any function whose name stands there before
 * a parenthesis counts, and any operator whose name does.  One too many costs only a rebuild.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_proc.h"
#include "common/hashfn.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/syscache.h"

#include "joinindex/callees.h"
#include "pg/catalog.h"

static bool seems_to_call(const char *body, const char *name)
{
    for (const char *at = body; (at = strcasestr(at, name)); at++) {
        const char *after = at + strlen(name);

        if ((at == body || !(isalnum((unsigned char)at[-1]) || at[-1] == '_')) &&
            after[strspn(after, "\" \t\r\n")] == '(')
            return true;
    }
    return false;
}

static bool add_function(Oid function, void *functions)
{
    if (!is_built_in(function))
        *(List **)functions = list_append_unique_oid(*(List **)functions, function);
    return false;
}

static Oid function_named(HeapTuple tuple, const char *body)
{
    Form_pg_proc function = (Form_pg_proc)GETSTRUCT(tuple);

    return seems_to_call(body, NameStr(function->proname)) ? function->oid : InvalidOid;
}

static Oid operator_named(HeapTuple tuple, const char *body)
{
    Form_pg_operator operator_row = (Form_pg_operator)GETSTRUCT(tuple);

    return strstr(body, NameStr(operator_row->oprname)) ? operator_row->oprcode : InvalidOid;
}

/* Tries the users' rows of a catalog, whose first column is the Oid. */
static void add_named(const char *body, Oid catalog_id, Oid index, Oid (*named)(HeapTuple, const char *),
                      List **functions)
{
    Relation catalog = table_open(catalog_id, AccessShareLock);
    ScanKeyData key;

    ScanKeyInit(&key, 1, BTGreaterEqualStrategyNumber, F_OIDGE, ObjectIdGetDatum(FirstNormalObjectId));

    SysScanDesc scan = systable_beginscan(catalog, index, true, NULL, 1, &key);

    for (HeapTuple tuple; (tuple = systable_getnext(scan));)
        add_function(named(tuple, body), functions);
    systable_endscan(scan);
    table_close(catalog, AccessShareLock);
}

static bool add_called(Node *node, List **functions)
{
    if (node && IsA(node, Query))
        return query_tree_walker((Query *)node, add_called, functions, 0);
    if (node)
        check_functions_in_node(node, add_function, functions);
    return expression_tree_walker(node, add_called, functions);
}

List *users_functions_in(void *expression)
{
    List *functions = NIL;

    add_called(expression, &functions);
    return functions;
}

/* Returns false if the column is null. */
static bool add_parsed(HeapTuple function, AttrNumber column, List **functions)
{
    bool is_null;
    Datum parsed = SysCacheGetAttr(PROCOID, function, column, &is_null);

    if (!is_null)
        add_called(stringToNode(TextDatumGetCString(parsed)), functions);
    return !is_null;
}

static void add_callees(HeapTuple function, List **functions)
{
    add_parsed(function, Anum_pg_proc_proargdefaults, functions);
    if (add_parsed(function, Anum_pg_proc_prosqlbody, functions))
        return;

    const char *body =
        TextDatumGetCString(SysCacheGetAttr(PROCOID, function, Anum_pg_proc_prosrc, &(bool){false}));

    add_named(body, ProcedureRelationId, ProcedureOidIndexId, function_named, functions);
    add_named(body, OperatorRelationId, OperatorOidIndexId, operator_named, functions);
}

/* One transaction may write several versions. */
static uint32 version_of(HeapTuple function)
{
    return hash_combine(
        HeapTupleHeaderGetRawXmin(function->t_data),
        hash_bytes((const uint8 *)GETSTRUCT(function), (int)(function->t_len - function->t_data->t_hoff)));
}

uint32 functions_version(const List *functions)
{
    List *reached = list_copy(functions);
    uint32 version = 0;

    for (int i = 0; i < list_length(reached); i++) {
        HeapTuple function = SearchSysCache1(PROCOID, ObjectIdGetDatum(list_nth_oid(reached, i)));

        if (!function)
            continue;
        version = hash_combine(version, version_of(function));
        add_callees(function, &reached);
        ReleaseSysCache(function);
    }
    return version;
}
