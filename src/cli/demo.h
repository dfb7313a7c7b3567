/*
 * demo.h
 *    The demo's retail star schema: its tables, their rows as CSV, and the tour over them.
 *
 * The rows depend only on the scale and the seed.
 */
#pragma once

#include <stdint.h>

#include "cli/cli.h"

#define DEMO_SCHEMA "aisle_demo"
#define DEMO_JOIN_INDEX "product_totals"
#define DEMO_PLACED_TABLE "placed_sale"
#define DEMO_TWIN_SCHEMA "aisle_demo_heap"

/* demo_csv.c */

enum {
    CSV_BUFFER_BYTES = 256 * 1024,
    CSV_ROW_BYTES = 1024 /* no generated row is longer */
};

/* Builds rows field by field, and hands whole rows to its consumer. */
typedef struct CsvWriter {
    void (*consume)(void *destination, const char *bytes, size_t size, uint64_t rows);
    void *destination;
    uint64_t rows; /* in the buffer */
    size_t size;
    char buffer[CSV_BUFFER_BYTES + CSV_ROW_BYTES];
} CsvWriter;

void csv_null(CsvWriter *csv);
void csv_integer(CsvWriter *csv, uint64_t value);
void csv_money(CsvWriter *csv, uint64_t cents);
void csv_timestamp(CsvWriter *csv, const char *date, unsigned second_of_day);

/* The text must need no quotes. */
void csv_text(CsvWriter *csv, const char *text);
void csv_format(CsvWriter *csv, const char *format, ...) PRINTF_LIKE(2);

void csv_end_row(CsvWriter *csv);
void csv_flush(CsvWriter *csv);

/* demo_data.c */

typedef struct Dataset {
    uint64_t seed;
    uint64_t stores;
    uint64_t products;
    uint64_t customers;
    uint64_t sales;
} Dataset;

typedef struct DemoTable {
    const char *name;
    const char *const *columns; /* "name type", up to a NULL */
    void (*generate)(const Dataset *data, CsvWriter *csv);
} DemoTable;

/* Up to an entry with no name. */
extern const DemoTable demo_tables[];

Dataset dataset_at_scale(double scale, uint64_t seed);
uint64_t dataset_rows(const Dataset *data);

/* demo_tour.c */

/* Runs the steps over the loaded schemas.  False if an answer differed from the heap twin's. */
bool run_tour(PGconn *conn);
