/*
 * shared.h
 *    The log in shared memory, and its file.
 */
#pragma once

#include "postgres.h"

#include "lib/stringinfo.h"

#include "advisor/log/query_log.h"

/* shared.c */

void shared_log_init(void);

/* Whether the shape has no description, or one whose names or constants may be out of date. */
bool shape_wants_description(const ShapeKey *key);
void shape_describe(const ShapeKey *key, ShapeDescription description);

/* Every shape wants a new description. */
void shapes_note_renaming(void);

/*
 * Adds to the history and to the shape's totals.  The run's strings are taken from the arguments.
 * False, having done nothing, if the shape has no entry.
 */
bool log_run(const LoggedRun *run, const char *fell_back, const char *text, int text_length);

/* Grows with every change. */
uint64 shared_log_version(void);

/* All of the log as bytes.  With `is_alone` no other process is running, so no lock is taken. */
void shared_log_export(StringInfo bytes, bool is_alone);
void shared_log_import(StringInfo bytes);

/* file.c */

void log_file_init(void);

/* For the postmaster: reads the file into an empty log, and writes it again at a clean shutdown. */
void log_file_attach(void);
