/*
 * compat.h
 *    What the hook on ExecutorRun takes after its count, which differs between PostgreSQL's versions.
 */
#pragma once

#include "postgres.h"

#if PG_VERSION_NUM >= 180000
#define RUN_PARAMETERS
#define RUN_ARGUMENTS
#else
#define RUN_PARAMETERS , bool once
#define RUN_ARGUMENTS , once
#endif
