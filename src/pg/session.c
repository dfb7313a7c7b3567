/*
 * session.c
 *    Switches as a SECURITY DEFINER function with a SET clause does.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/rel.h"

#include "pg/session.h"

Caller as_role_begin(Oid role, int security)
{
    Caller caller = {.settings = NewGUCNestLevel()};

    GetUserIdAndSecContext(&caller.user, &caller.security);
    SetUserIdAndSecContext(role, caller.security | security);
    return caller;
}

Caller as_owner_begin(Relation relation)
{
    Caller caller = as_role_begin(relation->rd_rel->relowner, SECURITY_RESTRICTED_OPERATION);

#if PG_VERSION_NUM >= 170000
    RestrictSearchPath();
#endif
    return caller;
}

void as_role_end(Caller caller)
{
    AtEOXact_GUC(false, caller.settings);
    SetUserIdAndSecContext(caller.user, caller.security);
}

void set_for_now(const char *setting, const char *value)
{
    set_config_option(setting, value, PGC_SUSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
}

void set_for_transaction(const char *setting, const char *value)
{
    set_config_option(setting, value, PGC_SUSET, PGC_S_SESSION, GUC_ACTION_LOCAL, true, 0, false);
}
