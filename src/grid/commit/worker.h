/*
 * worker.h
 *    The work of the controller's background process.
 */
#pragma once

/* Outside any transaction.  Returns the milliseconds until the next round, unless the latch is set sooner. */
long worker_run_round(void);
