/*
 * feed.h
 *    Hands text to PostgreSQL's own COPY, without the trailing delimiters and blank lines that it may have.
 */
#pragma once

#include "postgres.h"

#include "engine/text/format.h"
#include "exec/copy/source.h"

/* Has PostgreSQL read and check the header, which ends where `text` does. */
void feed_header(Source *source, const TextFormat *format, Bytes text);

/*
 * Has PostgreSQL load the held texts, which begin with a record, and then the rest of the source.
 * Returns the number of rows.
 */
uint64 feed_rest(Source *source, const TextFormat *format, Bytes *held, int held_count);
