/*
 * grammar.h
 *    What the parts of the vendors' grammars share.  A function takes its construct from the cursor.
 */
#pragma once

#include "dialect/parser.h"

/* types.c */

typedef enum TypeKind {
    TYPE_OTHER,
    TYPE_INTEGER,
    TYPE_DECIMAL,
    TYPE_FLOAT,
    TYPE_CHAR,
    TYPE_VARCHAR,
    TYPE_CLOB,
    TYPE_BYTES,
    TYPE_BLOB,
    TYPE_DATE,
    TYPE_TIME,
    TYPE_TIMESTAMP,
    TYPE_PERIOD,
} TypeKind;

#define MOST_FRACTION_DIGITS 6

typedef struct Type {
    TypeKind kind;
    const char *sql;
    const char *range; /* "low AND high", where the native type is wider; or NULL */
    long length;       /* of a string, or a decimal's precision; 0 for any */
    long scale;        /* digits after the point, of a decimal or a time */
} Type;

Type take_type(Parser *p);
bool sees_vendor_type(const Parser *p);
bool is_string_type(Type type);
bool is_moment_type(Type type);

/* expression.c, functions.c, casts.c and select.c: any run of tokens, with the vendor's spellings replaced */

extern const char duration_units[]; /* Db2's, as a pattern */

const char *rewrite(Parser *p, Span span);
const char *rewrite_nonempty(Parser *p, Span span, const char *wanted);
const char *rewrite_check(Parser *p, Span span);

/* These return NULL, and take nothing, if the cursor is at something else. */
const char *take_function(Parser *p);
const char *take_cast(Parser *p);
const char *take_conversion(Parser *p, const char *operand);
const char *take_external_source(Parser *p, const char *like);

bool sees_conversion(const Parser *p);

const char *take_select(Parser *p);
const char *take_order(Parser *p);
bool sees_query(const Parser *p, size_t at);
const char *rewrite_name(Parser *p, Token token);
bool ends_operand(Token token);

/* moments.c */

/* NULL unless the string at the cursor is a date or time that needs help. */
const char *take_moment(Parser *p);

/* For a value that is known to become a date or time, and for lists of values in so many parentheses. */
const char *rewrite_as_moment(Parser *p, Span value);
const char *rewrite_lists(Parser *p, Span span, int levels_down);

/* Teradata's FORMAT as a pattern for to_char() and to_date(), or NULL. */
const char *native_time_format(Parser *p, const char *vendors);

/* aliases.c */

/* Leaves the items' names in p->aliases. */
const char *select_list(Parser *p, Span items);
const char *take_alias(Parser *p);
bool sees_aggregate_arguments(const Parser *p);

/* table.c, columns.c and ranges.c */

typedef struct Table {
    TableName name;
    bool is_temporary, if_not_exists, empties_at_commit, is_set;
    bool is_global;  /* only its rows are temporary */
    bool is_altered; /* the elements are for ALTER TABLE */

    Text elements; /* columns and constraints, as SQL */
    Names columns;
    const char *first_key_column; /* the first that is no large object */
    Names primary_key, first_unique;
    bool has_unique_key;
    const char *first_parent;
    const char *valid_time, *transaction_time; /* columns, or NULL */

    const char *like;  /* a table whose columns are copied, with LIKE's options */
    const char *query; /* or what makes the columns; `columns` then renames them */
    const char *rows;  /* a query that fills the table, or NULL */

    Names distribution, organization;
    const char *spread; /* "random" or "replicated", in place of a key */
    const char *tablespace;
    Text options;        /* others for WITH */
    Steps before, after; /* the rows go in */

    const char *range_column; /* of Db2's ranges, if they are on one */
    Steps range_names;
} Table;

/* The table must have its name. */
void take_elements(Parser *p, Table *table);
void take_column(Parser *p, Table *table);
bool take_constraint(Parser *p, Table *table);
const char *take_sequence_options(Parser *p);

void change_column_type(Parser *p, TableName table);

bool take_on_commit(Parser *p, Table *table);
const char *regclass(Parser *p, TableName name);
void create_table(Parser *p, Table *table);

void create_materialized_view(Parser *p, Steps *steps, const Table *view, const char *query);
void create_join_index(Parser *p, Steps *steps, const Table *index, const char *query);

/* After PARTITION BY. */
void take_teradata_partitions(Parser *p, Table *table, bool checks);
void take_db2_ranges(Parser *p, Table *table);

/* For ALTER TABLE: every ADD RANGE and DROP RANGE that comes; and what follows ADD PARTITION. */
void change_teradata_ranges(Parser *p, TableName table);
void add_db2_range(Parser *p, TableName table, bool attaches);

/* statements.c */

/* The vendor whose syntax the statement shows, or DIALECT_POSTGRES. */
Dialect recognize(Parser *p);
bool may_open_vendor_statement(Token first);
void translate_statement(Parser *p);

/* signs.c: for a statement that opens as one of PostgreSQL's does */
Dialect find_sign(Parser *p);

/* A statement's grammar starts after the words that statements.c lists for it. */

/* common.c */
void pass_through(Parser *p);
void do_nothing(Parser *p);
void insert_rows(Parser *p);
void update_rows(Parser *p);
void merge_rows(Parser *p);
void delete_rows(Parser *p);
void create_view(Parser *p);
void create_sequence(Parser *p);
void drop_table(Parser *p);
void drop_view(Parser *p);
void rename_table(Parser *p);
void groom_table(Parser *p, TableName table);
void analyze_table(Parser *p, TableName table, Names columns); /* with no name, every table */

/* alter.c */
void alter_table(Parser *p);

/* netezza.c and external.c */
void netezza_table(Parser *p);
void netezza_materialized_view(Parser *p);
void netezza_groom(Parser *p);
void netezza_statistics(Parser *p);
void netezza_catalog(Parser *p);
void netezza_external_table(Parser *p);

/* teradata_table.c and teradata.c */
void teradata_table(Parser *p);
void teradata_join_index(Parser *p);
void teradata_hash_index(Parser *p);
void teradata_create_index(Parser *p);
void teradata_drop_index(Parser *p);
bool take_teradata_options(Parser *p, Table *table);
void teradata_modify(Parser *p, Table *table);
void teradata_drop_join_index(Parser *p);
void teradata_statistics(Parser *p);
void teradata_use_database(Parser *p);
void teradata_create_database(Parser *p);
void teradata_drop_database(Parser *p);
void teradata_query_band(Parser *p);
void teradata_transaction(Parser *p);
void teradata_comment(Parser *p);
void teradata_help_table(Parser *p);
bool take_locking(Parser *p);

/* db2_table.c and db2.c */
void db2_table(Parser *p);
void db2_index(Parser *p);
bool take_db2_storage(Parser *p);
void db2_create_group(Parser *p);
void db2_drop_group(Parser *p);
void db2_alter_group(Parser *p);
void db2_redistribute(Parser *p);
void db2_create_tablespace(Parser *p);
void db2_drop_tablespace(Parser *p);
void db2_refresh(Parser *p);
void db2_integrity(Parser *p);
void db2_reorg(Parser *p);
void db2_runstats(Parser *p);
void db2_admin_command(Parser *p);
void db2_set_schema(Parser *p);
void db2_truncate(Parser *p);
void db2_values(Parser *p);

/* omnidex.c */
void omnidex_table(Parser *p);
void omnidex_environment(Parser *p);
void omnidex_statistics(Parser *p);
void omnidex_partition(Parser *p);
