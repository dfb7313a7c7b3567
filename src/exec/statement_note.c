/*
 * statement_note.c
 *    A plan has no field for an extension's notes, so a range table entry that nothing uses carries ours.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"

#include "exec/statement_note.h"

#define NOTE_ALIAS "aisle note"

void statement_add_note(PlannedStmt *statement, const char *fell_back)
{
    RangeTblEntry *note = makeNode(RangeTblEntry);

    note->rtekind = RTE_RESULT;
    note->eref = makeAlias(NOTE_ALIAS, fell_back ? list_make1(makeString(pstrdup(fell_back))) : NIL);
    statement->rtable = lappend(statement->rtable, note);
}

static RangeTblEntry *note_of(const PlannedStmt *statement)
{
    RangeTblEntry *note = statement->rtable ? llast(statement->rtable) : NULL;

    return note && note->rtekind == RTE_RESULT && strcmp(note->eref->aliasname, NOTE_ALIAS) == 0 ? note
                                                                                                 : NULL;
}

bool statement_reads_aisle(const PlannedStmt *statement, const char **fell_back)
{
    const RangeTblEntry *note = note_of(statement);

    if (note)
        *fell_back = note->eref->colnames ? strVal(linitial(note->eref->colnames)) : NULL;
    return note != NULL;
}

/* In a field that is copied with any entry, but neither walked nor written out for one of this kind. */
void statement_attach(PlannedStmt *statement, Node *attachment)
{
    RangeTblEntry *note = note_of(statement);

    if (note)
        note->values_lists = list_make1(attachment);
}

Node *statement_attachment(const PlannedStmt *statement)
{
    const RangeTblEntry *note = note_of(statement);

    return note && note->values_lists ? linitial(note->values_lists) : NULL;
}
