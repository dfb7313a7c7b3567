/*
 * session.h
 *    Changes the current role and settings for a while.  An abort undoes each change too.
 */
#pragma once

#include "postgres.h"

#include "utils/relcache.h"

typedef struct Caller {
    Oid user;
    int security;
    int settings; /* a nesting level */
} Caller;

/* `security` holds the SECURITY_ flags to add. */
Caller as_role_begin(Oid role, int security);

/* For a table's own code, such as its index expressions, as VACUUM and REINDEX run it. */
Caller as_owner_begin(Relation relation);

/* Also puts back the settings that have changed since. */
void as_role_end(Caller caller);

/* Until the current nesting level of settings ends.  No privilege is asked for, so the name is never a
 * user's. */
void set_for_now(const char *setting, const char *value);

/* The same, as SET LOCAL. */
void set_for_transaction(const char *setting, const char *value);
