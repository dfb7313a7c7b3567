/*
 * parse.h
 *    Casts from text, by the parsers of COPY.  They decline what those leave to the host.
 */
#pragma once

#include "engine/term/term.h"
#include "engine/text/field.h"

/* The result is BYTES in PostgreSQL's stored form, or an INT. */
Term *term_parse(Job *job, Term *text, const FieldSpec *spec, Shape result);

/*
 * to_date() and to_timestamp(), for a format of YYYY, MM, DD, HH24, MI, SS and punctuation; else NULL.  The
 * format is the second argument, and the spec's type is DATE or TIMESTAMPTZ.  Text must have every digit.
 */
Term *term_parse_by_format(Job *job, Term *const *args, const FieldSpec *spec, Shape result);
