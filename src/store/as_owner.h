/*
 * as_owner.h
 *    Runs a table's own code, such as its index expressions, as its owner, as VACUUM and REINDEX do.
 */
#pragma once

#include "postgres.h"

#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/rel.h"

typedef struct Caller {
    Oid user;
    int security;
    int settings;
} Caller;

/* An abort undoes it too. */
static inline Caller as_owner_begin(Relation relation)
{
    Caller caller = {.settings = NewGUCNestLevel()};

    GetUserIdAndSecContext(&caller.user, &caller.security);
    SetUserIdAndSecContext(relation->rd_rel->relowner, caller.security | SECURITY_RESTRICTED_OPERATION);
#if PG_VERSION_NUM >= 170000
    RestrictSearchPath();
#endif
    return caller;
}

static inline void as_owner_end(Caller caller)
{
    AtEOXact_GUC(false, caller.settings);
    SetUserIdAndSecContext(caller.user, caller.security);
}
