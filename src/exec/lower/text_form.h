/*
 * text_form.h
 *    Values as text, text as values, and text that is made of pieces.
 */
#pragma once

#include "exec/lower/lower.h"

/* What the type's output function gives.  NULL if that has no kernel. */
Term *lower_output(Lowering *lowering, Expr *arg);

/* The pieces are Terms, of which there is at least one. */
Term *concatenated(Lowering *lowering, List *pieces);

Value lower_text_cast(Lowering *lowering, CoerceViaIO *cast);

/* concat(), concat_ws(), format(), to_date() and to_timestamp().  NO_VALUE for any other. */
Value lower_text_form_function(Lowering *lowering, Oid function, List *args, Oid collation);
