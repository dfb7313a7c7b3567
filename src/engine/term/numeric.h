/*
 * numeric.h
 *    Terms over NUMERIC in PostgreSQL's stored form, as BYTES.
 */
#pragma once

#include "engine/term/big.h"
#include "engine/term/term.h"

typedef Big (*BigOperation)(Arena *arena, Big a, Big b);

/* The stored form of a scaled integer, which may be packed. */
Term *term_numeric_bytes(Job *job, Term *arg, int scale, bool packed);

Term *term_numeric_operation(Job *job, BigOperation operation, Term *left, Term *right);
Term *term_numeric_sign_change(Job *job, Term *arg, bool absolute);
Term *term_numeric_round(Job *job, Term *arg, int scale, Rounding rounding);

/* BYTES that are equal and ordered as the values are. */
Term *term_numeric_key(Job *job, Term *arg);

/* Divides two scaled integers. */
Term *term_numeric_quotient(Job *job, Term *dividend, int dividend_scale, Term *divisor, int divisor_scale);

/* Such a quotient, rounded to a scaled integer.  NULL for any other term, or if that might not fit. */
Term *term_rounded_quotient(Job *job, Term *quotient, int scale, Rounding rounding);

/* float.c: the same for a cast from a float, with halves away from zero. */
Term *term_rounded_float(Job *job, const Term *numeric, int scale);

/* A variance as PostgreSQL shows it, where 0 has no decimals; or its square root, to as many decimals. */
Term *term_numeric_spread(Job *job, Term *variance, bool takes_root);

/* sqrt(), which declines what is negative or not finite. */
Term *term_numeric_root(Job *job, Term *arg);

/* The same from a scaled integer to a packed one.  NULL unless the argument is an INT of a stored scale. */
Term *term_packed_root(Job *job, Term *arg, int scale, int *result_scale);

/* power(x, 2), which declines what is not finite or is extreme.  From PostgreSQL 16 on, the scale follows the
 * size. */
Term *term_numeric_square(Job *job, Term *const *base_and_two, bool scale_follows_size);

/* The double that PostgreSQL makes of it.  False if that is not normal, or the value is very long. */
bool numeric_to_double(Bytes numeric, double *result);

/* Casts, which decline what is out of range.  The second argument of the first is ignored. */
Term *term_numeric_fit(Job *job, Term *arg, Term *ignored, int precision, int scale);
Term *term_numeric_to_integer(Job *job, Term *arg, Shape range);
Term *term_numeric_to_float(Job *job, Term *arg, bool single_precision);

Term *term_numeric_to_text(Job *job, Term *arg);

extern const Fold least_fold, greatest_fold;

/* big_sum.c: the fold's result is a state, which the term turns into the sum. */
extern const Fold sum_fold;
Term *term_numeric_total(Job *job, Term *state);

typedef struct NumericParts {
    BigOperation operation; /* NULL if the term is just the stored form of its one argument */
    Term *const *args;
    int scales[2];   /* of scaled integers; -1 for the stored form */
    bool takes_root; /* of the quotient, at its scale */
} NumericParts;

/* False unless the term is an operation, a quotient or a stored form from the functions above. */
bool numeric_parts_of(const Term *term, NumericParts *parts);

/* estimate.c */
Term *term_numeric_compare(Job *job, Comparison comparison, Term *left, Term *right);
