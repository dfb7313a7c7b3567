/*
 * statement.c
 *    Stands in for DoCopy(): opens the table, checks privileges, and picks the path.
 *
 * A statement that a role, a policy or the server's state forbids is left to PostgreSQL, to be refused in
 * its words.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_inherits.h"
#include "commands/defrem.h"
#include "executor/executor.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
#include "parser/parse_expr.h"
#include "parser/parse_relation.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/rel.h"
#include "utils/rls.h"

#include "exec/copy/feed.h"
#include "exec/copy/pipeline.h"
#include "exec/copy/report.h"
#include "exec/copy/statement.h"
#include "exec/copy/target.h"
#include "store/citus.h"
#include "store/table_view.h"

CopyReport last_copy;

typedef struct Options {
    List *standard;
    DefElem *trailing_delimiter;
    DefElem *skip_blank_lines;
} Options;

/* A repeated option of Aisle's stays among the standard ones, where PostgreSQL refuses it. */
static Options split_options(List *given)
{
    Options options = {0};
    ListCell *cell;

    foreach (cell, given) {
        DefElem *option = lfirst(cell);

        if (strcmp(option->defname, "trailing_delimiter") == 0 && !options.trailing_delimiter)
            options.trailing_delimiter = option;
        else if (strcmp(option->defname, "skip_blank_lines") == 0 && !options.skip_blank_lines)
            options.skip_blank_lines = option;
        else
            options.standard = lappend(options.standard, option);
    }
    return options;
}

static bool may_read_source(const CopyStmt *statement)
{
    return !statement->filename ||
           has_privs_of_role(GetUserId(), statement->is_program ? ROLE_PG_EXECUTE_SERVER_PROGRAM
                                                                : ROLE_PG_READ_SERVER_FILES);
}

static bool has_aisle_partition(Relation parent)
{
    ListCell *cell;

    if (parent->rd_rel->relkind != RELKIND_PARTITIONED_TABLE)
        return false;
    foreach (cell, find_all_inheritors(RelationGetRelid(parent), NoLock, NULL)) {
        Relation partition = try_relation_open(lfirst_oid(cell), AccessShareLock);
        bool is_aisle = partition && relation_is_aisle(partition);

        if (partition)
            relation_close(partition, AccessShareLock);
        if (is_aisle)
            return true;
    }
    return false;
}

static Node *transform_where(ParseState *parse, ParseNamespaceItem *table, Relation relation, const Node *raw)
{
    TupleDesc columns = RelationGetDescr(relation);
    Bitmapset *used = NULL;

    addNSItemToQuery(parse, table, false, true, true);

    Node *condition =
        coerce_to_boolean(parse, transformExpr(parse, copyObjectImpl(raw), EXPR_KIND_COPY_WHERE), "WHERE");

    assign_expr_collations(parse, condition);
    pull_varattnos(condition, 1, &used);
    for (int number = 1; number <= columns->natts; number++) {
        Form_pg_attribute column = TupleDescAttr(columns, number - 1);

        if (column->attgenerated && (bms_is_member(number - FirstLowInvalidHeapAttributeNumber, used) ||
                                     bms_is_member(-FirstLowInvalidHeapAttributeNumber, used)))
            ereport(ERROR, errcode(ERRCODE_INVALID_COLUMN_REFERENCE),
                    errmsg("generated columns are not supported in COPY FROM WHERE conditions"),
                    errdetail("Column \"%s\" is a generated column.", NameStr(column->attname)));
    }
    condition =
        (Node *)make_ands_implicit(canonicalize_qual((Expr *)eval_const_expressions(NULL, condition), false));
    fix_opfuncids(condition);
    return condition;
}

static void check_privileges(ParseState *parse, ParseNamespaceItem *table, Relation relation,
                             List *column_names)
{
    Bitmapset *columns = NULL;
    ListCell *cell;

    foreach (cell, CopyGetAttnums(RelationGetDescr(relation), relation, column_names))
        columns = bms_add_member(columns, lfirst_int(cell) - FirstLowInvalidHeapAttributeNumber);
#if PG_VERSION_NUM >= 160000
    table->p_perminfo->requiredPerms = ACL_INSERT;
    table->p_perminfo->insertedCols = columns;
    ExecCheckPermissions(parse->p_rtable, list_make1(table->p_perminfo), true);
#else
    table->p_rte->requiredPerms = ACL_INSERT;
    table->p_rte->insertedCols = columns;
    ExecCheckRTPerms(parse->p_rtable, true);
#endif
    if (!relation->rd_islocaltemp)
        PreventCommandIfReadOnly("COPY FROM");
}

static void report_refusal(Relation relation, const char *reason)
{
    last_copy = (CopyReport){.table = RelationGetRelid(relation), .refusal = reason};
    ereport(DEBUG1, errmsg_internal("COPY into \"%s\" goes row by row, because %s",
                                    RelationGetRelationName(relation), reason));
}

static uint64 load(CopyFromState state, const Options *options, const char *refusal)
{
    TextFormat format = target_text_format(state);
    Source source;

    format.trailing_delimiter = options->trailing_delimiter && defGetBoolean(options->trailing_delimiter);
    format.skip_blank_lines = options->skip_blank_lines && defGetBoolean(options->skip_blank_lines);

    bool trims = format.trailing_delimiter || format.skip_blank_lines;

    /* Without conversion, a delimiter or a backslash can be part of a character of such an encoding. */
    if (trims &&
        (state->opts.binary || (!state->need_transcoding && !PG_VALID_BE_ENCODING(state->file_encoding))))
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("cannot use trailing_delimiter or skip_blank_lines with %s",
                       state->opts.binary ? "the binary format" : "an encoding that is not converted"));
    if (!refusal)
        refusal = target_refuse_copy(state, &format);
    if (!refusal)
        return pipeline_load(state, &format);

    report_refusal(state->rel, refusal);
    if (!trims)
        return CopyFrom(state);
    source_take_over(&source, state);
    return feed_rest(&source, &format, NULL, 0);
}

static bool copy_into(Relation relation, const CopyStmt *statement, ParseState *parse, bool engine_is_on,
                      uint64 *rows)
{
    Options options = split_options(statement->options);
    bool has_own_options = options.trailing_delimiter || options.skip_blank_lines;

    if (!relation_is_aisle(relation) &&
        !((has_own_options || message_level_is_interesting(DEBUG1)) && has_aisle_partition(relation)))
        return false;
    if (check_enable_rls(RelationGetRelid(relation), InvalidOid, true) == RLS_ENABLED)
        return false;

    const char *refusal = !engine_is_on            ? "aisle.engine is off"
                          : statement->whereClause ? "it has a WHERE clause"
                                                   : target_refuse_table(relation);

    if (refusal && !has_own_options) {
        report_refusal(relation, refusal);
        return false;
    }

    ParseNamespaceItem *table =
        addRangeTableEntryForRelation(parse, relation, RowExclusiveLock, NULL, false, false);
    Node *where =
        statement->whereClause ? transform_where(parse, table, relation, statement->whereClause) : NULL;

    check_privileges(parse, table, relation, statement->attlist);

    CopyFromState state = BeginCopyFrom(parse, relation, where, statement->filename, statement->is_program,
                                        NULL, statement->attlist, options.standard);

    *rows = load(state, &options, refusal);
    EndCopyFrom(state);
    return true;
}

bool copy_from_statement(const CopyStmt *statement, const char *query_text, QueryEnvironment *environment,
                         bool engine_is_on, uint64 *rows)
{
    if (!statement->is_from || !may_read_source(statement) || IsInParallelMode() || RecoveryInProgress())
        return false;

    Oid table = RangeVarGetRelid(statement->relation, RowExclusiveLock, true);

    if (!OidIsValid(table) || table_is_citus_shell(table))
        return false;

    Relation relation = relation_open(table, NoLock);
    ParseState *parse = make_parsestate(NULL);

    check_stack_depth();
    parse->p_sourcetext = query_text;
    parse->p_queryEnv = environment;

    bool is_done = copy_into(relation, statement, parse, engine_is_on, rows);

    free_parsestate(parse);
    relation_close(relation, NoLock);
    /* As after any utility statement. */
    if (is_done)
        CommandCounterIncrement();
    return is_done;
}
