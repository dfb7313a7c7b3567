/*
 * pool_threads.c
 *    Runs of the pool: failures on any thread, cancelling, calls to the host, and runs inside runs.
 *
 * Only the host may assert, so workers count what they see.
 */
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "failing_host.h"

#define WORKERS 4
#define ROUNDS 20

typedef struct Run {
    WorkerTask task;
    int failing_worker;
    int failing_call;
    atomic_int calls[WORKERS];
    atomic_int arrived;
    atomic_int finished;
    atomic_int wrong;
    int host_calls; /* not atomic: the host's alone */
} Run;

static pthread_t host_thread;

static bool on_host(void)
{
    return pthread_equal(pthread_self(), host_thread);
}

static void start(void *run)
{
    pool_run(WORKERS, ((Run *)run)->task, run);
}

/* Holds each task until all have begun, which forces each onto a thread of its own. */
static void meet(Run *run)
{
    run->arrived++;
    while (run->arrived < WORKERS)
        sched_yield();
}

static void wait_to_be_stopped(void)
{
    for (;;) {
        pool_checkpoint();
        sched_yield();
    }
}

static void count_call(void *argument, int worker)
{
    Run *run = argument;

    run->calls[worker]++;
    run->wrong += worker == 0 && !on_host();
}

static void assert_pool_works(void)
{
    Run run = {.task = count_call};

    assert_false(call_fails(start, &run));
    for (int worker = 0; worker < WORKERS; worker++)
        assert_int_equal(run.calls[worker], 1);
    assert_int_equal(run.wrong, 0);
}

static void each_worker_is_called_once(void **state)
{
    for (int round = 0; round < 500; round++)
        assert_pool_works();
    assert_int_equal(pool_thread_limit(), 3);
}

static void check_signal_mask(void *argument, int worker)
{
    Run *run = argument;
    sigset_t blocked;

    meet(run);
    pthread_sigmask(SIG_SETMASK, NULL, &blocked);
    run->wrong += (sigismember(&blocked, SIGINT) && sigismember(&blocked, SIGUSR1)) == on_host();
}

static void only_the_host_takes_signals(void **state)
{
    Run run = {.task = check_signal_mask};
    sigset_t none;

    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    assert_false(call_fails(start, &run));
    assert_int_equal(run.wrong, 0);
}

static void count_index(void *counts, size_t index, int worker)
{
    ((atomic_int *)counts)[index] += worker < WORKERS;
}

static void loop_visits_each_index_once(void **state)
{
    static const size_t sizes[] = {0, 1, 3, 1000};

    for (size_t at = 0; at < COUNT_OF(sizes); at++) {
        atomic_int counts[1001] = {0};

        pool_for(WORKERS, sizes[at], count_index, counts);
        for (size_t index = 0; index < COUNT_OF(counts); index++)
            assert_int_equal(counts[index], index < sizes[at]);
    }
}

static void fail_one(void *argument, int worker)
{
    Run *run = argument;

    meet(run);
    if (run->failing_worker == worker || run->failing_worker == WORKERS)
        engine_fail(FAILURE_DIVISION_BY_ZERO, "worker %d", run->failing_worker);
    wait_to_be_stopped();
}

static void a_failure_stops_all_and_reaches_the_host(void **state)
{
    for (int round = 0; round < ROUNDS; round++) {
        Run run = {.task = fail_one, .failing_worker = round % (WORKERS + 1)}; /* the last means all */
        char expected[20];

        assert_true(call_fails(start, &run));
        (void)snprintf(expected, sizeof expected, "worker %d", run.failing_worker);
        assert_string_equal(test_host.message, expected);
        assert_int_equal(test_host.failure, FAILURE_DIVISION_BY_ZERO);
        assert_pool_works();
    }
}

static void fail_last(void *argument, int worker)
{
    Run *run = argument;

    meet(run);
    if (worker != 1) {
        run->finished++;
        return;
    }
    while (run->finished < WORKERS - 1)
        sched_yield();
    engine_fail(FAILURE_IO, "late");
}

static void a_failure_after_the_others_have_finished_is_raised(void **state)
{
    for (int round = 0; round < ROUNDS; round++) {
        assert_true(call_fails(start, &(Run){.task = fail_last}));
        assert_string_equal(test_host.message, "late");
    }
}

static void cancel_and_return(void *run, int worker)
{
    meet(run);
    if (on_host())
        test_host.cancel_pending = true;
    else
        wait_to_be_stopped();
}

static void a_waiting_host_notices_cancel(void **state)
{
    assert_true(call_fails(start, &(Run){.task = cancel_and_return}));
    assert_string_equal(test_host.message, "cancelled");
    assert_pool_works();
}

static void count_on_host(void *argument)
{
    Run *run = argument;

    run->wrong += !on_host();
    if (++run->host_calls == run->failing_call)
        engine_fail(FAILURE_OUT_OF_RANGE, "in a call");
}

static void call_host_often(void *run, int worker)
{
    meet(run);
    for (int call = 0; call < 25; call++) {
        pool_call_host(count_on_host, run);
        pool_checkpoint();
    }
    ((Run *)run)->finished++;
}

static void calls_run_on_the_host(void **state)
{
    Run run = {.task = call_host_often};

    assert_false(call_fails(start, &run));
    pool_call_host(count_on_host, &run);
    assert_int_equal(run.host_calls, WORKERS * 25 + 1);
    assert_int_equal(run.wrong, 0);
}

static void an_error_in_a_call_frees_the_workers_that_wait(void **state)
{
    for (int round = 0; round < ROUNDS; round++) {
        Run run = {.task = call_host_often, .failing_call = 1 + round * 4};

        assert_true(call_fails(start, &run));
        assert_string_equal(test_host.message, "in a call");
        assert_int_equal(run.host_calls, run.failing_call);
        assert_true(run.finished < WORKERS);
        assert_pool_works();
    }
}

static void expect_in_order(void *argument, int worker)
{
    Run *run = argument;

    run->wrong += run->arrived++ != worker;
}

static void run_inner(void *argument)
{
    Run *outer = argument, inner = {.task = expect_in_order};

    start(&inner);
    outer->wrong += inner.wrong + (inner.arrived != WORKERS);
    outer->finished++;
}

static void fail_at_once(void *argument, int worker)
{
    pool_checkpoint();
    engine_fail(FAILURE_IO, "inner");
}

/* As a function with an exception block does. */
static void run_inner_and_catch(void *outer)
{
    ((Run *)outer)->wrong += !call_fails(start, &(Run){.task = fail_at_once});
}

static void nest(void *run, int worker)
{
    meet(run);
    run_inner(run);
    pool_call_host(run_inner_and_catch, run);
    pool_call_host(run_inner, run);
}

static void inner_runs_are_serial_and_keep_their_errors(void **state)
{
    for (int round = 0; round < ROUNDS; round++) {
        Run run = {.task = nest};

        assert_false(call_fails(start, &run));
        assert_int_equal(run.finished, 2 * WORKERS);
        assert_int_equal(run.wrong, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_worker_is_called_once),
        cmocka_unit_test(only_the_host_takes_signals),
        cmocka_unit_test(loop_visits_each_index_once),
        cmocka_unit_test(a_failure_stops_all_and_reaches_the_host),
        cmocka_unit_test(a_failure_after_the_others_have_finished_is_raised),
        cmocka_unit_test(a_waiting_host_notices_cancel),
        cmocka_unit_test(calls_run_on_the_host),
        cmocka_unit_test(an_error_in_a_call_frees_the_workers_that_wait),
        cmocka_unit_test(inner_runs_are_serial_and_keep_their_errors),
    };

    host_thread = pthread_self();
    install_test_host();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
