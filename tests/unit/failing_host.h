/*
 * failing_host.h
 *    A host that stands in for PostgreSQL: an engine's failure jumps back to the test, which can look at it.
 */
#pragma once

#include <setjmp.h>
#include <stdio.h>

#include "engine/runtime/pool.h"

static struct {
    jmp_buf *handler;
    Failure failure;
    char message[200];
    bool cancel_pending;
} test_host;

static inline void host_raise(Failure failure, const char *message)
{
    test_host.failure = failure;
    (void)snprintf(test_host.message, sizeof test_host.message, "%s", message);
    longjmp(*test_host.handler, 1);
}

static inline void host_poll(void)
{
    if (test_host.cancel_pending) {
        test_host.cancel_pending = false;
        host_raise(FAILURE_PROGRAM_LIMIT, "cancelled");
    }
}

static inline bool call_fails(HostCall call, void *argument)
{
    jmp_buf here, *outer = test_host.handler;

    test_host.handler = &here;
    if (setjmp(here) != 0) {
        test_host.handler = outer;
        return true;
    }
    call(argument);
    test_host.handler = outer;
    return false;
}

static inline void host_guard(HostCall body, void *argument)
{
    if (call_fails(body, argument)) {
        pool_abandon();
        longjmp(*test_host.handler, 1);
    }
}

static inline int host_thread_limit(void)
{
    return 3;
}

static inline void install_test_host(void)
{
    static const Host host = {host_raise, host_poll, host_guard, host_thread_limit};

    pool_set_host(&host);
}
