/*
 * moments.h
 *    Variances, covariances and regressions, from parts that nodes compute with their own kernels.
 */
#pragma once

#include "plan/algebra.h"

/* The aggregate's value over `final`, from aggregates that `partial` gains.  NULL if it is none of these. */
Expr *combine_moments(Algebra *algebra, Rel *partial, Rel *final, const Aggref *aggregate);
