/*
 * callees.h
 *    The users' functions that a definition may reach, so that replacing any of them outdates its rows.
 */
#pragma once

#include "postgres.h"

#include "nodes/pg_list.h"

/* The Oids of the users' functions that an expression, or a List of them, calls itself. */
List *users_functions_in(void *expression);

/* Changes when one of them is replaced, or one that they may call. */
uint32 functions_version(const List *functions);
