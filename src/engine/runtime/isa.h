/*
 * isa.h
 *    Picks the instruction set at run time.
 *
 * A file named *.isa.c is compiled once for each instruction set, and exports one table of functions:
 *     const FooKernels ISA_NAME(foo_kernels) = {...};
 * Its header says ISA_DECLARE(FooKernels, foo_kernels), and callers write ISA_PICK(foo_kernels)->f().
 */
#pragma once

#include "engine/base.h"

typedef enum Isa {
    ISA_PORTABLE,
    ISA_AVX2,
    ISA_AVX512
} Isa;

/* The set in use.  It changes only between runs of the pool. */
extern Isa isa_current;

/* Uses the best set that this processor has, up to `most`, and returns it. */
Isa isa_select(Isa most);

#define ISA_PASTE_(name, isa) name##_##isa
#define ISA_PASTE(name, isa) ISA_PASTE_(name, isa)
#ifndef ISA
#define ISA portable
#endif
#define ISA_NAME(name) ISA_PASTE(name, ISA)

#ifdef __x86_64__
#define ISA_DECLARE(type, name) extern const type name##_portable, name##_avx2, name##_avx512
#define ISA_PICK(name)                                                                                       \
    (isa_current == ISA_AVX512 ? &name##_avx512 : isa_current == ISA_AVX2 ? &name##_avx2 : &name##_portable)
#else
#define ISA_DECLARE(type, name) extern const type name##_portable
#define ISA_PICK(name) (&name##_portable)
#endif
