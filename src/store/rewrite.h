/*
 * rewrite.h
 *    VACUUM FULL and CLUSTER.
 */
#pragma once

#include "postgres.h"

#include "access/tableam.h"

void rewrite_set_callbacks(TableAmRoutine *routine);
