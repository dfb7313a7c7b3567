/*
 * callees.c
 *    The catalog does not record what a body in quotes calls, so any function whose name stands there before
 * a parenthesis counts.  One too many costs only a rebuild.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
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

static void add_named(const char *body, List **functions)
{
    Relation catalog = table_open(ProcedureRelationId, AccessShareLock);
    ScanKeyData key;

    ScanKeyInit(&key, Anum_pg_proc_oid, BTGreaterEqualStrategyNumber, F_OIDGE,
                ObjectIdGetDatum(FirstNormalObjectId));

    SysScanDesc scan = systable_beginscan(catalog, ProcedureOidIndexId, true, NULL, 1, &key);

    for (HeapTuple tuple; (tuple = systable_getnext(scan));)
        if (seems_to_call(body, NameStr(((Form_pg_proc)GETSTRUCT(tuple))->proname)))
            add_function(((Form_pg_proc)GETSTRUCT(tuple))->oid, functions);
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

static void add_callees(HeapTuple function, List **functions)
{
    bool is_quoted;
    Datum parsed = SysCacheGetAttr(PROCOID, function, Anum_pg_proc_prosqlbody, &is_quoted);

    if (is_quoted)
        add_named(
            TextDatumGetCString(SysCacheGetAttr(PROCOID, function, Anum_pg_proc_prosrc, &(bool){false})),
            functions);
    else
        add_called(stringToNode(TextDatumGetCString(parsed)), functions);
}

uint32 functions_version(const List *functions)
{
    List *reached = list_copy(functions);
    uint32 version = 0;

    for (int i = 0; i < list_length(reached); i++) {
        HeapTuple function = SearchSysCache1(PROCOID, ObjectIdGetDatum(list_nth_oid(reached, i)));

        if (!function)
            continue;
        version = hash_combine(version, HeapTupleHeaderGetRawXmin(function->t_data));
        add_callees(function, &reached);
        ReleaseSysCache(function);
    }
    return version;
}
