/*
 * file.c
 *    Keeps the log in a file: a worker writes it now and then, and the postmaster as it shuts down.
 *
 * A new file takes the old one's name only once it is whole and on disk.  No failure here stops the server.
 */
#include "postgres.h"

#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/fd.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "utils/guc.h"
#include "utils/memutils.h"

#include "advisor/log/shared.h"

#define PATH PGSTAT_STAT_PERMANENT_DIRECTORY "/aisle_query_log"
#define NEW_PATH PATH ".new"
#define RESTART_SECONDS 10

/* The seed of the checksum that opens the file.  Shape ids differ between PostgreSQL's versions. */
#define FORMAT (2000 + PG_MAJORVERSION_NUM)

static int interval_milliseconds;
static uint64 saved_version;

PGDLLEXPORT void aisle_log_writer(Datum unused);

static bool write_file(const StringInfoData *bytes)
{
    uint64 checksum = XXH3_64bits_withSeed(bytes->data, bytes->len, FORMAT);
    FILE *file = AllocateFile(NEW_PATH, PG_BINARY_W);
    bool is_written = file && fwrite(&checksum, sizeof checksum, 1, file) == 1 &&
                      fwrite(bytes->data, bytes->len, 1, file) == 1;

    if ((file && FreeFile(file) != 0) || !is_written) {
        ereport(LOG, errcode_for_file_access(), errmsg("could not write file \"%s\": %m", NEW_PATH));
        unlink(NEW_PATH);
        return false;
    }
    return durable_rename(NEW_PATH, PATH, LOG) == 0;
}

static void save(bool is_alone)
{
    uint64 version = shared_log_version();

    if (version == saved_version)
        return;

    MemoryContext memory = AllocSetContextCreate(TopMemoryContext, "aisle log file", ALLOCSET_DEFAULT_SIZES);
    MemoryContext outer = MemoryContextSwitchTo(memory);
    StringInfo bytes = makeStringInfo();

    shared_log_export(bytes, is_alone);
    if (write_file(bytes))
        saved_version = version;
    MemoryContextSwitchTo(outer);
    MemoryContextDelete(memory);
}

/* After a crash the memory cannot be trusted, and the worker's last file stands. */
static void save_at_shutdown(int status, Datum unused)
{
    if (status == 0)
        save(true);
}

static bool read_file(FILE *file, StringInfo bytes)
{
    struct stat about;
    uint64 checksum;

    if (fstat(fileno(file), &about) != 0 || about.st_size >= (off_t)MaxAllocSize ||
        fread(&checksum, sizeof checksum, 1, file) != 1)
        return false;
    enlargeStringInfo(bytes, (int)about.st_size);
    bytes->len = (int)fread(bytes->data, 1, about.st_size, file);
    return checksum == XXH3_64bits_withSeed(bytes->data, bytes->len, FORMAT);
}

static void load(void)
{
    FILE *file = AllocateFile(PATH, PG_BINARY_R);
    StringInfoData bytes;

    if (!file) {
        if (errno != ENOENT)
            ereport(LOG, errcode_for_file_access(), errmsg("could not read file \"%s\": %m", PATH));
        return;
    }
    initStringInfo(&bytes);
    if (read_file(file, &bytes))
        shared_log_import(&bytes);
    else
        ereport(LOG, errmsg("the query log starts empty, since file \"%s\" is damaged or of another version",
                            PATH));
    pfree(bytes.data);
    FreeFile(file);
}

void log_file_attach(void)
{
    load();
    saved_version = shared_log_version();
    on_shmem_exit(save_at_shutdown, 0);
}

void aisle_log_writer(Datum unused)
{
    pqsignal(SIGHUP, SignalHandlerForConfigReload);
    pqsignal(SIGTERM, SignalHandlerForShutdownRequest);
    BackgroundWorkerUnblockSignals();
    while (!ShutdownRequestPending) {
        save(false);
        WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, interval_milliseconds,
                  PG_WAIT_EXTENSION);
        ResetLatch(MyLatch);
        if (ConfigReloadPending) {
            ConfigReloadPending = false;
            ProcessConfigFile(PGC_SIGHUP);
        }
    }
    proc_exit(1); /* has the postmaster start it again, unless it is shutting down */
}

void log_file_init(void)
{
    BackgroundWorker writer = {.bgw_name = "aisle log writer",
                               .bgw_flags = BGWORKER_SHMEM_ACCESS,
                               .bgw_start_time = BgWorkerStart_ConsistentState,
                               .bgw_restart_time = RESTART_SECONDS,
                               .bgw_library_name = "aisle",
                               .bgw_function_name = "aisle_log_writer"};

    DefineCustomIntVariable("aisle.query_log_save_interval", "How often the query log is written to disk.",
                            "A crash loses what was logged since.", &interval_milliseconds, 60000, 10,
                            INT_MAX, PGC_SIGHUP, GUC_UNIT_MS, NULL, NULL, NULL);
    if (!IsBinaryUpgrade)
        RegisterBackgroundWorker(&writer);
}
