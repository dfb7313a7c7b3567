/*
 * fault.h
 *    Named points at which a test can make the server fail.
 *
 * A superuser sets aisle.fault to "NAME kill", and the process gets SIGKILL at that point, to "NAME stop"
 * for SIGSTOP, or to "NAME full" for the error of a full disk.  A third word says how many times the point is
 * passed first.
 */
#pragma once

#include "postgres.h"

void fault_init(void);

/* Host thread only. */
void fault_point(const char *name);
