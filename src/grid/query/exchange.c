/*
 * exchange.c
 *    Runs the exchanges beneath a fragment, sends the fragment with their rows to every node that it needs,
 *    and takes the answers as they come.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "exec/settings.h"
#include "grid/connection.h"
#include "grid/query/change.h"
#include "grid/query/exchange.h"
#include "grid/query/follow.h"
#include "grid/query/fragment.h"
#include "grid/query/node_set.h"
#include "grid/query/parcel.h"
#include "grid/query/place.h"
#include "grid/query/ranges.h"
#include "grid/query/serve.h"
#include "plan/remote.h"
#include "store/fault.h"

/* Parcels past this go in messages of their own. */
#define MESSAGE_BYTES (128 * 1024)

typedef struct Running {
    Lowering *lowering;
    const Rel *exchange;
    Step *owner;
    List *parcels;

    const Rel *settled;
    List *inputs;               /* the exchanges just beneath the fragment */
    List *input_parcels;        /* of them all */
    const Insertion *insertion; /* may be NULL */
    RowsChanged rows_changed;
    const char *text;
    const uint8 *map;
} Running;

/* What is on its way to one node. */
typedef struct Delivery {
    NodeId node;
    int sharers;
    StringInfoData message;
    NodeRequest *request; /* NULL until a message has gone */
} Delivery;

static List *run_exchange(Lowering *lowering, const Rel *exchange, Step *owner);

static const uint8 *map_of(const Rel *exchange)
{
    if (exchange->exchange != EXCHANGE_REPARTITION)
        return NULL;

    const Placement *site = placement_of(exchange->target_site);
    uint8 *map = palloc(GROUP_SLOTS);

    for (int slot = 0; slot < GROUP_SLOTS; slot++)
        map[slot] = (uint8)(site->kind == PLACED_BY_HASH ? placement_place_of_slot(site, slot)
                                                         : slot % site->node_count);
    return map;
}

static NodeRun *run_of(const Running *self, NodeId node)
{
    List **runs = &self->lowering->counts[self->exchange->id].node_runs;
    ListCell *cell;

    foreach (cell, *runs)
        if (((NodeRun *)lfirst(cell))->node == node)
            return lfirst(cell);

    MemoryContext before = MemoryContextSwitchTo(self->lowering->estate->es_query_cxt);
    NodeRun *run = palloc0(sizeof(NodeRun));

    run->node = node;
    *runs = lappend(*runs, run);
    MemoryContextSwitchTo(before);
    return run;
}

static void add_counts(Running *self, NodeRun *run, Bytes body)
{
    NodeCounts head;

    packet_take(&body, &head, sizeof head);
    run->milliseconds += head.milliseconds;
    run->rows_inserted += head.changed.inserted;
    self->rows_changed.inserted += head.changed.inserted;
    self->rows_changed.updated += head.changed.updated;
    self->rows_changed.deleted += head.changed.deleted;
    for (OperatorCounts *total = self->lowering->counts, own; head.operator_count-- > 0; total++) {
        packet_take(&body, &own, sizeof own);
        total->rows += own.rows;
        total->blocks.blocks_read += own.blocks.blocks_read;
        total->blocks.blocks_total += own.blocks.blocks_total;
        total->spilled_bytes += own.spilled_bytes;
        total->done_by_scan |= own.done_by_scan;
    }
}

/* `run` is NULL for the controller's own rows.  Returns true if the message ends a node's answer. */
static bool take_message(Running *self, NodeRun *run, Bytes message)
{
    for (Packet packet; packet_next(&message, &packet);) {
        if (packet.kind == PACKET_COUNTS && run) {
            add_counts(self, run, packet.body);
            return true;
        }

        Parcel *parcel = parcel_keep(self->owner, packet.body);
        self->parcels = lappend(self->parcels, parcel);
        if (run)
            run->rows += parcel->view.extent_rows[0];
    }
    return false;
}

static void pack_own_rows(Running *self)
{
    Packer *packer = packer_create(self->lowering, lower_rel(self->lowering, self->exchange->left),
                                   self->exchange, self->map);
    StringInfoData message;

    initStringInfo(&message);
    for (bool goes_on = true; goes_on; resetStringInfo(&message)) {
        CHECK_FOR_INTERRUPTS();
        goes_on = packer_append(packer, &message);
        take_message(self, NULL, (Bytes){(uint8 *)message.data, message.len});
    }
    pfree(message.data);
}

/* The exchange that a parcel belongs to, if the node needs the parcel. */
static const Rel *exchange_to(const Running *self, const Parcel *parcel, NodeId node)
{
    ListCell *cell;

    foreach (cell, self->inputs) {
        const Rel *input = lfirst(cell);

        if (input->id == parcel->exchange &&
            (input->exchange == EXCHANGE_BROADCAST ||
             placement_of(input->target_site)->nodes[parcel->place]->id == node))
            return input;
    }
    return NULL;
}

static void begin_message(StringInfo message)
{
    MemoryLimits limits = {aisle_memory_limit_kb, aisle_spill_after_kb};

    initStringInfo(message);
    packet_append(message, PACKET_LIMITS, &limits, sizeof limits);
}

static void send_message(const Running *self, Delivery *to, bool is_last)
{
    char count[12];
    NodeStatement statement = {"SELECT aisle.run_fragment($1, $2)",
                               self->insertion ? NODE_WRITE : NODE_READ,
                               self->lowering->estate->es_snapshot,
                               self->insertion ? self->insertion->target.command : 0,
                               .parameter_count = 2,
                               .types = (Oid[]){BYTEAOID, INT4OID},
                               .values = (const char *[]){to->message.data, count},
                               .lengths = (int[]){to->message.len, 0},
                               .formats = (int[]){1, 0},
                               .binary = true,
                               .prepare = true,
                               .stream = true};

    pg_ltoa(to->sharers, count);
    if (!to->request)
        to->request = node_begin(to->node, &statement);
    if (is_last)
        node_end(to->request, &statement);
    else
        node_send_ahead(to->request, &statement);
}

static void offer_parcel(const Running *self, Delivery *to, const Parcel *parcel)
{
    const Rel *input = exchange_to(self, parcel, to->node);
    int before = to->message.len;

    if (!input)
        return;
    parcel_append(&to->message, parcel);
    self->lowering->counts[input->id].moved_bytes += to->message.len - before;
    if (to->message.len > MESSAGE_BYTES) {
        send_message(self, to, false);
        fault_point("parcels_sent");
        pfree(to->message.data);
        begin_message(&to->message);
    }
}

static NodeRequest *send_fragment(const Running *self, Delivery *to)
{
    packet_append(&to->message, PACKET_FRAGMENT, self->text, strlen(self->text));
    follow_append_sources(&to->message, self->settled, to->node);
    if (self->map)
        packet_append(&to->message, PACKET_MAP, self->map, GROUP_SLOTS);
    send_message(self, to, true);
    pfree(to->message.data);
    return to->request;
}

static void take_answers(Running *self, NodeRequest **requests, const NodeId *nodes, int count)
{
    bool *is_whole = palloc0(sizeof(bool) * count);

    for (int i; (i = node_wait_any(requests, count)) >= 0;) {
        const PGresult *result = node_next(requests[i]);

        for (int row = 0; result && row < PQntuples(result); row++) {
            Bytes message = {(uint8 *)PQgetvalue(result, row, 0), PQgetlength(result, row, 0)};

            self->lowering->counts[self->exchange->id].moved_bytes += message.length;
            is_whole[i] = take_message(self, run_of(self, nodes[i]), message);
        }
        if (result)
            continue;
        node_finish(requests[i]);
        requests[i] = NULL;
        if (!is_whole[i])
            elog(ERROR, "node \"%s\" did not finish its answer", NameStr(grid_node(nodes[i])->name));
    }
}

/* The nodes take parcels in turn, so that they all start, and end, at about one time. */
static void run_on_nodes(Running *self, const Bitmapset *set)
{
    int count = bms_num_members(set), *sharers = count_sharers(set);
    NodeId *nodes = palloc(sizeof(NodeId) * count);
    NodeRequest **requests = palloc(sizeof(NodeRequest *) * count);
    Delivery *deliveries = palloc(sizeof(Delivery) * count);
    ListCell *cell;

    for (int i = 0; i < count; i++) {
        nodes[i] = (NodeId)bms_next_member(set, i > 0 ? nodes[i - 1] : -1);
        deliveries[i] = (Delivery){nodes[i], sharers[i]};
        begin_message(&deliveries[i].message);
    }
    nodes_connect(nodes, count);
    foreach (cell, self->input_parcels)
        for (int i = 0; i < count; i++)
            offer_parcel(self, &deliveries[i], lfirst(cell));
    for (int i = 0; i < count; i++)
        requests[i] = send_fragment(self, &deliveries[i]);
    take_answers(self, requests, nodes, count);
    if (self->insertion)
        insertion_end(self->lowering, self->insertion, self->rows_changed, count);
}

/* With counts of its own, which are not the plan's. */
static void try_ranges(Running *self, Rel *settled, const Bitmapset *nodes, Step *owner)
{
    OperatorCounts counts[RANGE_OPERATORS] = {0};
    Lowering lowering = *self->lowering;
    const Rel *query = ranges_query(settled);
    Running trial = {&lowering, query, owner, .settled = query,
                     .text = fragment_write(query, NULL, lowering.job)};

    lowering.counts = counts;
    run_on_nodes(&trial, nodes);
    list_free_deep(counts->node_runs);
    if (ranges_are_apart(trial.parcels))
        return;
    ranges_give_up(settled);
    run_of(self, (NodeId)bms_next_member(nodes, -1))->ranges_overlapped = true;
}

static void run_fragment(Running *self)
{
    Rel *settled = fragment_settle(self->lowering, self->exchange, &self->inputs);
    Step *input_owner = step_create(self->lowering->job, sizeof(Step), NULL, NULL);
    Bitmapset *nodes = nodes_with_rows(settled, NULL);
    ListCell *cell;

    foreach (cell, bms_is_empty(nodes) ? NIL : self->inputs)
        self->input_parcels =
            list_concat(self->input_parcels, run_exchange(self->lowering, lfirst(cell), input_owner));
    if (self->inputs != NIL)
        nodes = nodes_with_rows(settled, &self->input_parcels);
    if (settled->source == FROM_ONE_NODE)
        nodes = node_for_replica(settled);
    if (ranges_are_awaited(settled) && bms_membership(nodes) == BMS_MULTIPLE)
        try_ranges(self, settled, nodes, input_owner);
    if (!bms_is_empty(nodes)) {
        self->settled = settled;
        self->insertion = insertion_begin(self->lowering, self->exchange, nodes);
        self->text = fragment_write(settled, self->insertion, self->lowering->job);
        run_on_nodes(self, nodes);
    }
    if (input_owner->arena)
        arena_destroy(input_owner->arena);
    spill_file_close(&input_owner->file);
}

static List *run_exchange(Lowering *lowering, const Rel *exchange, Step *owner)
{
    check_stack_depth();
    if (!exchange->left)
        return parcels_received(exchange);

    Running self = {lowering, exchange, owner, .map = map_of(exchange)};
    if (exchange->source == FROM_CONTROLLER)
        pack_own_rows(&self);
    else
        run_fragment(&self);
    return self.parcels;
}

void grid_query_init(void)
{
    static const RemotePlanning planning = {table_is_placed, place_operators, moving_time, place_change,
                                            whereabouts_of,  lie_together,    spares_nodes};
    static const Exchanging execution = {run_exchange, explain_exchange};

    remote_planning = &planning;
    exchanging = &execution;
    follow_init();
    serve_fragments_init();
}
