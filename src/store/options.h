/*
 * options.h
 *    Aisle's table options, kept as security labels so that they follow renames and go into pg_dump -t.
 *
 * A label is a list such as "organize_on=2, other=x".  An option that names columns is in those columns'
 * labels, with each one's place in the list.  Any other is in the table's.  Setting an option only records
 * it.
 */
#pragma once

#include "postgres.h"

#include "nodes/pg_list.h"
#include "utils/relcache.h"

typedef struct Option {
    const char *name;
    int most_columns; /* 0 for an option whose value is a word */
    /* Raises an error if the option cannot name the column.  May be NULL. */
    void (*check_column)(Relation relation, AttrNumber attribute);
    bool is_internal;     /* not for WITH or SET */
    const char *words[2]; /* that it takes in place of columns */
} Option;

extern const Option organize_on_option;

/* Before PostgreSQL 17 a partitioned table has no access method, so this stands in for it. */
extern const Option access_method_option;

/* Where the grid should put the table's rows. */
extern const Option distribute_on_option, node_group_option, follows_option, node_unique_option;

/* The columns of the foreign key that it follows. */
extern const Option follows_key_option;

/* An array of nodes, each followed by its condition, in which $n stands for the nth of the columns. */
extern const Option criteria_option, criteria_columns_option;

/* Marks a materialized view as a join index. */
extern const Option join_index_option;

void options_init(void);

/* One that users may set, or NULL. */
const Option *option_named(const char *name);

/* A value of NULL removes the option.  The caller has checked ownership, and holds a lock. */
void option_set(Relation relation, const Option *option, const char *value);

/* The same for an option that names columns.  NIL removes it. */
void option_set_columns(Relation relation, const Option *option, const List *attributes);

/* The attributes that option_set() would record.  It changes nothing. */
List *option_check_columns(Relation relation, const Option *option, const char *value);

/* That have any, in the order of their ids. */
List *tables_with_options(void);

/* These two look in a partition's ancestors, nearest first, if it lacks the option. */
char *option_word(Oid table, const Option *option);
List *option_columns(Oid table, const Option *option); /* the table's own attribute numbers, in order */
