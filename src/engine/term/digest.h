/*
 * digest.h
 *    Terms whose result is bytes in hexadecimal.
 */
#pragma once

#include "engine/term/term.h"

/* Declines every row if OpenSSL is set to refuse MD5. */
Term *term_md5(Job *job, Term *arg);

Term *term_uuid_to_text(Job *job, Term *arg);
