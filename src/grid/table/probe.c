/*
 * probe.c
 *    Builds and runs OP_PROBE.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "grid/table/probe.h"

#define MODE_OFFSET (sizeof(Operation) + sizeof(Oid) + offsetof(ProbeRequest, mode))

typedef struct ValueForm {
    int16 length;
    bool by_value;
} ValueForm;

struct Probe {
    Call *call;
    ProbeMode mode;
    int key_count;
    ValueForm forms[FLEXIBLE_ARRAY_MEMBER];
};

Probe *probe_begin(const Placement *placement, const char *index, ProbeRequest request, Snapshot snapshot,
                   CommandId command)
{
    Probe *probe = palloc0(sizeof(Probe) + request.key_count * sizeof(ValueForm));

    namestrcpy(&request.index, index);
    probe->mode = request.mode;
    probe->call = request.mode == PROBE_LOCK
                      ? call_to_write(placement, snapshot, command, OP_PROBE, &request, sizeof request)
                      : call_to_read(placement, snapshot, OP_PROBE, &request, sizeof request);
    return probe;
}

void probe_describe_key(Probe *probe, ProbeKey key, Oid value_type)
{
    ValueForm *form = &probe->forms[probe->key_count++];

    get_typlenbyval(value_type, &form->length, &form->by_value);
    WIRE_PUT(&probe->call->start, key);
}

void probe_add(Probe *probe, uint32 number, int place, const Datum *values, const bool *nulls)
{
    if (place == ANY_PLACE) {
        for (int each = 0; each < places_to_read(probe->call->placement); each++)
            probe_add(probe, number, each, values, nulls);
        return;
    }

    StringInfo request = call_request(probe->call, place);

    WIRE_PUT(request, number);
    for (int i = 0; i < probe->key_count; i++)
        wire_put_value(request, probe->forms[i].length, probe->forms[i].by_value, values[i], nulls[i]);
}

Replies *probe_run(const Probe *probe)
{
    return call_run(probe->call);
}

static void set_mode(Probe *probe, ProbeMode mode)
{
    for (int place = 0; place < probe->call->placement->node_count; place++)
        if (probe->call->requests[place])
            memcpy(probe->call->requests[place]->data + MODE_OFFSET, &mode, sizeof mode);
}

void probe_wait(Probe *probe)
{
    set_mode(probe, PROBE_WAIT);
    replies_free(probe_run(probe));
    set_mode(probe, PROBE_DIRTY);
}

static bool has_busy_row(Replies *replies)
{
    for (int64 i = 0; i < replies_count(replies); i++)
        if (replies_at(replies, i)->head.flags & ROW_IS_BUSY)
            return true;
    return false;
}

Replies *probe_settle(Probe *probe)
{
    for (;;) {
        Replies *replies = probe_run(probe);

        if (probe->mode == PROBE_VISIBLE || !has_busy_row(replies))
            return replies;
        replies_free(replies);
        CHECK_FOR_INTERRUPTS();
        if (probe->mode == PROBE_DIRTY)
            probe_wait(probe);
    }
}
