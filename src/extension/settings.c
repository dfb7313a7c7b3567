/*
 * settings.c
 *    Names, defaults and limits of the settings.
 */
#include "postgres.h"

#include <limits.h>
#include <unistd.h>

#include "utils/guc.h"
#include "utils/plancache.h"

#include "dialect/dialect.h"
#include "engine/runtime/isa.h"
#include "engine/runtime/pool.h"
#include "engine/vector.h"
#include "exec/settings.h"
#include "extension/settings.h"
#include "joinindex/settings.h"
#include "store/budget.h"
#include "store/host.h"

#define DEFAULT_MEMORY_SHARE 0.4
#define DEFAULT_TOTAL_MEMORY_SHARE 0.5
#define LEAST_MEMORY_KB (16 * 1024)

static int instruction_set = ISA_AVX512;
static int dialect; /* only the gateway reads it, from the server's reports */

static void replan_on_change(int value, void *extra)
{
    if (value != aisle_engine)
        ResetPlanCache();
}

static void select_instruction_set(int value, void *extra)
{
    isa_select(value);
}

static void limit_total_memory(int kilobytes, void *extra)
{
    ledger_memory_limit = (int64)kilobytes * 1024;
}

static int share_of_machine_kb(double share)
{
    double machine_kb = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE) / 1024;

    return (int)Min(Max(machine_kb * share, LEAST_MEMORY_KB), MAX_KILOBYTES);
}

void settings_init(void)
{
    static const struct config_enum_entry engine_uses[] = {
        {"on", ENGINE_ON, false},  {"off", ENGINE_OFF, false},  {"required", ENGINE_REQUIRED, false},
        {"true", ENGINE_ON, true}, {"false", ENGINE_OFF, true}, {NULL, 0, false}};
    static const struct config_enum_entry instruction_sets[] = {{"portable", ISA_PORTABLE, false},
                                                                {"avx2", ISA_AVX2, false},
                                                                {"avx512", ISA_AVX512, false},
                                                                {NULL, 0, false}};
    static const struct config_enum_entry dialects[] = {
        {"postgres", DIALECT_POSTGRES, false}, {"netezza", DIALECT_NETEZZA, false},
        {"teradata", DIALECT_TERADATA, false}, {"db2", DIALECT_DB2, false},
        {"omnidex", DIALECT_OMNIDEX, false},   {NULL, 0, false}};

    DefineCustomEnumVariable("aisle.engine", "Whether queries on Aisle tables run in the vector engine.",
                             "With required, a query that would leave the engine fails and says why.",
                             &aisle_engine, ENGINE_ON, engine_uses, PGC_USERSET, GUC_EXPLAIN, NULL,
                             replan_on_change, NULL);
    DefineCustomBoolVariable("aisle.use_join_indexes", "Whether queries may read join indexes and replicas.",
                             NULL, &aisle_use_join_indexes, true, PGC_USERSET, GUC_EXPLAIN, NULL, NULL, NULL);
    DefineCustomIntVariable("aisle.threads", "The most threads that one statement uses.",
                            "0 means one for each processor.", &aisle_threads, 0, 0, POOL_MAX_WORKERS,
                            PGC_USERSET, GUC_EXPLAIN, NULL, NULL, NULL);
    DefineCustomIntVariable("aisle.memory_limit", "The most memory that the engine uses for one query.",
                            "Past it, the query spills to temporary files.", &aisle_memory_limit_kb,
                            share_of_machine_kb(DEFAULT_MEMORY_SHARE), LEAST_MEMORY_KB, MAX_KILOBYTES,
                            PGC_USERSET, GUC_UNIT_KB | GUC_EXPLAIN, NULL, NULL, NULL);
    DefineCustomIntVariable("aisle.total_memory",
                            "The most memory that the engine uses for all queries together.",
                            "Past it, queries spill to temporary files or wait.", &aisle_total_memory_kb,
                            share_of_machine_kb(DEFAULT_TOTAL_MEMORY_SHARE), LEAST_MEMORY_KB, MAX_KILOBYTES,
                            PGC_SIGHUP, GUC_UNIT_KB, NULL, limit_total_memory, NULL);
    DefineCustomIntVariable("aisle.total_threads", "The most threads that all statements use together.",
                            "0 means one for each processor, or aisle.threads if that is more.",
                            &aisle_total_threads, 0, 0, INT_MAX, PGC_SIGHUP, 0, NULL, NULL, NULL);
    DefineCustomIntVariable("aisle.spill_after",
                            "For tests: makes every operator spill once it needs this much memory.",
                            "0 leaves it to aisle.memory_limit.", &aisle_spill_after_kb, 0, 0, MAX_KILOBYTES,
                            PGC_USERSET, GUC_UNIT_KB | GUC_EXPLAIN | GUC_NOT_IN_SAMPLE, NULL, NULL, NULL);
    DefineCustomIntVariable("aisle.batch_rows", "For tests: cuts the engine's batches to this many rows.",
                            "0 leaves them whole.", &aisle_batch_rows, 0, 0, VECTOR_ROWS, PGC_USERSET,
                            GUC_EXPLAIN | GUC_NOT_IN_SAMPLE, NULL, NULL, NULL);
    DefineCustomEnumVariable("aisle.instruction_set",
                             "The newest instruction set that the engine uses, if the processor has it.",
                             NULL, &instruction_set, ISA_AVX512, instruction_sets, PGC_USERSET, GUC_EXPLAIN,
                             NULL, select_instruction_set, NULL);
    DefineCustomEnumVariable("aisle.dialect", "Whose SQL the gateway takes a statement to be.",
                             "With postgres, only what PostgreSQL cannot parse is translated.", &dialect,
                             DIALECT_POSTGRES, dialects, PGC_USERSET, GUC_REPORT, NULL, NULL, NULL);
    MarkGUCPrefixReserved("aisle");
}
