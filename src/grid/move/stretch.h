/*
 * stretch.h
 *    Reads the rows that a CargoRequest names, in the active snapshot.
 */
#pragma once

#include "postgres.h"

#include "engine/organize/batch.h"
#include "engine/organize/row_order.h"
#include "grid/move/cargo.h"
#include "store/table_view.h"

typedef struct Stretch {
    const TableView *view;
    Batch batch;              /* its rows are numbered */
    TransactionId *inserters; /* of each row, or the groom that copied it; invalid if frozen */
    uint64 end;
} Stretch;

/* It turns the keys' columns into the batch's. */
Stretch stretch_read(const Cargo *cargo, const AttrNumber *attributes, int count, OrderKeys *keys);

/* The table's number for a row that is named as batch_locate_rows() does. */
static inline uint64 stretch_row(const Stretch *stretch, uint32 extent, uint32 row)
{
    const uint64 *numbers = stretch->view->row_numbers[extent];

    return numbers ? numbers[row] : stretch->view->first_rows[extent] + row;
}
