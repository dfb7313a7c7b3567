/*
 * description.c
 *    Writes a query out as a statement that runs on its own, and packs a description into bytes.
 *
 * The sample comes from the tree and not from the user's text, which may be a cursor's declaration, name a
 * function's variables, or be missing altogether.
 */
#include "postgres.h"

#include <ctype.h>

#include "access/detoast.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "advisor/log/shape.h"
#include "exec/attempt.h"
#include "pg/session.h"

#define LONGEST_VALUE_BYTES 65536

/* After it come the tables, the uses, and three strings, each empty for NULL. */
typedef struct Packed {
    int32 length_word;
    CmdType command;
    int table_count;
    int use_count;
} Packed;

typedef struct Describing {
    Query *query;
    ShapeDescription description;
} Describing;

/* Makes constants read back the same under any settings, until AtEOXact_GUC() at the level returned. */
static int write_values_portably(void)
{
    static const char *const settings[][2] = {
        {"DateStyle", "ISO"}, {"IntervalStyle", "postgres"}, {"extra_float_digits", "3"}};
    int level = NewGUCNestLevel();

    for (size_t i = 0; i < lengthof(settings); i++)
        set_for_now(settings[i][0], settings[i][1]);
    return level;
}

static Oid view_behind(const RangeTblEntry *entry)
{
#if PG_VERSION_NUM >= 160000
    return entry->relid;
#else
    const RangeTblEntry *old = entry->subquery->rtable ? linitial(entry->subquery->rtable) : NULL;

    return old && old->rtekind == RTE_RELATION && old->relkind == RELKIND_VIEW && !old->inFromCl ? old->relid
                                                                                                 : InvalidOid;
#endif
}

/* The role may have no right to the tables under a view. */
static bool put_views_back(Node *node, void *unused)
{
    RangeTblEntry *entry = (RangeTblEntry *)node;

    if (node && IsA(node, RangeTblEntry)) {
        if (entry->rtekind == RTE_SUBQUERY && OidIsValid(view_behind(entry))) {
            entry->relid = view_behind(entry);
            entry->rtekind = RTE_RELATION;
            entry->relkind = RELKIND_VIEW;
            entry->inh = true;
            entry->subquery = NULL;
        }
        return false;
    }
    if (node && IsA(node, Query))
        return query_tree_walker((Query *)node, put_views_back, NULL, QTW_EXAMINE_RTES_BEFORE);
    return expression_tree_walker(node, put_views_back, NULL);
}

/* With "$user" resolved, so that it means the same to another role. */
static char *search_path_in_force(void)
{
    StringInfo path = makeStringInfo();
    ListCell *cell;

    foreach (cell, fetch_search_path(false)) {
        const char *name = get_namespace_name_or_temp(lfirst_oid(cell));

        if (name)
            appendStringInfo(path, "%s%s", path->len ? ", " : "", quote_identifier(name));
    }
    return path->data;
}

/* The rewriter puts a change's assignments in the table's order, and these are then written out wrongly. */
static bool is_reordered(Node *node, void *unused)
{
    if (node && IsA(node, Query))
        return ((Query *)node)->commandType == CMD_INSERT ||
               query_tree_walker((Query *)node, is_reordered, NULL, 0);
    if (node && IsA(node, SubLink) && ((SubLink *)node)->subLinkType == MULTIEXPR_SUBLINK)
        return true;
    return expression_tree_walker(node, is_reordered, NULL);
}

/* The query that gives an INSERT its rows, or the INSERT if there is none. */
static Query *source_of(Query *insert)
{
    const RangeTblRef *from = insert->jointree->fromlist ? linitial(insert->jointree->fromlist) : NULL;
    Query *source = from && IsA(from, RangeTblRef) ? rt_fetch(from->rtindex, insert->rtable)->subquery : NULL;

    if (!source)
        return insert;
    IncrementVarSublevelsUp((Node *)source, -1, 1);
    source->cteList = list_concat(insert->cteList, source->cteList);
    source->hasRecursive |= insert->hasRecursive;
    return source;
}

static char *sample_of(Query *query)
{
    Query *copy = copyObject(query);

    if (copy->commandType == CMD_INSERT)
        copy = source_of(copy);
    put_views_back((Node *)copy, NULL);
    if (is_reordered((Node *)copy, NULL))
        return NULL;
    if (copy->resultRelation)
        rt_fetch(copy->resultRelation, copy->rtable)->inFromCl = false; /* as it is under a view */
    copy->isReturn = false;

    char *sample = pg_get_querydef(copy, true);

    return sample + strspn(sample, " \n");
}

static void describe(void *argument)
{
    Describing *self = argument;
    int level = write_values_portably();

    find_column_uses(self->query, &self->description);
    self->description.search_path = search_path_in_force();
    self->description.sample = sample_of(self->query);
    AtEOXact_GUC(true, level);
}

/* A tree that PostgreSQL cannot write out costs the sample, and must not fail the statement. */
ShapeDescription describe_query(Query *query)
{
    MemoryContext memory = CurrentMemoryContext;
    Describing *self = palloc(sizeof *self);

    *self = (Describing){query, {query->commandType}};
    PG_TRY();
    {
        attempt(describe, self);
    }
    PG_CATCH();
    {
        if (geterrcode() != ERRCODE_INTERNAL_ERROR && geterrcode() != ERRCODE_STATEMENT_TOO_COMPLEX)
            PG_RE_THROW();
        MemoryContextSwitchTo(memory);
        FlushErrorState();
    }
    PG_END_TRY();
    return self->description;
}

static char *constant_for(ParamListInfo parameters, long number)
{
    ParamExternData space;
    Oid output;
    bool is_varlena;

    if (!parameters || number < 1 || number > parameters->numParams)
        return NULL;

    const ParamExternData *parameter = parameters->paramFetch
                                           ? parameters->paramFetch(parameters, (int)number, true, &space)
                                           : &parameters->params[number - 1];

    if (!OidIsValid(parameter->ptype) || get_typtype(parameter->ptype) == TYPTYPE_PSEUDO)
        return NULL;
    getTypeOutputInfo(parameter->ptype, &output, &is_varlena);
    if (!parameter->isnull && is_varlena && toast_raw_datum_size(parameter->value) > LONGEST_VALUE_BYTES)
        return NULL;
    return psprintf("%s::%s",
                    parameter->isnull ? "NULL"
                                      : quote_literal_cstr(OidOutputFunctionCall(output, parameter->value)),
                    format_type_with_typemod(parameter->ptype, -1));
}

/* What PostgreSQL writes has no comments, and quotes every name that has a dollar sign. */
char *with_parameter_values(const char *sample, ParamListInfo parameters)
{
    StringInfo result = makeStringInfo();
    int level = write_values_portably();
    char quote = 0;

    for (const char *at = sample; result && *at;) {
        if (!quote && *at == '$' && isdigit((unsigned char)at[1])) {
            char *end;
            const char *constant = constant_for(parameters, strtol(at + 1, &end, 10));

            if (constant)
                appendStringInfo(result, *end == '[' || *end == '.' ? "(%s)" : "%s", constant);
            else
                result = NULL;
            at = end;
            continue;
        }
        if (*at == quote)
            quote = 0;
        else if (!quote && (*at == '\'' || *at == '"'))
            quote = *at;
        appendStringInfoChar(result, *at++);
    }
    AtEOXact_GUC(true, level);
    return result ? result->data : NULL;
}

static void pack_string(StringInfo bytes, const char *string)
{
    appendStringInfoString(bytes, string ? string : "");
    appendStringInfoChar(bytes, '\0');
}

bytea *description_pack(const ShapeDescription *description)
{
    StringInfo bytes = makeStringInfo();
    Packed header = {0, description->command, list_length(description->tables),
                     list_length(description->uses)};
    ListCell *cell;

    appendBinaryStringInfo(bytes, (char *)&header, sizeof header);
    foreach (cell, description->tables)
        appendBinaryStringInfo(bytes, (char *)&lfirst_oid(cell), sizeof(Oid));
    foreach (cell, description->uses)
        appendBinaryStringInfo(bytes, lfirst(cell), sizeof(ColumnUse));
    pack_string(bytes, description->text);
    pack_string(bytes, description->sample);
    pack_string(bytes, description->search_path);
    SET_VARSIZE(bytes->data, bytes->len);
    return (bytea *)bytes->data;
}

ShapeDescription description_unpack(bytea *packed)
{
    Packed *header = (Packed *)packed;
    Oid *tables = (Oid *)(header + 1);
    ColumnUse *uses = (ColumnUse *)(tables + header->table_count);
    char *text = (char *)(uses + header->use_count), *sample = strchr(text, '\0') + 1;
    ShapeDescription description = {header->command,         NIL, NIL, text, *sample ? sample : NULL,
                                    strchr(sample, '\0') + 1};

    for (int i = 0; i < header->table_count; i++)
        description.tables = lappend_oid(description.tables, tables[i]);
    for (int i = 0; i < header->use_count; i++)
        description.uses = lappend(description.uses, &uses[i]);
    return description;
}
