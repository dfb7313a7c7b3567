/*
 * xlocale.h
 *    For a PostgreSQL that was configured against a C library older than glibc 2.26, as conda-forge's is:
 *    its headers include this file, whose contents have since moved to <locale.h>.
 */
#pragma once
#include <locale.h>
