/*
 * term.h
 *    Scalar expressions over a batch.  Terms are immutable and shared by all workers.
 *
 * A boolean is an INT of 0 or 1.  INT and WIDE are both just integers: constructors accept either, and
 * make the result as narrow as its bounds allow.
 */
#pragma once

#include "engine/codec/value_set.h"
#include "engine/job.h"

typedef struct Term Term;

typedef struct KernelCall {
    const Term *term;
    const Vector *args; /* never coded */
    uint32_t count;
    const uint8_t *skip; /* rows whose result is not used and which must not fail; may be NULL */
    VectorBuffer *out;
    Arena *scratch;    /* reset before each call */
    uint8_t *accepted; /* for a term with a fallback: cleared for the rows that the kernel declines */
} KernelCall;

typedef void (*Kernel)(const KernelCall *call);

/* Combines two BYTES into one, in any order and on any thread.  The result may be either of them, and the
 * state may be changed in place. */
typedef struct Fold {
    Bytes (*combine)(const struct Fold *self, Bytes state, Bytes value, Arena *scratch);
} Fold;

typedef enum TermForm {
    TERM_COLUMN,
    TERM_CONSTANT,
    TERM_STRICT, /* a kernel; null where an argument is, and with gives_nulls where it says so */
    TERM_HOST,   /* a kernel that runs on the host thread and sets out->nulls itself */
    TERM_IS_NULL,
    TERM_AND,
    TERM_OR,
    TERM_CASE, /* condition, result, condition, result ... default */
    TERM_COALESCE,
    TERM_LET,  /* args[1], with `column` standing for args[0] */
    TERM_MEMO, /* the same, where args[1] uses no other column: once for each dictionary entry or integer */
} TermForm;

/* A memo's table has at most this many entries. */
#define MEMO_MAX_ENTRIES (1 << 18)

struct Term {
    TermForm form;
    Shape shape;
    int arg_count;
    Term **args;
    Column *column;
    Kernel kernel;
    const Term *fallback; /* a TERM_HOST of the same arguments, for rows that the kernel declines */
    bool gives_nulls;
    const void *data; /* the kernel's */
    Wide integer;     /* a constant's value, or the kernel's */
    Bytes bytes;      /* a constant's value; a constant is null if its shape is nullable */
};

/* Structure: term.c */
Term *term_column(Job *job, Column *column);
Term *term_integer(Job *job, Wide value);
Term *term_bytes(Job *job, Bytes value);
Term *term_null(Job *job, ValueType type);
Term *term_kernel(Job *job, Kernel kernel, Shape shape, Term *const *args, int count);
Term *term_host(Job *job, Kernel kernel, const void *data, Shape shape, Term *const *args, int count);
Term *term_is_null(Job *job, Term *arg);
Term *term_junction(Job *job, TermForm and_or, Term *const *args, int count);
Term *term_case(Job *job, Term *const *args, int count);
Term *term_if(Job *job, Term *condition, Term *then, Term *otherwise);
Term *term_coalesce(Job *job, Term *const *args, int count);
Term *term_let(Job *job, Column *column, Term *value, Term *body);
Term *term_memo(Job *job, Column *column, Term *value, Term *body);

/* labels[number], where those are constant BYTES, as a dictionary. */
Term *term_label(Job *job, Term *number, Term *const *labels);

/* Puts memos around the costly parts that depend on one column alone. */
Term *term_add_memos(Job *job, Term *term);

void term_collect_columns(Job *job, const Term *term, ColumnList *columns);

static inline bool term_is_constant(const Term *term)
{
    return term->form == TERM_CONSTANT && !term->shape.nullable;
}

/* Integers: integer.c.  The first three return NULL if the result might not fit a WIDE. */
Term *term_add(Job *job, Term *left, Term *right);
Term *term_subtract(Job *job, Term *left, Term *right);
Term *term_multiply(Job *job, Term *left, Term *right);
Term *term_divide(Job *job, Term *left, Term *right); /* toward zero */
Term *term_modulo(Job *job, Term *left, Term *right);
Term *term_floor_divide(Job *job, Term *arg, Wide positive_divisor);
Term *term_floor_modulo(Job *job, Term *arg, Wide positive_divisor);
Term *term_round_divide(Job *job, Term *arg, Wide positive_divisor); /* halves away from zero */
Term *term_absolute(Job *job, Term *arg);
Term *term_widen(Job *job, Term *arg);

/* The argument, or the nearer bound. */
Term *term_clamp(Job *job, Term *arg, int64_t low, int64_t high);

/* Of two INTs. */
Term *term_bit_and(Job *job, Term *left, Term *right);
Term *term_bit_or(Job *job, Term *left, Term *right);
Term *term_bit_xor(Job *job, Term *left, Term *right);

/* If the term only adds a constant to another, that one; else NULL. */
Term *term_without_offset(const Term *term, Wide *offset);

/* The argument, or a failure with this message where it is out of bounds. */
Term *term_within(Job *job, Term *arg, Wide low, Wide high, const char *message);

/* Whether the term holds such a check, or a part that the host computes. */
bool term_may_overflow(const Term *term);

/* The argument plus offsets[i], where starts[i] is the last of the ascending starts not above it. */
Term *term_add_piecewise(Job *job, Term *arg, const int64_t *starts, const int64_t *offsets, uint32_t count);

/* Tests: compare.c.  BYTES compare in byte order. */
typedef enum Comparison {
    LESS,
    LESS_OR_EQUAL,
    EQUAL,
    NOT_EQUAL
} Comparison;

Term *term_compare(Job *job, Comparison comparison, Term *left, Term *right);
Term *term_not(Job *job, Term *arg);
const Term *term_under_not(const Term *term); /* NULL unless the term compares another with 0 */
Term *term_in_ranges(Job *job, Term *arg, const ValueSet *set); /* null for a null */

/* An INT that is equal for equal arguments, and null where one is. */
Term *term_hash(Job *job, Term *const *args, int count);

/* Floats, as keys: float.c */
typedef enum FloatOperation {
    FLOAT_ADD,
    FLOAT_SUBTRACT,
    FLOAT_MULTIPLY,
    FLOAT_DIVIDE
} FloatOperation;

Term *term_float(Job *job, FloatOperation operation, bool single_precision, Term *left, Term *right);

/* sum / count, which never fails. */
Term *term_float_mean(Job *job, Term *sum, Term *count);

/* integer / 10^scale as a double.  NULL if that might not be correctly rounded. */
Term *term_float_from_integer(Job *job, Term *arg, int scale);

Term *term_single_from_integer(Job *job, Term *arg);

typedef struct FloatFunction {
    double (*of_one)(double);
    double (*of_two)(double, double);
    bool underflows; /* a result of 0 may be an error */
} FloatFunction;

/* These three decline a result that is not finite, or is out of range. */
Term *term_float_function(Job *job, const FloatFunction *function, Term *const *args);
Term *term_float_to_integer(Job *job, Term *arg, Shape range);
Term *term_float_to_numeric(Job *job, Term *arg, bool single_precision);

/* width_bucket() of floats.  It declines all but ascending bounds. */
Term *term_float_bucket(Job *job, Term *const *value_low_high_count);

/* One key for both zeros and one for all NaNs, so that keys compare as floats do in SQL. */
int64_t float_key_canonical(int64_t key);
Term *term_float_canonical(Job *job, Term *arg);

/* Strings: string.c.  Characters are UTF-8 or single bytes. */
Term *term_like(Job *job, Term *arg, Bytes pattern, bool utf8); /* NULL if the pattern ends in an escape */

/* A test is settled for the values of this column that do not contain these bytes. */
typedef struct Clue {
    const Column *column; /* NULL if there is no clue */
    Bytes needle;
    bool holds_without;
} Clue;

Clue term_clue(const Term *test);

Bytes without_trailing_spaces(Bytes text);
Term *term_trim_trailing_spaces(Job *job, Term *arg);
Term *term_character_count(Job *job, Term *arg, bool utf8);

/* An INT's eight bytes, as they are in memory. */
Term *term_integer_bytes(Job *job, Term *arg);
