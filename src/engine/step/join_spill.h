/*
 * join_spill.h
 *    Takes a hash join over when its build side does not fit in memory.
 */
#pragma once

#include "engine/step/join_step.h"

/*
 * Runs the prepared build side into a collector for each worker, in the step's arena.  If that outgrows the
 * step's share of memory, returns NULL: then the probe side has been prepared and run too, both are on
 * disk, and the step is ready, with other methods.
 */
Collector **join_collect_or_spill(JoinStep *join);
