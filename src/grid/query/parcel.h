/*
 * parcel.h
 *    What travels between servers: a message is a run of packets, and rows go in parcels of one extent each,
 *    encoded as they are in a table.  The engine scans them as they came.
 *
 * Numbers are in the machine's byte order, as in a table's pages.
 */
#pragma once

#include "postgres.h"

#include "lib/stringinfo.h"

#include "exec/lower/lower.h"
#include "store/table_view.h"

typedef enum PacketKind {
    PACKET_PARCEL = 1,
    PACKET_FRAGMENT, /* see fragment.h */
    PACKET_MAP,      /* a byte for each slot: the place that a repartition sends it to */
    PACKET_LIMITS,   /* a MemoryLimits, first in each message to a node */
    PACKET_SOURCE,   /* see follow.h */
    PACKET_COUNTS,   /* a NodeCounts, last in a node's answer */
} PacketKind;

/* The session's settings. */
typedef struct MemoryLimits {
    int memory_limit_kb, spill_after_kb;
} MemoryLimits;

typedef struct Packet {
    PacketKind kind;
    Bytes body; /* need not be aligned */
} Packet;

void packet_append(StringInfo message, PacketKind kind, const void *body, size_t length);

/* Takes the first packet off the message.  False if that is empty. */
bool packet_next(Bytes *message, Packet *packet);

/* Takes this many bytes off the front, and copies them unless `to` is NULL. */
const uint8 *packet_take(Bytes *rest, void *to, size_t length);

typedef struct Parcel {
    TableView view; /* first, so that a list of parcels is one of views */
    int exchange;   /* its Rel.id */
    int place;      /* among the nodes that a repartition sends to */
} Parcel;

/* Copies a packet's parcel to the memory or the file of `owner`, a step that never runs. */
Parcel *parcel_keep(Step *owner, Bytes body);
void parcel_append(StringInfo message, const Parcel *parcel);

typedef struct Packer Packer;

/* Packs the rows that the step gives an exchange.  A repartition needs a map. */
Packer *packer_create(Lowering *lowering, Step *input, const Rel *exchange, const uint8 *map);

/* Appends the parcels for about an extent of rows.  False if those were the last. */
bool packer_append(Packer *packer, StringInfo message);
