/*
 * wakeup.h
 *    Tells the background folder that a database's join indexes may have work, at the cost of one atomic add.
 *
 * Databases share a few counters, so a folder may be woken in vain.
 */
#pragma once

#include "postgres.h"

void wakeup_init(void);

/* For a database that has join indexes.  From then on each commit that writes does it too. */
void wake_folder(void);

/* The same without the wakeup; and the reverse, for the folder's own commits. */
void wake_on_commits(void);
void never_wake(void);

/* Changes with each wakeup. */
uint32 wakeups_of(Oid database);
