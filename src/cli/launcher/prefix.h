/*
 * prefix.h
 *    A private PostgreSQL installation that holds the extension, so that nothing has to be installed.
 *
 * postgres looks for its libraries and extensions relative to its own file.  The prefix has a copy of
 * postgres and of the built extension, and links to everything else, each at the installation's own path.
 * A running server is therefore safe from a rebuild.
 */
#pragma once

#include <time.h>

/* Relative to the directory that prefix_create() was given. */
#define PREFIX_POSTGRES "server" PG_BINDIR "/postgres"
#define PREFIX_LIBRARIES "server" PG_PKGLIBDIR
#define PREFIX_SHARE "server" PG_SHAREDIR
#define PREFIX_SCRIPT PREFIX_SHARE "/extension/aisle--" AISLE_VERSION ".sql"

void prefix_create(int dir);

/* When the library that a new prefix would hold was last written. */
time_t extension_build_time(void);
