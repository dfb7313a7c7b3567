/*
 * targets.c
 *    Opens and checks a partition when its first row comes, so those that are not changed cost nothing.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/partition.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "executor/execPartition.h"
#include "executor/executor.h"
#include "optimizer/optimizer.h"
#include "utils/partcache.h"
#include "utils/rel.h"

#include "exec/change/targets.h"
#include "store/organizing_keys.h"

struct ChangeTargets {
    Relation root;
    const ChangeRules *rules;
    ChangeTarget **targets; /* for each member, once opened */
    int count;
    int routed;                /* the member that took the last new row */
    ModifyTableState *routing; /* a stand-in, like COPY's; NULL until needed */
    PartitionTupleRouting *routes;
};

static bool needs_single_rows(Relation table, int events)
{
    TupleDesc descriptor = RelationGetDescr(table);
    bool has_column = false;

    for (int i = 0; table->trigdesc && i < table->trigdesc->numtriggers; i++) {
        const Trigger *trigger = &table->trigdesc->triggers[i];
        /* A foreign key's own have nothing to do for an update while the keys stay. */
        int idle = RI_FKey_trigger_type(trigger->tgfoid) != RI_TRIGGER_NONE ? TRIGGER_TYPE_UPDATE : 0;

        if (trigger->tgtype & events & ~idle)
            return true;
    }
    for (int i = 0; i < descriptor->natts; i++) {
        if (TupleDescAttr(descriptor, i)->attgenerated && events != TRIGGER_TYPE_DELETE)
            return true;
        has_column |= !TupleDescAttr(descriptor, i)->attisdropped;
    }
    return !has_column;
}

/* An updated row's entries go in unchecked, which is right while its old entries stand for the same keys. */
static bool keys_stay(Relation table, const Bitmapset *updated)
{
    bool stay = !has_partition_attrs(table, unconstify(Bitmapset *, updated), NULL);
    ListCell *cell;

    foreach (cell, RelationGetFKeyList(table)) {
        const ForeignKeyCacheInfo *key = lfirst(cell);

        for (int i = 0; i < key->nkeys; i++)
            stay &= !bms_is_member(key->conkey[i] - FirstLowInvalidHeapAttributeNumber, updated);
    }
    foreach (cell, RelationGetIndexList(table)) {
        Relation index = index_open(lfirst_oid(cell), RowExclusiveLock);
        const FormData_pg_index *form = index->rd_index;

        stay &= !form->indisexclusion && form->indimmediate;
        if (form->indisunique)
            stay &= form->indisvalid && !bms_overlap(index_columns(table, index, true), updated);
        index_close(index, NoLock);
    }
    return stay;
}

bool table_suits_batches(Relation table, const ChangeRules *rules)
{
    return !RELATION_IS_OTHER_TEMP(table) && !needs_single_rows(table, rules->events) &&
           (rules->events == TRIGGER_TYPE_DELETE || keys_stay(table, rules->updated));
}

static int check_count(TupleDesc descriptor)
{
    return descriptor->constr ? descriptor->constr->num_check : 0;
}

/* Rows were computed in the root's shape, and tested against its constraints, all of which a partition
 * inherits. */
static bool takes_rows_of_root(Relation partition, Relation root, const Bitmapset *updated)
{
    TupleDesc own = RelationGetDescr(partition), model = RelationGetDescr(root);
    Bitmapset *bounded = NULL;

    if (own->natts != model->natts || check_count(own) != check_count(model))
        return false;
    for (int i = 0; i < own->natts; i++)
        if (strcmp(NameStr(TupleDescAttr(own, i)->attname), NameStr(TupleDescAttr(model, i)->attname)) != 0 ||
            TupleDescAttr(own, i)->attnotnull != TupleDescAttr(model, i)->attnotnull)
            return false;
    pull_varattnos((Node *)RelationGetPartitionQual(partition), 1, &bounded);
    return !bms_overlap(bounded, updated);
}

ChangeTargets *change_targets_begin(Relation table, const ChangeRules *rules)
{
    ChangeTargets *self = palloc(sizeof *self);
    int count = Max(list_length(rules->members), 1);

    *self = (ChangeTargets){table, rules, palloc0(count * sizeof(ChangeTarget *)), count};
    return self;
}

static ChangeTarget *open_target(const ChangeTargets *self, int member)
{
    const ChangeRules *rules = self->rules;
    Relation table =
        table_open(rules->members ? list_nth_oid(rules->members, member) : RelationGetRelid(self->root),
                   RowExclusiveLock);
    bool writes = rules->events != TRIGGER_TYPE_DELETE;

    if (rules->members && (!table_suits_batches(table, rules) ||
                           (writes && !takes_rows_of_root(table, self->root, rules->updated)))) {
        table_close(table, NoLock);
        return NULL;
    }

    ChangeTarget *target = palloc0(sizeof *target);

    target->table = table;
    if (writes) {
        target->has_foreign_key = rules->has_foreign_key || RelationGetFKeyList(table) != NIL;
        target->keys = organizing_keys(table);
        target->indexes = index_writer_begin(table);
    }
    return target;
}

static ChangeTarget *target_at(ChangeTargets *self, int member)
{
    if (UNLIKELY(!self->targets[member]))
        self->targets[member] = open_target(self, member);
    return self->targets[member];
}

ChangeTarget *change_target_of(ChangeTargets *self, uint64 number)
{
    return target_at(self, (int)(number >> MEMBER_SHIFT));
}

static void begin_routing(ChangeTargets *self)
{
    ModifyTableState *routing = self->routing = makeNode(ModifyTableState);

    routing->ps.state = CreateExecutorState();
    routing->operation = CMD_INSERT;
    routing->mt_nrels = 1;
    routing->resultRelInfo = routing->rootResultRelInfo = makeNode(ResultRelInfo);
    InitResultRelInfo(routing->resultRelInfo, self->root, 0, NULL, 0);
    self->routes = ExecSetupPartitionTupleRouting(routing->ps.state, self->root);
}

ChangeTarget *change_target_for(ChangeTargets *self, TupleTableSlot *row)
{
    if (!self->routing)
        begin_routing(self);
    ResetPerTupleExprContext(self->routing->ps.state);

    Oid partition = RelationGetRelid(ExecFindPartition(self->routing, self->routing->resultRelInfo,
                                                       self->routes, row, self->routing->ps.state)
                                         ->ri_RelationDesc);

    /* One that was attached after planning is no member. */
    for (int tried = 0; list_nth_oid(self->rules->members, self->routed) != partition;
         self->routed = (self->routed + 1) % self->count)
        if (++tried == self->count)
            return NULL;
    return target_at(self, self->routed);
}

void change_targets_end(ChangeTargets *self)
{
    for (int i = 0; i < self->count; i++) {
        if (self->targets[i] && self->targets[i]->indexes)
            index_writer_end(self->targets[i]->indexes);
        if (self->targets[i])
            table_close(self->targets[i]->table, NoLock);
    }
    if (self->routing) {
        ExecCleanupTupleRouting(self->routing, self->routes);
        ExecResetTupleTable(self->routing->ps.state->es_tupleTable, false);
        FreeExecutorState(self->routing->ps.state);
    }
}
