/*
 * collation.h
 *    The order of text under libc's and ICU's collations, on any thread.
 */
#pragma once

#include "engine/step/order.h"
#include "exec/lower/lower.h"

typedef struct TextOrder TextOrder;

/* NULL unless the type is text or char(n), and threads can compare in the collation. */
const TextOrder *text_order_of(Oid type, Oid collation);

/* An INT that is negative, zero or positive. */
Term *text_order_compare(Job *job, const TextOrder *order, Term *left, Term *right);

/* BYTES that sort as the text does.  NULL under libc, whose keys PostgreSQL does not trust either. */
Term *text_order_key(Job *job, const TextOrder *order, Term *text);

/* The same, but they are only equal where the texts are. */
Term *text_equality_key(Job *job, const TextOrder *order, Term *text);

/* For the sort step to compare by, instead of such keys. */
const HostOrder *text_order_comparer(const TextOrder *order);

const Fold *text_order_extreme(const TextOrder *order, bool greatest);

/* Whether only ASCII has cases and classes. */
bool letters_are_ascii(Oid collation);

/* Whether upper() and lower() change the 26 letters of ASCII as the C locale does.  In Turkish they do not.
 */
bool ascii_case_is_plain(Oid collation);
