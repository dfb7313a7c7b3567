/*
 * fault.c
 *    The aisle.fault setting, and what it does.
 */
#include "postgres.h"

#include <signal.h>

#include "access/xlog.h"
#include "utils/guc.h"

#include "store/fault.h"

typedef struct Fault {
    char name[NAMEDATALEN];
    int signal; /* 0 for the error */
    long passes;
} Fault;

static char *setting;
static Fault armed;

static bool parse_fault(const char *text, Fault *fault)
{
    char action[5];
    char *end;
    int length = 0;

    *fault = (Fault){0};
    if (!text || text[0] == '\0')
        return true;
    if (sscanf(text, "%63s %4s%n", fault->name, action, &length) != 2)
        return false;
    fault->signal = strcmp(action, "kill") == 0 ? SIGKILL : strcmp(action, "stop") == 0 ? SIGSTOP : 0;
    fault->passes = strtol(text + length, &end, 10);
    return *end == '\0' && (fault->signal != 0 || strcmp(action, "full") == 0);
}

static bool check_setting(char **text, void **extra, GucSource source)
{
    Fault fault;

    if (parse_fault(*text, &fault))
        return true;
    GUC_check_errdetail("Give a point's name, then \"kill\", \"stop\" or \"full\", then optionally a count.");
    return false;
}

static void assign_setting(const char *text, void *extra)
{
    parse_fault(text, &armed);
}

void fault_init(void)
{
    DefineCustomStringVariable("aisle.fault", "Makes the server fail at a named point, for tests.", NULL,
                               &setting, "", PGC_SUSET, GUC_NOT_IN_SAMPLE | GUC_NO_SHOW_ALL, check_setting,
                               assign_setting, NULL);
}

void fault_point(const char *name)
{
    if (armed.name[0] == '\0' || strcmp(armed.name, name) != 0 || armed.passes-- > 0)
        return;
    if (armed.signal != 0) {
        /* Recovery then finds the work half done, and not merely missing. */
        XLogFlush(XactLastRecEnd);
        (void)raise(armed.signal);
        return;
    }
    errno = ENOSPC;
    ereport(ERROR, errcode_for_file_access(), errmsg("could not write at fault point \"%s\": %m", name));
}
