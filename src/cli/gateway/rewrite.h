/*
 * rewrite.h
 *    The text that the server gets in place of the client's, and the way back for the server's answers.
 *
 * A refused text is replaced by one that cannot parse, and the server's complaint by the refusal.  So the
 * server itself aborts the transaction and skips the rest of a pipeline, as it does for any syntax error.
 */
#pragma once

#include "cli/gateway/stream.h"
#include "dialect/dialect.h"

#define ENCODING_NAME_BYTES 32

/* The settings that decide how a text is read. */
typedef struct Reading {
    DialectOptions options;
    char encoding[ENCODING_NAME_BYTES];
} Reading;

/* Takes note of a ParameterStatus. */
void reading_set(Reading *reading, const char *name, const char *value);

typedef struct Rewrite Rewrite;

/* NULL if the text goes as it is.  A text that sets aisle.dialect changes the reading. */
Rewrite *rewrite_statements(const char *text, size_t length, Reading *reading);

/* A rewrite is counted; both take NULL. */
Rewrite *rewrite_retain(Rewrite *rewrite);
void rewrite_release(Rewrite *rewrite);

const char *rewrite_text(const Rewrite *rewrite);

/* Each clears the stream's next message, which has arrived whole, in the form that the client should see. */
void rewrite_report(const Rewrite *rewrite, Stream *stream, size_t size); /* an error or a notice */
void rewrite_tag(const Rewrite *rewrite, size_t statement, Stream *stream, size_t size);
