/*
 * step.h
 *    The operators of a job, and how workers pull batches through them.
 *
 * A pipeline is a chain of steps that ends in a source.  Each worker opens a stream on every step of the
 * chain, and the source's streams share its morsels.  A step that needs all of an input first (a join's
 * build side, an aggregate, a sort) drains that input's pipeline while it is being prepared.  All state
 * is in the streams, so the last pipeline can stop after any batch and go on later.
 */
#pragma once

#include <stdatomic.h>

#include "engine/codec/value_set.h"
#include "engine/job.h"

typedef struct Step Step;
typedef struct Stream Stream;

/* A source's units of work. */
typedef struct Morsels {
    atomic_size_t next;
    size_t limit; /* none from here on may be begun yet */
    size_t count;
    int workers; /* how many can be kept busy; with 1, rows keep their order */
} Morsels;

typedef struct Worker {
    Arena *arena;
    Vector *batch;
    size_t morsel; /* the one that the current batch came from */
} Worker;

typedef struct StepMethods {
    /* On the host, once.  step->outputs says which columns are wanted. */
    void (*prepare)(Step *step);
    Stream *(*open)(Step *step, Worker *worker);

    /* These three are optional; see the functions of the same names. */
    bool (*narrow)(Step *step, Column *column, const ValueSet *set, bool required);
    Morsels *(*morsels)(Step *step);
    bool (*advance)(Step *step);

    /* Optional: called just before step_release() frees the step's arena. */
    void (*release)(Step *step);
} StepMethods;

struct Step {
    const StepMethods *methods;
    Job *job;
    Step *input;
    ColumnList columns; /* all that it can give */
    ColumnList outputs; /* those that are wanted */
    double row_bound;   /* it never gives more rows */
    bool passes_rows;   /* it hands its input's rows on as they are, since they were filtered below */
    bool keeps_source;  /* each row that it gives stems from one row of its input, whatever the others are */
    bool adds_no_rows;
    atomic_uint_fast64_t rows;

    Arena *arena;   /* for the rows that it keeps; see step_arena() */
    SpillFile file; /* for those that do not fit */
};

struct Stream {
    /* Puts the step's outputs in the worker's batch, and returns the row count: 0 when no morsel is left. */
    uint32_t (*next)(Stream *stream);
    Step *step;
    Stream *input;
    Worker *worker;
    struct Slicer *slicer; /* with job->batch_rows */
};

/* Allocates a struct that begins with a Step, and gives it the input's columns and bound. */
void *step_create(Job *job, size_t size, const StepMethods *methods, Step *input);

/* `needed` may name columns that the step does not have. */
void step_prepare(Step *step, const ColumnList *needed);

/*
 * Before it is prepared, tells a step that rows whose column is outside the set are of no use.  With
 * `required`, a true result is a promise that it gives none of them.
 */
bool step_narrow(Step *step, Column *column, const ValueSet *set, bool required);

/* The `narrow` method of a step that can pass every set on to its input. */
bool step_narrow_input(Step *step, Column *column, const ValueSet *set, bool required);

/* Those of the pipeline's current phase. */
Morsels *step_morsels(Step *step);

/* Once every stream has run dry, begins the pipeline's next phase; false if there is none. */
bool step_advance(Step *step);

/* Makes step->arena if need be.  The first call must be on the host. */
Arena *step_arena(Step *step);

/* How many bytes the step's arena should hold at most.  It changes as other steps and queries come and go. */
size_t step_share(const Step *step);

/* Whether the step must spill rather than hold this much.  A job that has grown large may queue in here. */
bool step_is_full(const Step *step, size_t needed);

/* Frees the arenas and files of a pipeline that has given its last row.  step_drain() ends with this. */
void step_release(Step *step);

void morsels_init(Morsels *morsels, size_t count, int workers);

/* Sets worker->morsel. */
bool morsels_claim(Morsels *morsels, Worker *worker);

/* The stream belongs to a new worker, whose arena is a child of this one. */
Stream *pipeline_open(Step *step, Arena *parent);

/* Allocates a struct that begins with a Stream, and opens the step's input if `with_input`. */
void *stream_create(Step *step, Worker *worker, size_t size, uint32_t (*next)(Stream *), bool with_input);

uint32_t stream_next(Stream *stream);

/* Replaces the batch's columns by the given rows of them.  There is one buffer for each column. */
void batch_take(Vector *batch, const ColumnList *columns, const uint16_t *rows, uint32_t count,
                VectorBuffer *buffers);

/* Moves the batch's columns on by this many rows. */
void batch_skip(Vector *batch, const ColumnList *columns, uint32_t count);

/* Makes these columns of the batch null. */
void batch_set_nulls(Vector *batch, const ColumnList *columns, uint32_t count, VectorBuffer *buffers);

/* Takes a batch from stream->worker.  Worker numbers are below job->threads. */
typedef void (*Sink)(void *context, int worker, Stream *stream, uint32_t count);

/* Runs a prepared step's pipeline to its end. */
void step_drain(Step *step, int most_workers, Sink sink, void *context);
