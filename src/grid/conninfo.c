/*
 * conninfo.c
 *    Reads and writes libpq's connection strings.
 */
#include "postgres.h"

#include <libpq-fe.h>

#include "nodes/makefuncs.h"

#include "grid/conninfo.h"

List *conninfo_parse(const char *conninfo)
{
    char *problem = NULL;
    PQconninfoOption *options = PQconninfoParse(conninfo, &problem);
    List *parsed = NIL;

    if (!options) {
        char *detail = pchomp(problem ? problem : "out of memory");

        PQfreemem(problem);
        ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR), errmsg("invalid connection string"),
                errdetail_internal("%s", detail));
    }
    for (const PQconninfoOption *option = options; option->keyword; option++)
        if (option->val)
            parsed = lappend(
                parsed, makeDefElem(pstrdup(option->keyword), (Node *)makeString(pstrdup(option->val)), -1));
    PQconninfoFree(options);
    return parsed;
}

const char *conninfo_value(const List *options, const char *keyword)
{
    ListCell *cell;

    foreach (cell, options)
        if (strcmp(lfirst_node(DefElem, cell)->defname, keyword) == 0)
            return strVal(lfirst_node(DefElem, cell)->arg);
    return "";
}

void conninfo_append(StringInfo conninfo, const char *keyword, const char *value)
{
    appendStringInfo(conninfo, "%s='", keyword);
    for (; *value; value++) {
        if (*value == '\'' || *value == '\\')
            appendStringInfoChar(conninfo, '\\');
        appendStringInfoChar(conninfo, *value);
    }
    appendStringInfoString(conninfo, "' ");
}

bool conninfo_is_secret(const char *keyword)
{
    return strcmp(keyword, "user") == 0 || strstr(keyword, "password") || strstr(keyword, "secret") ||
           strstr(keyword, "_key");
}

const char *conninfo_host(const List *options)
{
    return conninfo_value(options, *conninfo_value(options, "host") ? "host" : "hostaddr");
}
