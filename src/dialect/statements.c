/*
 * statements.c
 *    Finds a statement's grammar by its opening words.
 */
#include "dialect/grammar.h"

/* The opening cannot start a statement of PostgreSQL's, so it shows the first of its dialects. */
#define SHOWS (1 << 8)
/* The grammar starts at the opening, and not after it. */
#define WHOLE (1 << 9)

typedef struct Opening {
    const char *pattern;
    int flags; /* its dialects, and the two above */
    void (*translate)(Parser *p);
    const char *tag;
} Opening;

static void call_procedure(Parser *p);
static void explain(Parser *p);
static void lock_and_run(Parser *p);

/* The first that fits is taken.  One with no grammar is refused by name. */
static const Opening openings[] = {
    {"CREATE SET|MULTISET|VOLATILE", TERADATA | SHOWS | WHOLE, teradata_table, "CREATE TABLE"},
    {"CREATE GLOBAL TEMPORARY SET|MULTISET|TRACE", TERADATA | SHOWS | WHOLE, teradata_table, "CREATE TABLE"},
    {"CT", TERADATA | SHOWS | WHOLE, teradata_table, "CREATE TABLE"},
    {"CREATE ?GLOBAL ?TEMPORARY TABLE", TERADATA | WHOLE, teradata_table, "CREATE TABLE"},
    {"CREATE ?LOCAL ?TEMP|TEMPORARY TABLE", NETEZZA | WHOLE, netezza_table, "CREATE TABLE"},
    {"CREATE SUMMARY TABLE", DB2 | SHOWS | WHOLE, db2_table, "CREATE TABLE"},
    {"DECLARE GLOBAL TEMPORARY TABLE", DB2 | SHOWS | WHOLE, db2_table, "CREATE TABLE"},
    {"CREATE ?GLOBAL ?TEMPORARY TABLE", DB2 | WHOLE, db2_table, "CREATE TABLE"},
    {"CREATE TABLE", OMNIDEX, omnidex_table, "CREATE TABLE"},
    {"CREATE EXTERNAL TABLE", NETEZZA | SHOWS, netezza_external_table, "CREATE EXTERNAL TABLE"},
    {"ALTER TABLE", VENDORS, alter_table, "ALTER TABLE"},
    {"DROP TABLE #q IF EXISTS", NETEZZA | SHOWS | WHOLE, drop_table, "DROP TABLE"},
    {"DROP TABLE", VENDORS | WHOLE, drop_table, "DROP TABLE"},
    {"RENAME TABLE", TERADATA | DB2 | SHOWS, rename_table, "ALTER TABLE"},
    {"TRUNCATE ?TABLE", DB2, db2_truncate},

    {"CREATE JOIN INDEX", TERADATA | SHOWS, teradata_join_index, "CREATE JOIN INDEX"},
    {"CREATE HASH INDEX", TERADATA | SHOWS, teradata_hash_index, "CREATE HASH INDEX"},
    {"DROP JOIN|HASH INDEX", TERADATA | SHOWS, teradata_drop_join_index},
    {"CREATE ?UNIQUE INDEX ?#w ?ALL #(", TERADATA | SHOWS | WHOLE, teradata_create_index, "CREATE INDEX"},
    {"DROP INDEX #w ON", TERADATA | SHOWS | WHOLE, teradata_drop_index, "DROP INDEX"},
    {"DROP INDEX #(", TERADATA | SHOWS | WHOLE, teradata_drop_index, "DROP INDEX"},
    {"CREATE ?UNIQUE INDEX", DB2 | WHOLE, db2_index, "CREATE INDEX"},
    {"CREATE ?OR ?REPLACE MATERIALIZED VIEW", NETEZZA | WHOLE, netezza_materialized_view,
     "CREATE MATERIALIZED VIEW"},
    {"ALTER VIEW|VIEWS ?ON #q MATERIALIZE REFRESH|SUSPEND", NETEZZA | SHOWS, do_nothing, "ALTER VIEW"},
    {"REPLACE VIEW", TERADATA | SHOWS | WHOLE, create_view},
    {"CREATE ?OR ?REPLACE VIEW", VENDORS | WHOLE, create_view},
    {"DROP VIEW", NETEZZA | WHOLE, drop_view, "DROP VIEW"},
    {"CREATE ?OR ?REPLACE SEQUENCE", NETEZZA | DB2, create_sequence},
    {"REFRESH TABLE", DB2 | SHOWS, db2_refresh, "REFRESH TABLE"},
    {"SET INTEGRITY FOR", DB2 | SHOWS, db2_integrity, "SET INTEGRITY"},

    {"GROOM TABLE", NETEZZA | SHOWS, netezza_groom, "GROOM TABLE"},
    {"REORG", DB2 | SHOWS, db2_reorg, "REORG"},
    {"GENERATE ?EXPRESS STATISTICS", NETEZZA | SHOWS, netezza_statistics},
    {"COLLECT ?SUMMARY STATISTICS|STATS|STAT", TERADATA | SHOWS, teradata_statistics},
    {"DROP STATISTICS|STATS|STAT", TERADATA, do_nothing, "DROP STATISTICS"},
    {"RUNSTATS ON TABLE", DB2 | SHOWS, db2_runstats},
    {"CALL ?SYSPROC ?. ADMIN_CMD", DB2, db2_admin_command},
    {"UPDATE STATISTICS", OMNIDEX, omnidex_statistics},
    {"UPDATE INDEXES|ROLLUPS|TEXT", OMNIDEX, do_nothing, "REINDEX"},

    {"CREATE DATABASE PARTITION GROUP", DB2 | SHOWS, db2_create_group, "CREATE DATABASE PARTITION GROUP"},
    {"CREATE NODEGROUP", DB2 | SHOWS, db2_create_group, "CREATE DATABASE PARTITION GROUP"},
    {"DROP DATABASE PARTITION GROUP", DB2 | SHOWS, db2_drop_group, "DROP DATABASE PARTITION GROUP"},
    {"DROP NODEGROUP", DB2 | SHOWS, db2_drop_group, "DROP DATABASE PARTITION GROUP"},
    {"ALTER DATABASE PARTITION GROUP", DB2 | SHOWS, db2_alter_group, "ALTER DATABASE PARTITION GROUP"},
    {"ALTER NODEGROUP", DB2 | SHOWS, db2_alter_group, "ALTER DATABASE PARTITION GROUP"},
    {"REDISTRIBUTE", DB2 | SHOWS, db2_redistribute, "REDISTRIBUTE"},
    {"CREATE REGULAR|LARGE|SYSTEM|USER|TEMPORARY ?TEMPORARY TABLESPACE #w", DB2 | WHOLE,
     db2_create_tablespace, "CREATE TABLESPACE"},
    {"CREATE REGULAR|LARGE|SYSTEM|TEMPORARY ?TEMPORARY TABLESPACE", DB2 | SHOWS | WHOLE,
     db2_create_tablespace, "CREATE TABLESPACE"},
    {"CREATE TABLESPACE #w IN|MANAGED|PAGESIZE|BUFFERPOOL|EXTENTSIZE", DB2 | SHOWS | WHOLE,
     db2_create_tablespace, "CREATE TABLESPACE"},
    {"CREATE TABLESPACE", DB2 | WHOLE, db2_create_tablespace, "CREATE TABLESPACE"},
    {"DROP TABLESPACE|TABLESPACES", DB2, db2_drop_tablespace, "DROP TABLESPACE"},
    {"ALTER TABLESPACE", DB2, do_nothing, "ALTER TABLESPACE"},
    {"CREATE|ALTER|DROP BUFFERPOOL|STOGROUP", DB2 | SHOWS, do_nothing, "BUFFERPOOL"},
    {"CREATE ENVIRONMENT", OMNIDEX | SHOWS, omnidex_environment, "CREATE ENVIRONMENT"},
    {"CREATE DATABASE", OMNIDEX, do_nothing, "CREATE DATABASE"},
    {"PARTITION", OMNIDEX | SHOWS, omnidex_partition},

    {"CREATE DATABASE #w FROM|AS", TERADATA | SHOWS | WHOLE, teradata_create_database},
    {"DROP DATABASE", TERADATA, teradata_drop_database},
    {"DATABASE", TERADATA | SHOWS, teradata_use_database, "DATABASE"},
    {"SET SESSION DATABASE", TERADATA, teradata_use_database, "DATABASE"},
    {"SET CATALOG", NETEZZA, netezza_catalog, "SET"},
    {"SET CURRENT SCHEMA|SQLID", DB2 | SHOWS, db2_set_schema, "SET"},
    {"SET SCHEMA", DB2, db2_set_schema, "SET"},
    {"SET CURRENT REFRESH|MAINTAINED|QUERY|DEGREE", DB2 | SHOWS, do_nothing, "SET"},
    {"SET ?CURRENT PATH", DB2, do_nothing, "SET"},
    {"SET QUERY_BAND = #v ?UPDATE FOR", TERADATA | SHOWS | WHOLE, teradata_query_band},
    {"FLUSH QUERY LOGGING", TERADATA | SHOWS, do_nothing, "FLUSH"},
    {"BT|ET", TERADATA | SHOWS | WHOLE, teradata_transaction},
    {"COMMENT ?ON", TERADATA, teradata_comment, "COMMENT"},
    {"HELP TABLE", TERADATA | SHOWS, teradata_help_table},
    {"LOCKING", TERADATA | SHOWS | WHOLE, lock_and_run},
    {"LOCK", TERADATA | WHOLE, lock_and_run},
    {"EXPLAIN", VENDORS, explain},

    {"SEL", TERADATA | SHOWS | WHOLE, pass_through},
    {"INS", TERADATA | SHOWS, insert_rows},
    {"UPD", TERADATA | SHOWS, update_rows},
    {"DEL", TERADATA | SHOWS, delete_rows},
    {"INSERT", VENDORS, insert_rows},
    {"UPDATE DB|DBM|DATABASE|COMMAND CFG|CONFIG|CONFIGURATION|MANAGER|OPTIONS", DB2},
    {"UPDATE", VENDORS, update_rows},
    {"MERGE", VENDORS, merge_rows},
    {"VALUES", DB2, db2_values},
    {"DELETE DATABASE|USER", TERADATA},
    {"DELETE", VENDORS, delete_rows},
    {"CALL", DB2 | TERADATA | WHOLE, call_procedure},

    {"CREATE ?OR ?REPLACE PROCEDURE|FUNCTION|TRIGGER|AGGREGATE|LIBRARY|MODULE|METHOD", VENDORS},
    {"CREATE|DROP MACRO", TERADATA | SHOWS},
    {"REPLACE MACRO|PROCEDURE|FUNCTION|TRIGGER", TERADATA | SHOWS},
    {"EXEC", TERADATA | SHOWS},
    {"HELP|MODIFY|GIVE #w", TERADATA | SHOWS},
    {"SHOW TABLE", TERADATA | SHOWS},
    {"SHOW VIEW|JOIN|MACRO|STATISTICS|STATS #w", TERADATA},
    {"CREATE ?MULTISET FOREIGN TABLE", TERADATA},
    {"CREATE USER|ERROR|PROFILE|MAP|AUTHORIZATION", TERADATA},
    {"DIAGNOSTIC|CHECKPOINT|ECHO", TERADATA},
    {"SET SESSION DATEFORM|COLLATION|ACCOUNT", TERADATA},
    {"CREATE|DROP ?OR ?REPLACE ?PUBLIC SYNONYM|ALIAS|NICKNAME|WRAPPER|VARIABLE", NETEZZA | DB2},
    {"CREATE ?UNIQUE INDEX", NETEZZA},
    {"CREATE|DROP DATABASE|DB", DB2},
    {"CREATE ?DISTINCT TYPE", DB2 | TERADATA},
    {"BEGIN ATOMIC|DECLARE", DB2},
    {"LOAD|IMPORT|EXPORT|INGEST|BACKUP|RESTORE|LIST|DESCRIBE|REORGCHK|ACTIVATE|CATALOG", DB2},
    {"CREATE INDEX GROUP", OMNIDEX},
    {"EXPORT|EXTRACT|QUALIFY|ATTACH|DETACH", OMNIDEX},
};

/* Every opening that shows a vendor starts with one of these, and so does every statement with a sign. */
bool may_open_vendor_statement(Token first)
{
    return token_among(
        first, "CREATE|ALTER|DROP|SET|SHOW|DECLARE|REFRESH|EXPLAIN|CT|RENAME|REPLACE|GROOM|REORG|GENERATE|"
               "COLLECT|RUNSTATS|REDISTRIBUTE|DATABASE|FLUSH|BT|ET|HELP|LOCKING|SEL|INS|UPD|DEL|EXEC|MODIFY|"
               "GIVE|PARTITION");
}

static void take_explain_options(Parser *p)
{
    if (!sees_query(p, p->at))
        take(p, "#(");
    take(p, "?ANALYZE ?VERBOSE");
}

Dialect recognize(Parser *p)
{
    if (take(p, "EXPLAIN"))
        take_explain_options(p);
    for (const Opening *each = openings; each < openings + COUNT_OF(openings); each++)
        if ((each->flags & SHOWS) && sees(p, each->pattern))
            return (Dialect)__builtin_ctz(each->flags);
    return find_sign(p);
}

static const Opening *find_opening(const Parser *p)
{
    static const Opening any_other = {"", WHOLE, pass_through};

    for (const Opening *each = openings; each < openings + COUNT_OF(openings); each++)
        if (speaks(p, each->flags) && sees(p, each->pattern))
            return each;
    return &any_other;
}

void translate_statement(Parser *p)
{
    const Opening *opening = find_opening(p);

    /* This comes first, as a semicolon in a macro's body leaves a parenthesis open. */
    if (!opening->translate)
        refuse_by_name(p, opening->pattern);
    refuse_flaw(p);
    if (!(opening->flags & WHOLE))
        take(p, opening->pattern);
    p->tag = opening->tag;
    opening->translate(p);
    expect_end(p);
}

static void translate_inner(Parser *p)
{
    if (sees(p, "EXPLAIN") || at_end(p))
        unexpected(p, "a statement");
    translate_statement(p);
}

static void call_procedure(Parser *p)
{
    for (size_t i = p->at; i < p->end; i++)
        if (token_is(p->tokens[i], "?"))
            refuse(p, "CALL with ? for an output parameter is not supported");
    pass_through(p);
}

static void explain(Parser *p)
{
    size_t from = p->at;

    take_explain_options(p);
    add(p, &p->steps.text, "EXPLAIN %s ", rewrite(p, (Span){from, p->at}));
    if (!take(p, "PLAN|ALL FOR") && speaks(p, NETEZZA))
        take(p, "PLANTEXT");
    translate_inner(p);
    if (p->steps.count > 1 || p->is_procedural) {
        p->at = 0;
        refuse(p, "EXPLAIN of %s is not supported", p->tag ? p->tag : "this statement");
    }
}

static void lock_and_run(Parser *p)
{
    while (take_locking(p))
        continue;
    if (sees(p, "LOCK|LOCKING"))
        refuse(p,
               "LOCKING is supported only FOR ACCESS and FOR READ; use a transaction and SELECT FOR UPDATE");
    translate_inner(p);
}
