/*
 * privileges.h
 *    Checks that several SQL routines share.
 */
#pragma once

#include "postgres.h"

void require_owner(Oid table, const char *name);
