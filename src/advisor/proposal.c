/*
 * proposal.c
 *    Turns costs into time: a shape's logged time is taken to follow its cost.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "advisor/advisor.h"

/* A smaller change is not worth listing. */
#define NOTICED_SPEEDUP 1.05

static int compare_speedups(const ListCell *a, const ListCell *b)
{
    const Effect *first = lfirst(a), *second = lfirst(b);

    return (first->speedup < second->speedup) - (first->speedup > second->speedup);
}

Proposal *propose(Advisor *advisor, const char *kind, const char *subject, List *statements,
                  const char *reason)
{
    Proposal *proposal = palloc(sizeof(Proposal));
    ListCell *cell;

    *proposal = (Proposal){kind, subject, statements, reason};
    foreach (cell, advisor->shapes) {
        Shape *shape = lfirst(cell);
        double cost = shape_cost(shape), speedup = shape->proposed_cost / cost;

        proposal->saved_milliseconds +=
            shape->milliseconds * (shape->proposed_cost - cost) / shape->logged_cost;
        shape->proposed_cost = cost;
        if (Max(speedup, 1 / speedup) >= NOTICED_SPEEDUP) {
            Effect *effect = palloc(sizeof(Effect));

            *effect = (Effect){shape->logged->description.text, speedup};
            proposal->effects = lappend(proposal->effects, effect);
        }
    }
    list_sort(proposal->effects, compare_speedups);
    advisor->proposals = lappend(advisor->proposals, proposal);
    return proposal;
}

static char *workload_in_words(const Advisor *advisor)
{
    int count = list_length(advisor->shapes);
    char *words = psprintf("Weighed %d logged query shape%s.", count, count == 1 ? "" : "s");

    if (count + advisor->foreign_shapes + advisor->failed_shapes == 0)
        return "The query log is empty. Run your queries first.";
    if (advisor->foreign_shapes > 0)
        words =
            psprintf("%s Left out %d of roles whose privileges you lack.", words, advisor->foreign_shapes);
    if (advisor->failed_shapes > 0)
        words = psprintf("%s Left out %d that cannot be planned now.", words, advisor->failed_shapes);
    return words;
}

void propose_total(Advisor *advisor)
{
    List *steps = list_copy(advisor->proposals);
    ListCell *cell;

    foreach (cell, advisor->shapes)
        ((Shape *)lfirst(cell))->proposed_cost = ((Shape *)lfirst(cell))->logged_cost;

    Proposal *total = propose(advisor, "total", NULL, NIL, workload_in_words(advisor));

    foreach (cell, steps) {
        total->added_bytes += ((Proposal *)lfirst(cell))->added_bytes;
        total->rewritten_bytes += ((Proposal *)lfirst(cell))->rewritten_bytes;
    }
}

char *groom_statement(const char *relation)
{
    return psprintf("CALL aisle.groom(%s)", quote_literal_cstr(relation));
}

char *count_in_words(double count)
{
    return count >= 999.5e6   ? psprintf("%.3g billion", count / 1e9)
           : count >= 999.5e3 ? psprintf("%.3g million", count / 1e6)
           : count >= 1e4     ? psprintf("%.0f thousand", count / 1e3)
                              : psprintf("%.0f", count);
}

char *columns_option(const List *names)
{
    StringInfo value = makeStringInfo();
    ListCell *cell;

    foreach (cell, names)
        appendStringInfo(value, "%s%s", value->len ? ", " : "", quote_identifier(strVal(lfirst(cell))));
    return quote_literal_cstr(value->data);
}
