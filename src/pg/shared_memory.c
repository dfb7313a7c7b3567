/*
 * shared_memory.c
 *    The two hooks, which call every part in the order of registration.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/shmem.h"
#include "utils/memutils.h"

#include "pg/shared_memory.h"

typedef struct Part {
    size_t (*request)(void);
    void (*create)(void);
    struct Part *next;
} Part;

static Part *parts, **end_of_parts = &parts;
static shmem_request_hook_type next_request_hook;
static shmem_startup_hook_type next_startup_hook;

static void request_all(void)
{
    if (next_request_hook)
        next_request_hook();
    for (const Part *part = parts; part; part = part->next)
        RequestAddinShmemSpace(part->request());
}

static void create_all(void)
{
    if (next_startup_hook)
        next_startup_hook();
    for (const Part *part = parts; part; part = part->next)
        part->create();
}

void shared_memory_register(size_t (*request)(void), void (*create)(void))
{
    Part *part = MemoryContextAlloc(TopMemoryContext, sizeof *part);

    if (!parts) {
        next_request_hook = shmem_request_hook;
        shmem_request_hook = request_all;
        next_startup_hook = shmem_startup_hook;
        shmem_startup_hook = create_all;
    }
    *part = (Part){request, create};
    *end_of_parts = part;
    end_of_parts = &part->next;
}

void *shared_memory_take(const char *name, size_t bytes)
{
    return memset(ShmemInitStruct(name, bytes, &(bool){false}), 0, bytes);
}
