/*
 * recopy.h
 *    Copies a table to or from the controller, or a replicated one to more nodes, and then switches to the
 *    copy.
 *
 * A query cannot read such a table half in one place and half in another, so this is one transaction, and a
 * failure undoes it.  Readers and writers go on while it copies and catches up, and are kept out only for the
 * last catching up.  The copy then looks to every snapshot as the original did.
 */
#pragma once

#include "postgres.h"

/* Between steps.  A table that is to become replicated, or to stop being so, only comes to the controller. */
void recopy_table(Oid table);
