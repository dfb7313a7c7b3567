/*
 * traffic.c
 *    Cursors take turns, so each statement that has used a node has an account, which ends with its memory.
 */
#include "postgres.h"

#include "lib/ilist.h"

#include "grid/connection.h"
#include "grid/query/traffic.h"

typedef struct Account {
    dlist_node link;
    MemoryContextCallback on_reset;
    const EState *statement;
    Bitmapset *nodes;
    uint64 bytes;
} Account;

static dlist_head accounts = DLIST_STATIC_INIT(accounts);

TrafficMark traffic_mark(void)
{
    return (TrafficMark){node_requests_sent, node_bytes_moved};
}

static Account *account_of(const EState *statement)
{
    dlist_iter at;

    dlist_foreach (at, &accounts)
        if (dlist_container(Account, link, at.cur)->statement == statement)
            return dlist_container(Account, link, at.cur);
    return NULL;
}

static void close_account(void *account)
{
    dlist_delete(&((Account *)account)->link);
}

void traffic_charge(EState *statement, TrafficMark since)
{
    if (since.bytes == node_bytes_moved)
        return;

    MemoryContext before = MemoryContextSwitchTo(statement->es_query_cxt);
    Account *account = account_of(statement);

    if (!account) {
        account = palloc(sizeof(Account));
        *account = (Account){.on_reset = {close_account, account}, statement};
        MemoryContextRegisterResetCallback(statement->es_query_cxt, &account->on_reset);
        dlist_push_head(&accounts, &account->link);
    }
    account->bytes += node_bytes_moved - since.bytes;
    for (int node = 1; node <= MAX_NODES; node++)
        if (node_latest_request[node] > since.requests)
            account->nodes = bms_add_member(account->nodes, node);
    MemoryContextSwitchTo(before);
}

Traffic traffic_of(const EState *statement)
{
    const Account *account = account_of(statement);

    return account ? (Traffic){bms_num_members(account->nodes), account->bytes} : (Traffic){0};
}
