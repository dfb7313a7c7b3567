/*
 * new_rows.c
 *    Keeps the values as the store keeps rows that wait for an extent.
 */
#include "postgres.h"

#include "grid/placement.h"
#include "grid/table/new_rows.h"
#include "store/host.h"

NewRows new_rows_create(MemoryContext context)
{
    return (NewRows){{.arena = arena_in_context(context, SIZE_MAX)}};
}

void new_rows_add(NewRows *rows, TupleTableSlot *slot, NewRow row)
{
    rows->rows = ARENA_GROW(rows->list.arena, NewRow, rows->rows, (int)rows->list.count, &rows->capacity);
    rows->rows[rows->list.count] = row;
    if (slot)
        row_list_add_slot(&rows->list, slot);
    else
        rows->list.count++;
}

void new_rows_clear(NewRows *rows)
{
    row_list_clear(&rows->list);
    *rows = (NewRows){rows->list};
}

TupleTableSlot *new_rows_load(const NewRows *rows, uint32 index, TupleTableSlot *slot)
{
    ExecClearTuple(slot);
    row_deform(rows->list.tuples[index], slot->tts_tupleDescriptor, slot->tts_values, slot->tts_isnull);
    return ExecStoreVirtualTuple(slot);
}

NewRows new_rows_slice(const NewRows *rows, uint32 first, uint32 count)
{
    return (NewRows){{.tuples = rows->list.tuples + first, .count = count}, rows->rows + first};
}

NewRows new_rows_pick(const NewRows *rows, bool (*passes)(const NewRow *row))
{
    NewRows picked = {{.tuples = palloc(rows->list.count * sizeof(MinimalTuple))},
                      palloc(rows->list.count * sizeof(NewRow))};

    for (uint32 i = 0; i < rows->list.count; i++) {
        if (passes(&rows->rows[i])) {
            picked.rows[picked.list.count] = rows->rows[i];
            picked.list.tuples[picked.list.count++] = rows->list.tuples[i];
        }
    }
    return picked;
}

/* A replicated table's other nodes reply too, but no row has their places. */
void new_rows_take_heads(NewRows *rows, Replies *replies)
{
    uint32 next[MOST_TABLE_NODES] = {0};

    for (int64 i = 0; i < replies_count(replies); i++) {
        const RemoteRow *reply = replies_at(replies, i);
        uint32 *index = &next[reply->place];

        while (*index < rows->list.count && rows->rows[*index].place != reply->place)
            ++*index;
        if (*index < rows->list.count)
            rows->rows[(*index)++].head = reply->head;
    }
}
