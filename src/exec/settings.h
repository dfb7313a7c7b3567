/*
 * settings.h
 *    The settings that planning and execution obey.
 */
#pragma once

#include "postgres.h"

typedef enum EngineUse {
    ENGINE_OFF,
    ENGINE_ON,
    ENGINE_REQUIRED
} EngineUse;

extern int aisle_engine; /* an EngineUse */
extern int aisle_memory_limit_kb;

/* For tests; 0 turns them off. */
extern int aisle_spill_after_kb;
extern int aisle_batch_rows;
