/*
 * store.h
 *    What the extension needs to set the store up.
 */
#pragma once

#include "postgres.h"

#include "access/tableam.h"

/* Installs the store's hooks and transaction callbacks. */
void store_init(void);

const TableAmRoutine *store_access_method(void);
