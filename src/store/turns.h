/*
 * turns.h
 *    Has statements take turns at the processors, when more of them want one than there are.
 */
#pragma once

#include "postgres.h"

void turns_init(void);

/* For Aisle's own workers.  While one waited, every scan would pay for the work that it had left undone. */
void turns_exempt(void);

/* Call it often while the engine works.  It waits while the processors are due to other statements. */
void turn_take(void);

/* A statement that foresees much work queues for it at once, before it holds much memory. */
void turn_forecast(double milliseconds);

/* Says that the work may be over.  Without this call the turn lapses a little later. */
void turn_give_up(void);
