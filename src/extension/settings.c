/*
 * settings.c
 *    Names, defaults and limits of the settings.
 */
#include "postgres.h"

#include <limits.h>
#include <unistd.h>

#include "utils/guc.h"
#include "utils/plancache.h"

#include "engine/runtime/isa.h"
#include "engine/runtime/pool.h"
#include "exec/settings.h"
#include "extension/settings.h"
#include "store/host.h"

#define DEFAULT_MEMORY_SHARE 0.4
#define LEAST_MEMORY_KB (16 * 1024)

static int instruction_set = ISA_AVX512;

static void replan_on_change(int value, void *extra)
{
    if (value != aisle_engine)
        ResetPlanCache();
}

static void select_instruction_set(int value, void *extra)
{
    isa_select(value);
}

static int default_memory_limit_kb(void)
{
    double machine_kb = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE) / 1024;

    return (int)Min(Max(machine_kb * DEFAULT_MEMORY_SHARE, LEAST_MEMORY_KB), MAX_KILOBYTES);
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

    DefineCustomEnumVariable("aisle.engine", "Whether queries on Aisle tables run in the vector engine.",
                             "With required, a query that would leave the engine fails and says why.",
                             &aisle_engine, ENGINE_ON, engine_uses, PGC_USERSET, GUC_EXPLAIN, NULL,
                             replan_on_change, NULL);
    DefineCustomIntVariable("aisle.threads", "The most threads that one statement uses.",
                            "0 means one for each processor.", &aisle_threads, 0, 0, POOL_MAX_WORKERS,
                            PGC_USERSET, GUC_EXPLAIN, NULL, NULL, NULL);
    DefineCustomIntVariable("aisle.memory_limit", "The most memory that the engine uses for one query.", NULL,
                            &aisle_memory_limit_kb, default_memory_limit_kb(), LEAST_MEMORY_KB, MAX_KILOBYTES,
                            PGC_USERSET, GUC_UNIT_KB | GUC_EXPLAIN, NULL, NULL, NULL);
    DefineCustomEnumVariable("aisle.instruction_set",
                             "The newest instruction set that the engine uses, if the processor has it.",
                             NULL, &instruction_set, ISA_AVX512, instruction_sets, PGC_USERSET, GUC_EXPLAIN,
                             NULL, select_instruction_set, NULL);
    MarkGUCPrefixReserved("aisle");
}
