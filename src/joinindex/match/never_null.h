/*
 * never_null.h
 *    Trusts a NOT NULL constraint only in a snapshot that sees it, since an older one may see rows that broke
 *    it.
 */
#pragma once

#include "utils/snapshot.h"

#include "plan/algebra.h"

/* Whether the expression is a column of the REL_GET, and null in none of the rows that the snapshot sees. */
bool is_never_null(const Rel *get, const Expr *column, Snapshot snapshot);
