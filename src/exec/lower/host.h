/*
 * host.h
 *    The parts of a query that PostgreSQL computes for the engine, on the backend's thread.
 */
#pragma once

#include "engine/step/aggregate.h"
#include "engine/step/order.h"
#include "engine/step/result.h"
#include "exec/lower/lower.h"

/* Turns a vector's rows into Datums. */
typedef struct DatumReader {
    ColumnType type;
    ColumnView view;
} DatumReader;

/* Changes the value into a form that the reader can read. */
DatumReader datum_reader(Lowering *lowering, Oid type, Value *value);

static inline NullableDatum datum_read(const DatumReader *reader, const Vector *vector, uint32 row)
{
    if (vector_is_null(vector, row))
        return (NullableDatum){0, true};
    return (NullableDatum){column_datum(&reader->type, reader->view, vector, row), false};
}

/* inputs.c: adds these columns to a compute step, and sets a reader for each */
ColumnList lower_outputs(Lowering *lowering, Step *top, List *vars, DatumReader *readers);

/* The same on top of any step, which it then starts. */
Result *lower_result(Lowering *lowering, Step *step, List *vars, DatumReader *readers);

/* The shape and view of any value that PostgreSQL may give for a type. */
Shape datum_shape(const ColumnType *type);
ColumnView datum_view(const ColumnType *type);
void datum_write(const ColumnType *type, Datum datum, bool is_null, VectorBuffer *out, uint32 row,
                 Arena *strings);

/* host_call.c */
Value host_expression(Lowering *lowering, Expr *expression);

/* The error that the expression raises on a row, as text, or null. */
Value lower_error_of(Lowering *lowering, Expr *expression);

/* The expression's Vars, told apart by number, stand for these values. */
Value host_apply(Lowering *lowering, Expr *expression, List *vars, const Value *values);

/*
 * Has a strict built-in function compute the rows that the term's kernel declines.  The term's arguments
 * must be the function's, and they and the result in the views of datum_view().
 */
Value host_fallback(Lowering *lowering, Term *term, Oid function, Oid collation);

/* The same, by an expression of variables_of_types(), one for each of the term's arguments; or by a cast
 * through text. */
Value host_fallback_to(Lowering *lowering, Term *term, Expr *expression, List *vars);
Value host_cast_fallback(Lowering *lowering, Term *term, Oid from, Oid to);
List *variables_of_types(const Oid *types, int count);

/* Evaluates an expression of one by-value column, now. */
typedef struct HostProbe HostProbe;

HostProbe *host_probe_create(Lowering *lowering, Expr *expression, Var *var);
Datum host_probe(HostProbe *probe, int64 value);

/* host_keys.c: numbers the classes of values that an equality operator finds equal */
typedef struct HostClasses HostClasses;

/*
 * NULL if the operator is not between two values of one hashable type.  With `may_close` it takes no new
 * class once its memory is full.  Any other value's number is then negative, and only a hash.
 */
HostClasses *host_classes_create(Lowering *lowering, Oid equality, Oid type, Oid collation, bool may_close);

/* Unless `adds`, a value of no class so far gives null. */
Term *host_class_of(Lowering *lowering, HostClasses *classes, Value value, bool adds);

/*
 * The compute step gains the number of the value's class, by hashing or else by the order that the operator
 * belongs to.  The value is of the step's input.  If rows may pass those of other classes, hashed classes can
 * spill.
 */
Column *host_equality_column(Lowering *lowering, Step *compute, Value value, Oid equality, Expr *expression,
                             bool rows_may_move);

/* The key that sorts by an operator which the engine lacks.  The compute step gains its column. */
OrderKey host_order_key(Lowering *lowering, Step *compute, Value value, Oid type, Oid sort_operator,
                        Oid collation);

/* host_aggregate.c */
typedef struct HostResult {
    const HostAggregate *aggregate;
    Shape shape;
    ColumnView view;
} HostResult;

/* The compute step gains the arguments and any filter.  With `moves`, it takes rows back if it knows how. */
HostResult host_aggregate_create(Lowering *lowering, Step *compute, Aggref *aggregate, const Value *args,
                                 Term *filter, bool moves);
Term *host_aggregate_of_nothing(Job *job, const HostAggregate *aggregate, Shape shape);
