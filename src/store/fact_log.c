/*
 * fact_log.c
 *    Appends facts to a chain of pages, and reads them back.
 *
 * A fact may run on over several pages, but its head is never split.  The pages that it adds are written
 * first, unreachable; one WAL record then puts its beginning on the old last page and links them in.
 * Writers hold a page lock only for that long, so none waits for another's transaction.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/lmgr.h"

#include "engine/checksum.h"
#include "store/fact_log.h"

static uint32 fact_checksum(const Fact *fact)
{
    return (uint32)checksum_of(&fact->kind, fact->length - offsetof(Fact, kind));
}

/* InvalidBuffer for an empty log. */
static Buffer lock_last_page(Relation relation, LogName log)
{
    for (;;) {
        BlockNumber last = meta_read(relation).logs[log].last;

        if (last == META_BLOCK)
            return InvalidBuffer;

        Buffer buffer = page_lock(relation, last, PAGE_LOG, BUFFER_LOCK_EXCLUSIVE);

        if (page_head(BufferGetPage(buffer))->next == InvalidBlockNumber)
            return buffer;
        UnlockReleaseBuffer(buffer);
        CHECK_FOR_INTERRUPTS();
    }
}

static uint32 room_in(Buffer last)
{
    return BufferIsValid(last) ? BLCKSZ - page_end(BufferGetPage(last)) : 0;
}

/* Returns the changed page, to be sealed. */
static Page begin_fact(GenericXLogState *record, Buffer last, const Fact *fact, uint32 length)
{
    Page page = GenericXLogRegisterBuffer(record, last, 0);

    if (length > 0) {
        memcpy(page + page_end(page), fact, length);
        ((PageHeader)page)->pd_lower += length;
        page_head(page)->log_facts++;
        page_head(page)->log_rows += fact->rows;
    }
    return page;
}

static LogPosition end_of(Buffer last)
{
    return (LogPosition){BufferGetBlockNumber(last), page_end(BufferGetPage(last))};
}

static LogPosition append_in_place(Relation relation, Buffer last, const Fact *fact)
{
    LogPosition position = end_of(last);
    GenericXLogState *record = GenericXLogStart(relation);

    page_seal(begin_fact(record, last, fact, fact->length));
    GenericXLogFinish(record);
    return position;
}

static LogPosition append_with_new_pages(Relation relation, LogName log, Buffer last, const Fact *fact)
{
    uint32 lead = room_in(last) >= sizeof(Fact) ? room_in(last) : 0;
    uint32 pages = (fact->length - lead + STREAM_PAGE_BYTES - 1) / STREAM_PAGE_BYTES;
    PageHead before = BufferIsValid(last) ? *page_head(BufferGetPage(last)) : (PageHead){0};
    BlockNumber first_new = InvalidBlockNumber, last_new = InvalidBlockNumber;
    PGAlignedBlock page;

    /* Backwards, so that each page knows its successor. */
    while (pages-- > 0) {
        uint32 start = lead + pages * STREAM_PAGE_BYTES;
        uint32 length = Min(fact->length - start, STREAM_PAGE_BYTES);

        page_init(page.data, PAGE_LOG, 0, length);
        memcpy(page_payload(page.data), (const char *)fact + start, length);
        page_head(page.data)->next = first_new;
        page_head(page.data)->log_facts = before.log_facts + 1;
        page_head(page.data)->log_rows = before.log_rows + fact->rows;
        first_new = page_add(relation, page.data);
        if (last_new == InvalidBlockNumber)
            last_new = first_new;
    }

    LogPosition position = lead > 0 ? end_of(last) : (LogPosition){first_new, sizeof(PageHead)};
    MetaChange change = meta_begin_change(relation);

    if (BufferIsValid(last)) {
        Page linked = begin_fact(change.record, last, fact, lead);

        page_head(linked)->next = first_new;
        page_seal(linked);
    } else {
        change.meta->logs[log].first = first_new;
    }
    change.meta->logs[log].last = last_new;
    meta_finish_change(&change);
    return position;
}

LogPosition log_append(Relation relation, LogName log, Fact *fact)
{
    fact->checksum = fact_checksum(fact);

    Buffer last = lock_last_page(relation, log);
    bool extending = fact->length > room_in(last);

    /* A load may hold the extension lock for long, and readers must not wait behind us meanwhile. */
    if (extending) {
        if (BufferIsValid(last))
            UnlockReleaseBuffer(last);
        LockRelationForExtension(relation, ExclusiveLock);
        last = lock_last_page(relation, log);
    }

    LogPosition position = fact->length <= room_in(last) ? append_in_place(relation, last, fact)
                                                         : append_with_new_pages(relation, log, last, fact);

    if (BufferIsValid(last))
        UnlockReleaseBuffer(last);
    if (extending)
        UnlockRelationForExtension(relation, ExclusiveLock);
    return position;
}

void log_set_states(Relation relation, BlockNumber block, const uint32 *offsets, const StampState *states,
                    int count)
{
    Buffer buffer = page_lock(relation, block, PAGE_LOG, BUFFER_LOCK_EXCLUSIVE);
    GenericXLogState *record = GenericXLogStart(relation);
    Page page = GenericXLogRegisterBuffer(record, buffer, 0);

    for (int i = 0; i < count; i++)
        ((Fact *)(page + offsets[i]))->state = states[i];
    GenericXLogFinish(record);
    UnlockReleaseBuffer(buffer);
}

LogTotals log_totals(Relation relation, const Meta *meta, LogName log)
{
    if (meta->logs[log].last == META_BLOCK)
        return (LogTotals){0};

    Buffer buffer = page_lock(relation, meta->logs[log].last, PAGE_LOG, BUFFER_LOCK_SHARE);
    const PageHead *head = page_head(BufferGetPage(buffer));
    LogTotals totals = {head->log_facts, head->log_rows};

    UnlockReleaseBuffer(buffer);
    return totals;
}

void log_reader_begin(LogReader *reader, Relation relation, LogPosition start)
{
    reader->relation = relation;
    reader->next = start;
    reader->loaded = InvalidBlockNumber;
    reader->joined = NULL;
    reader->joined_size = 0;
}

/* Loads the page that holds the next unread byte.  False if there is none. */
static bool reach_next_byte(LogReader *reader)
{
    if (reader->next.block == META_BLOCK)
        return false;
    for (;;) {
        if (reader->loaded != reader->next.block) {
            CHECK_FOR_INTERRUPTS();
            page_copy(reader->relation, reader->next.block, PAGE_LOG, &reader->page);
            reader->loaded = reader->next.block;
        }
        if (reader->next.offset < page_end(reader->page.data))
            return true;
        if (page_head(reader->page.data)->next == InvalidBlockNumber)
            return false;
        reader->next = (LogPosition){page_head(reader->page.data)->next, sizeof(PageHead)};
    }
}

static const Fact *join_fact(LogReader *reader, uint32 length)
{
    if (length > reader->joined_size) {
        reader->joined = reader->joined ? repalloc(reader->joined, length) : palloc(length);
        reader->joined_size = length;
    }
    for (uint32 done = 0; done < length;) {
        if (!reach_next_byte(reader))
            page_damaged(reader->relation, reader->position.block);

        uint32 step = Min(length - done, page_end(reader->page.data) - reader->next.offset);

        memcpy(reader->joined + done, reader->page.data + reader->next.offset, step);
        reader->next.offset += step;
        done += step;
    }
    return (const Fact *)reader->joined;
}

static bool state_is_known(uint8 state)
{
    return state == STAMP_OPEN || state == STAMP_COMMITTED || state == STAMP_FROZEN || state == STAMP_DROPPED;
}

const Fact *log_reader_next(LogReader *reader)
{
    if (!reach_next_byte(reader))
        return NULL;

    const Fact *fact = (const Fact *)(reader->page.data + reader->next.offset);
    uint32 here = page_end(reader->page.data) - reader->next.offset;

    reader->position = reader->next;
    if (here < sizeof(Fact) || fact->length < sizeof(Fact) || fact->length > FACT_MOST_BYTES)
        page_damaged(reader->relation, reader->position.block);
    if (fact->length <= here)
        reader->next.offset += fact->length;
    else
        fact = join_fact(reader, fact->length);
    if (fact->checksum != fact_checksum(fact) || !state_is_known(fact->state))
        page_damaged(reader->relation, reader->position.block);
    return fact;
}

void log_reader_end(LogReader *reader)
{
    if (reader->joined)
        pfree(reader->joined);
}
