/*
 * ddl.h
 *    Notes which tables a statement changes, and brings their nodes up to date when it ends.
 */
#pragma once

#include "postgres.h"

#include "utils/relcache.h"

#include "store/options.h"

void ddl_init(void);

/* Call it after a user's statement has set or removed an option.  A label that a restore sets is only
 * recorded. */
void ddl_note_option(Relation relation, const Option *option, bool is_set);

/* The table's columns or indexes have changed. */
void ddl_note_change(Oid table);

/* By a statement that is still running. */
bool ddl_has_rewritten(Oid table);

/* For a statement that goes on to read what it has changed. */
void ddl_catch_up(Relation relation);
void ddl_catch_up_all(void);

/* For callers other than DDL statements: does now what their end would. */
void ddl_finish(void);

_Noreturn void refuse_concurrent_build(Oid table);
