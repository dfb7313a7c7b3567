/*
 * isa.c
 *    Asks the processor which instruction sets it has.
 */
#include "engine/runtime/isa.h"

Isa isa_current = ISA_PORTABLE;

static Isa best_supported(void)
{
#ifdef __x86_64__
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("bmi2"))
        return ISA_PORTABLE;
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
        return ISA_AVX512;
    return ISA_AVX2;
#else
    return ISA_PORTABLE;
#endif
}

Isa isa_select(Isa most)
{
    Isa best = best_supported();

    isa_current = LESSER(best, most);
    return isa_current;
}
