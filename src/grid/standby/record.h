/*
 * record.h
 *    What the controller knows of each node's standby, and where promotions have moved the node.
 *
 * A record is about a server, and so holds for every database of the controller.  It is transactional, and
 * reaches the controller's own standbys and backups, but no dump.
 *
 * Invariant: a standby that is recorded as synchronous has flushed every transaction that its node prepared
 * and the controller committed.
 */
#pragma once

#include "postgres.h"

#include "access/xlogdefs.h"

#include "grid/link.h"

typedef enum StandbyState {
    STANDBY_NONE,
    STANDBY_BEHIND,      /* commits do not wait for it */
    STANDBY_CATCHING_UP, /* they wait, but it may lack earlier ones */
    STANDBY_SYNCHRONOUS,
} StandbyState;

/* A location is connection options without secrets, which override the node's own.  "" stands for none. */
typedef struct ServerRecord {
    const char *key; /* location_key() of the server that is the node now */
    const char *primary;
    const char *standby;
    const char *retired; /* the primary that the last promotion replaced */
    const char *slot;    /* on the primary, that the standby streams from */
    StandbyState state;
    XLogRecPtr synchronous_from;
    TimeLineID timeline; /* that the last promotion began */
    List *aliases;       /* of C strings: the names and keys by which catalogs know the node */
} ServerRecord;

void server_records_init(void);

/* From a user's connection string. */
char *location_parse(const char *conninfo);

/* The host and port alone. */
char *location_key(const char *conninfo);

/*
 * These give copies.  In a transaction they see every change that has committed; outside one, what the last
 * call saw.  A server without a record gets an empty one.
 */
ServerRecord *server_record_of(const NodeAddress *address);
List *server_records_list(void);

/* Sets address->moved_to. */
void standby_redirect(NodeAddress *address);

/* The same, with the lock that a change needs, which lasts for the transaction. */
ServerRecord *server_record_lock(const NodeAddress *address);
void server_record_write(const ServerRecord *record);

/* Makes the standby the primary, also for the databases that have another name for the node. */
void server_record_promotion(ServerRecord *record, const NodeAddress *address, TimeLineID timeline);

/* Whether a promotion redirects this name and address, which no database on the roster has. */
bool server_record_is_unused_alias(const NodeAddress *address);
void server_record_forget_alias(const NodeAddress *address);

static inline bool server_record_is_awaited(const ServerRecord *record)
{
    return record->state >= STANDBY_CATCHING_UP;
}

static inline NodeAddress address_at(NodeAddress address, const char *location)
{
    address.moved_to = location;
    return address;
}
