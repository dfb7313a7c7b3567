/*
 * pool.h
 *    The process's worker threads, and their way back to the host thread.
 *
 * The host thread is the one that may call PostgreSQL.  It takes part in every run as worker 0.  The
 * others block all signals, and are parked whenever pool_run() is not on the host's stack.
 */
#pragma once

#include "engine/base.h"

#define POOL_MAX_WORKERS 256

typedef void (*HostCall)(void *argument);
typedef void (*WorkerTask)(void *argument, int worker);

/* What the program around the engine supplies.  Each is called on the host thread only. */
typedef struct Host {
    /* Reports an error, and does not return. */
    void (*raise)(Failure failure, const char *message);
    /* Raises an error if the user has cancelled. */
    void (*poll)(void);
    /* Calls body(argument).  If an error or the end of the process leaves it, calls pool_abandon() first. */
    void (*guard)(HostCall body, void *argument);
    /* How many threads one statement may use. */
    int (*thread_limit)(void);
    /* Optional: hears pool_forecast(). */
    void (*forecast)(double milliseconds);
} Host;

/* Without a host, a failure aborts the process and the thread limit is 4. */
void pool_set_host(const Host *host);
int pool_thread_limit(void);

/*
 * Calls task once for each worker number below `workers`, and returns when all have.  If one fails, the
 * others stop at their next checkpoint and the error is raised.  A run inside another run, or one that
 * gets fewer threads than it asked for (all processes share a budget of them), calls tasks one after another,
 * worker 0 first: so a task must never wait for work that another has not begun.
 */
void pool_run(int workers, WorkerTask task, void *argument);

/* Calls task(argument, index, worker) for each index below count, on up to `workers` threads. */
void pool_for(int workers, size_t count, void (*task)(void *argument, size_t index, int worker),
              void *argument);

/*
 * Call this every millisecond of work or so, and in any loop that waits.  On the host it serves other
 * workers' calls and polls for cancel; elsewhere it leaves the task if the run has failed.
 */
void pool_checkpoint(void);

/* Says how much processor time the current run will probably still take. */
void pool_forecast(double milliseconds);

/* Runs call(argument) on the host thread, from any thread, and waits for it. */
void pool_call_host(HostCall call, void *argument);

/* Starts a detached thread that blocks all signals.  False if the system refuses. */
bool pool_start_thread(void *(*body)(void *unused));

/* Stops the current run and waits until its threads are parked.  For Host.guard alone. */
void pool_abandon(void);
