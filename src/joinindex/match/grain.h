/*
 * grain.h
 *    Lets a key that cuts a time down to a day, a month or the like serve for the time itself, where the
 *    difference cannot show.
 */
#pragma once

#include "plan/algebra.h"

/* The expression with the key in place of the time that it was cut from, or NULL if that could change its
 * value. */
Expr *over_coarse_key(Expr *expression, Expr *key);
