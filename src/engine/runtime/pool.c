/*
 * pool.c
 *    Starts, wakes and parks worker threads, and carries their calls and failures to the host.
 *
 * A run hands out worker numbers: whichever thread comes first takes the next, the host included.  So a
 * short run never waits for a thread to wake.  Each wait spins briefly before it sleeps, because the steps
 * of a query follow each other faster than a sleeping thread wakes.
 */
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "engine/runtime/ledger.h"
#include "engine/runtime/pool.h"

#define SPIN_NANOSECONDS 150000
#define HOST_NAP_NANOSECONDS 2000000
#define MESSAGE_BYTES 512
#define THREAD_STACK_BYTES ((size_t)8 * 1024 * 1024)

typedef struct Request {
    struct Request *next;
    HostCall call;
    void *argument;
    atomic_bool done;
} Request;

static struct {
    pthread_mutex_t lock;
    pthread_cond_t run_begun;
    pthread_cond_t request_done;
    pthread_cond_t host_wanted;
    int threads;

    WorkerTask task;
    void *argument;
    int workers;
    atomic_int unclaimed; /* worker numbers that no thread has taken */
    atomic_int busy;      /* threads inside a task, the host aside */
    atomic_int permits;   /* how many of those the server's budget allows */
    _Atomic(Request *) requests;

    atomic_bool stopping;
    Failure failure;
    char message[MESSAGE_BYTES];
} pool = {
    .lock = PTHREAD_MUTEX_INITIALIZER,
    .run_begun = PTHREAD_COND_INITIALIZER,
    .request_done = PTHREAD_COND_INITIALIZER,
    .host_wanted = PTHREAD_COND_INITIALIZER,
};

static const Host *host;

/* The host's alone. */
static bool running;
static int nesting; /* served calls and inner runs in progress */

/* Where a worker thread goes to leave its task.  NULL on the host. */
static _Thread_local jmp_buf *task_exit;

void pool_set_host(const Host *new_host)
{
    host = new_host;
}

int pool_thread_limit(void)
{
    return host ? host->thread_limit() : 4;
}

static _Noreturn void raise_on_host(Failure failure, const char *message)
{
    if (host)
        host->raise(failure, message);
    (void)fprintf(stderr, "%s\n", message);
    abort();
}

void engine_fail(Failure failure, const char *format, ...)
{
    char message[MESSAGE_BYTES];
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    if (!task_exit)
        raise_on_host(failure, message);

    pthread_mutex_lock(&pool.lock);
    if (!pool.stopping) {
        pool.failure = failure;
        memcpy(pool.message, message, sizeof message);
        pool.stopping = true;
    }
    pthread_mutex_unlock(&pool.lock);
    longjmp(*task_exit, 1);
}

static int64_t nanoseconds(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static void spin_until(bool (*ready)(const void *), const void *argument)
{
    int64_t deadline = nanoseconds(CLOCK_MONOTONIC) + SPIN_NANOSECONDS;

    while (!ready(argument) && nanoseconds(CLOCK_MONOTONIC) < deadline)
        sched_yield();
}

static bool work_is_offered(const void *unused)
{
    return pool.unclaimed > 0 && pool.busy < pool.permits;
}

static bool request_is_settled(const void *request)
{
    return ((const Request *)request)->done;
}

static bool host_is_wanted(const void *unused)
{
    return pool.busy == 0 || pool.requests || pool.stopping;
}

static void run_claimed_task(int worker)
{
    jmp_buf exit_point;

    task_exit = &exit_point;
    if (setjmp(exit_point) == 0)
        pool.task(pool.argument, worker);
    task_exit = NULL;
}

static void *thread_main(void *unused)
{
    for (;;) {
        spin_until(work_is_offered, NULL);
        pthread_mutex_lock(&pool.lock);
        while (!work_is_offered(NULL))
            pthread_cond_wait(&pool.run_begun, &pool.lock);
        int worker = pool.workers - pool.unclaimed--;
        pool.busy++;
        pthread_mutex_unlock(&pool.lock);

        run_claimed_task(worker);

        pthread_mutex_lock(&pool.lock);
        pool.busy--;
        pthread_cond_signal(&pool.host_wanted);
        pthread_mutex_unlock(&pool.lock);
    }
    return NULL;
}

bool pool_start_thread(void *(*body)(void *unused))
{
    sigset_t all, before;
    pthread_attr_t attributes;
    pthread_t thread;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
    bool started = pthread_create(&thread, &attributes, body, NULL) == 0;
    pthread_attr_destroy(&attributes);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

/* A run that began while the budget was spent gains threads as other processes give them back. */
static void offer_work(void)
{
    int gained = (int)ledger_take(ACCOUNT_THREADS, pool.workers - 1 - pool.permits, ledger_thread_limit);

    if (gained == 0)
        return;
    pthread_mutex_lock(&pool.lock);
    pool.permits += gained;
    pthread_cond_broadcast(&pool.run_begun);
    pthread_mutex_unlock(&pool.lock);
    while (pool.threads < pool.permits && pool_start_thread(thread_main))
        pool.threads++;
}

/* Restores rather than decrements: an error caught inside the call may have skipped inner levels. */
static void call_nested(HostCall call, void *argument)
{
    int outer = nesting++;

    call(argument);
    nesting = outer;
}

static void serve_requests(void)
{
    pthread_mutex_lock(&pool.lock);
    Request *request = atomic_exchange(&pool.requests, NULL);
    pthread_mutex_unlock(&pool.lock);

    while (request) {
        Request *next = request->next;

        call_nested(request->call, request->argument);
        pthread_mutex_lock(&pool.lock);
        request->done = true;
        pthread_cond_broadcast(&pool.request_done);
        pthread_mutex_unlock(&pool.lock);
        request = next;
    }
}

void pool_checkpoint(void)
{
    if (task_exit) {
        if (UNLIKELY(pool.stopping))
            longjmp(*task_exit, 1);
        return;
    }
    /* Inside a host call, the outer run's errors and calls must wait: they are not this statement's. */
    if (running && nesting == 0) {
        if (UNLIKELY(pool.stopping))
            raise_on_host(pool.failure, pool.message);
        if (pool.requests)
            serve_requests();
        if (pool.unclaimed > 0)
            offer_work();
    }
    if (host)
        host->poll();
}

void pool_forecast(double milliseconds)
{
    if (!task_exit && host && host->forecast)
        host->forecast(milliseconds);
}

void pool_call_host(HostCall call, void *argument)
{
    if (!task_exit) {
        if (running)
            call_nested(call, argument);
        else
            call(argument);
        return;
    }

    Request request = {.call = call, .argument = argument};

    pthread_mutex_lock(&pool.lock);
    request.next = pool.requests;
    pool.requests = &request;
    pthread_cond_signal(&pool.host_wanted);
    pthread_mutex_unlock(&pool.lock);

    spin_until(request_is_settled, &request);

    /* The host may be using the request until it answers or abandons the run, which clears `workers`. */
    pthread_mutex_lock(&pool.lock);
    while (!request.done && pool.workers > 0)
        pthread_cond_wait(&pool.request_done, &pool.lock);
    pthread_mutex_unlock(&pool.lock);
    if (!request.done)
        longjmp(*task_exit, 1);
}

static void end_run(void)
{
    ledger_add(ACCOUNT_THREADS, -ledger_own(ACCOUNT_THREADS));
    pool.permits = 0;
    pool.requests = NULL;
    pool.stopping = false;
    running = false;
    nesting = 0;
}

void pool_abandon(void)
{
    pthread_mutex_lock(&pool.lock);
    pool.stopping = true;
    pool.unclaimed = 0;
    pool.workers = 0;
    pthread_cond_broadcast(&pool.request_done);
    while (pool.busy > 0)
        pthread_cond_wait(&pool.host_wanted, &pool.lock);
    end_run();
    pthread_mutex_unlock(&pool.lock);
}

static void nap_until_wanted(void)
{
    int64_t wake = nanoseconds(CLOCK_REALTIME) + HOST_NAP_NANOSECONDS;
    struct timespec deadline = {wake / 1000000000, wake % 1000000000};

    spin_until(host_is_wanted, NULL);
    pthread_mutex_lock(&pool.lock);
    if (!host_is_wanted(NULL))
        pthread_cond_timedwait(&pool.host_wanted, &pool.lock, &deadline);
    pthread_mutex_unlock(&pool.lock);
}

static void lead_run(void *workers)
{
    running = true;
    pthread_mutex_lock(&pool.lock);
    pool.workers = *(int *)workers;
    pool.unclaimed = pool.workers - 1;
    pthread_mutex_unlock(&pool.lock);
    ledger_add(ACCOUNT_THREADS, 1);
    offer_work();

    for (int worker = 0; worker >= 0;) {
        pool.task(pool.argument, worker);
        pthread_mutex_lock(&pool.lock);
        worker = pool.unclaimed > 0 ? pool.workers - pool.unclaimed-- : -1;
        pthread_mutex_unlock(&pool.lock);
    }
    while (pool.busy > 0) {
        nap_until_wanted();
        pool_checkpoint();
    }
    pool_checkpoint();
    end_run();
}

void pool_run(int workers, WorkerTask task, void *argument)
{
    if (workers <= 1 || task_exit || running) {
        for (int worker = 0; worker < workers; worker++)
            task(argument, worker);
        return;
    }

    pool.task = task;
    pool.argument = argument;
    if (host)
        host->guard(lead_run, &workers);
    else
        lead_run(&workers);
}

typedef struct Loop {
    void (*task)(void *argument, size_t index, int worker);
    void *argument;
    size_t count;
    atomic_size_t next;
} Loop;

static void run_loop(void *argument, int worker)
{
    Loop *loop = argument;

    for (size_t index; (index = loop->next++) < loop->count;) {
        pool_checkpoint();
        loop->task(loop->argument, index, worker);
    }
}

void pool_for(int workers, size_t count, void (*task)(void *argument, size_t index, int worker),
              void *argument)
{
    Loop loop = {.task = task, .argument = argument, .count = count};

    pool_run((int)LESSER((size_t)workers, count), run_loop, &loop);
}
