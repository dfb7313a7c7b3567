/*
 * encoding.h
 *    Converts text between encodings, named as PostgreSQL or iconv names them.
 */
#pragma once

#include <iconv.h>

#define UTF8_MARK "\xEF\xBB\xBF"

/* The encoding that a byte-order mark at the start of the text names, or NULL. */
const char *encoding_of_mark(const char *text, size_t length);

/* For the value of --encoding: exits if it is unknown. */
void require_encoding(const char *name);

/* NULL if either is unknown.  Finish with iconv_close(). */
iconv_t open_conversion(const char *from, const char *to);

/* NULL if an encoding is unknown or the text does not convert.  The caller frees the result. */
char *convert_text(const char *text, size_t length, const char *from, const char *to);
