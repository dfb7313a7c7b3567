/*
 * job_host.h
 *    Gives a job its memory, threads and temporary files, as the settings allow.
 */
#pragma once

#include "postgres.h"

#include "engine/job.h"

/* The job lasts until the context is reset. */
Job *job_begin(MemoryContext context, bool counts_rows);

/* Lowers the job's budget, if this is less than the settings allow. */
void job_limit_memory(Job *job, int kilobytes);

/* Removes its files.  After an error this is not called, and the resource owner removes them. */
void job_end(Job *job);
