/*
 * shipment.c
 *    Only keys, and the rows that move, pass through the controller.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/snapmgr.h"

#include "grid/move/shipment.h"
#include "grid/table/call.h"

int site_places(Site site)
{
    return site.placement ? places_to_read(site.placement) : 1;
}

Replies *site_ask(Site site, StringInfo const *requests)
{
    if (site.placement) {
        Call *call =
            call_to_write(site.placement, GetActiveSnapshot(), GetCurrentCommandId(true), OP_CARGO, NULL, 0);

        for (int place = 0; place < site.placement->node_count; place++)
            if (requests[place])
                appendBinaryStringInfo(call_request(call, place), requests[place]->data,
                                       requests[place]->len);
        return call_run(call);
    }

    Replies *replies = replies_create();
    StringInfo reply = makeStringInfo();

    if (requests[0]) {
        cargo_serve_here(site.relation, requests[0], reply);
        replies_add(replies, 0, reply->data, reply->len);
    }
    replies_sort(replies);
    return replies;
}

StringInfo cargo_request(CargoRequest request)
{
    StringInfo message = makeStringInfo();

    WIRE_PUT(message, request);
    return message;
}

static StringInfo request_for_stretch(const Shipment *shipment, CargoAction action, int place)
{
    CargoRequest request = shipment->request;

    request.action = action;
    request.from = shipment->cursors[place];
    return cargo_request(request);
}

bool shipment_is_over(const Shipment *shipment)
{
    for (int place = 0; place < site_places(shipment->source); place++)
        if (shipment->cursors[place] != TABLE_END)
            return false;
    return true;
}

void shipment_survey(Shipment *shipment, bool all_go)
{
    StringInfo surveys[MOST_TABLE_NODES] = {0}, dispatches[MOST_TABLE_NODES];
    int places = site_places(shipment->source);

    shipment->ends = memcpy(palloc(places * sizeof(uint64)), shipment->cursors, places * sizeof(uint64));
    shipment->dispatches = palloc0(MOST_TABLE_NODES * sizeof(StringInfo));
    shipment->rows = shipment->rows_moving = 0;
    for (int place = 0; place < places; place++) {
        if (shipment->cursors[place] == TABLE_END)
            continue;
        surveys[place] = request_for_stretch(shipment, CARGO_SURVEY, place);
        dispatches[place] = request_for_stretch(shipment, CARGO_DISPATCH, place);
        guide_put_columns(shipment->guide, surveys[place]);
    }

    Replies *replies = site_ask(shipment->source, surveys);

    for (int64 i = 0; i < replies_count(replies); i++) {
        const RemoteRow *run = replies_at(replies, i);
        uint32 moving =
            guide_rows(shipment->guide, run, all_go ? ANY_PLACE : run->place, dispatches[run->place]);

        shipment->ends[run->place] = run->head.row;
        shipment->rows += run->head.probe;
        shipment->rows_moving += moving;
        if (moving > 0)
            shipment->dispatches[run->place] = dispatches[run->place];
    }
    replies_free(replies);
}

Replies *shipment_dispatch(const Shipment *shipment)
{
    return site_ask(shipment->source, shipment->dispatches);
}

void shipment_advance(const Shipment *shipment)
{
    memcpy(shipment->cursors, shipment->ends, site_places(shipment->source) * sizeof(uint64));
}

void shipment_address(StringInfo *request, bool is_copy, const RemoteRow *parcel,
                      const StringInfoData *segments)
{
    ParcelHead head = {parcel->head.id, (uint32)parcel->head.row};

    if (!*request)
        *request = cargo_request((CargoRequest){CARGO_RECEIVE, .is_copy = is_copy});
    WIRE_PUT(*request, head);
    appendBinaryStringInfo(*request, segments->data + segments->cursor, segments->len - segments->cursor);
}
