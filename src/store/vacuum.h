/*
 * vacuum.h
 *    VACUUM and VACUUM FULL.
 */
#pragma once

#include "postgres.h"

#include "access/tableam.h"

void vacuum_set_callbacks(TableAmRoutine *routine);
