/*
 * signs.c
 *    Finds a vendor's clause in a statement that opens as one of PostgreSQL's.
 *
 * Every sign must be a syntax error for PostgreSQL, whatever the names of tables, columns and types.
 */
#include "dialect/grammar.h"

typedef struct Sign {
    const char *pattern;
    Dialect dialect;
} Sign;

/* Right after CREATE TABLE's name. */
static const Sign after_name[] = {
    {",", DIALECT_TERADATA},
    {"LIKE|FOR", DIALECT_DB2},
    {"NODE|PHYSICAL|PARTITION_BY|DATA_CACHING|INDEX_MAINTENANCE|OPTIONS", DIALECT_OMNIDEX},
    {NULL},
};

/* Anywhere in CREATE TABLE outside parentheses, so also in its query. */
static const Sign table_clauses[] = {
    {"DISTRIBUTE ON RANDOM|HASH|(", DIALECT_NETEZZA},
    {"ORGANIZE ON NONE|(", DIALECT_NETEZZA},
    {"PRIMARY INDEX|AMP", DIALECT_TERADATA},
    {"WITH ?NO DATA AND|ON|UNIQUE|INDEX|NO", DIALECT_TERADATA},
    {"DISTRIBUTE|ORGANIZE BY", DIALECT_DB2},
    {"PARTITIONING KEY (", DIALECT_DB2},
    {"DATA INITIALLY DEFERRED", DIALECT_DB2},
    {NULL},
};

/* Right after CREATE TABLE's columns. */
static const Sign after_columns[] = {
    {"UNIQUE|INDEX ?INDEX ?#w #(", DIALECT_TERADATA},
    {"PARTITION BY RANGE_N|CASE_N|(", DIALECT_TERADATA},
    {"PARTITION BY RANGE #( #(", DIALECT_DB2},
    {"WITH RESTRICT", DIALECT_DB2},
    {"IN|INDEX|LONG|COMPRESS|VALUE|DATA|NOT|CCSID", DIALECT_DB2},
    {NULL},
};

/* Among CREATE TABLE's columns. */
static const Sign attributes[] = {
    {"CHARACTER SET LATIN|UNICODE|GRAPHIC", DIALECT_TERADATA},
    {"NOT CASESPECIFIC", DIALECT_TERADATA},
    {"FOR BIT DATA", DIALECT_DB2},
    {"WITH DEFAULT", DIALECT_DB2},
    {NULL},
};

/* Right after ALTER TABLE's name. */
static const Sign alterations[] = {
    {"ORGANIZE ON", DIALECT_NETEZZA},
    {"MODIFY COLUMN", DIALECT_NETEZZA},
    {",|MODIFY", DIALECT_TERADATA},
    {"ADD DISTRIBUTE BY HASH", DIALECT_DB2},
    {"ADD|DROP RESTRICT ON DROP", DIALECT_DB2},
    {"DETACH PARTITION #v INTO", DIALECT_DB2},
    {"ATTACH PARTITION #v STARTING", DIALECT_DB2},
    {"ATTACH PARTITION STARTING FROM|(", DIALECT_DB2},
    {"ADD PARTITION STARTING FROM", DIALECT_DB2},
    {"ADD PARTITION #v STARTING", DIALECT_DB2},
    {"VOLATILE|APPEND|LOCKSIZE|PCTFREE|ACTIVATE|DEACTIVATE|COMPRESS", DIALECT_DB2},
    {NULL},
};

/* Right after CREATE INDEX's columns. */
static const Sign index_clauses[] = {
    {"ALLOW|DISALLOW|CLUSTER|PCTFREE|LEVEL2|MINPCTUSED|PAGE|COMPRESS|COLLECT|PARTITIONED|NOT|IN|EXCLUDE|"
     "SPECIFICATION",
     DIALECT_DB2},
    {NULL},
};

static Dialect sign_here(const Parser *p, const Sign *signs)
{
    while (signs->pattern && !sees(p, signs->pattern))
        signs++;
    return signs->dialect;
}

/* In "JOIN t distribute ON (k)", the ON is the join's.  After a dot or AS, any word is a name. */
static Dialect sign_ahead(Parser *p, const Sign *signs)
{
    size_t open_joins = 0;

    for (; !at_end(p); skip(p)) {
        bool is_name_here = token_among(previous(p), ".|AS");
        Dialect dialect = is_name_here || open_joins > 0 ? DIALECT_POSTGRES : sign_here(p, signs);

        if (dialect != DIALECT_POSTGRES)
            return dialect;
        if (!is_name_here && (take(p, "CROSS JOIN") || take(p, "NATURAL ?INNER|LEFT|RIGHT|FULL ?OUTER JOIN")))
            continue;
        if (!is_name_here && sees(p, "JOIN"))
            open_joins++;
        else if (!is_name_here && open_joins > 0 && sees(p, "ON|USING"))
            open_joins--;
    }
    return DIALECT_POSTGRES;
}

static Dialect table_sign(Parser *p)
{
    Dialect dialect = sign_here(p, after_name);
    Span columns = {p->at, p->at};

    if (dialect == DIALECT_POSTGRES && sees(p, "(")) {
        columns = take_group(p);
        dialect = sign_here(p, after_columns);
    }
    if (dialect == DIALECT_POSTGRES)
        dialect = sign_ahead(p, table_clauses);
    focus(p, columns);
    return dialect == DIALECT_POSTGRES ? sign_ahead(p, attributes) : dialect;
}

static bool reads_external(const Parser *p)
{
    for (size_t i = 0; i < p->end; i++)
        if (sees_at(p, i, "FROM EXTERNAL #s USING|SAMEAS|("))
            return true;
    return false;
}

Dialect find_sign(Parser *p)
{
    if (p->flaw)
        return DIALECT_POSTGRES;
    if (reads_external(p))
        return DIALECT_NETEZZA;
    if (take(p, "CREATE ?GLOBAL|LOCAL ?TEMP|TEMPORARY TABLE")) {
        take(p, "IF NOT EXISTS");
        return take(p, "#q") ? table_sign(p) : DIALECT_POSTGRES;
    }
    if (take(p, "ALTER TABLE") && !sees(p, "IF|ONLY|ALL") && take(p, "#q"))
        return sign_here(p, alterations);
    if (take(p, "CREATE ?UNIQUE INDEX #q ON #q #("))
        return sign_here(p, index_clauses);
    return DIALECT_POSTGRES;
}
