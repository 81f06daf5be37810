/*
 * Two clusters may each have an index of one name, and each flow that merges has its own acks of a
 * document. The ledger keeps them apart by a flow's scope: the flow's index `a` is `SCOPE:a` there.
 * A flow keeps the scope of its first run, and most have none.
 */
#ifndef OUTCOME_SCOPE_H
#define OUTCOME_SCOPE_H

#include "ledger/ledger.h"

/* Before the flow writes anything. */
void scope_choose(struct ledger *ledger, const struct conf *conf, const struct conf_flow *flow);
/* As ledger_name() and ledger_name_find(), for an index of that flow. */
uint32_t scope_name(struct ledger *ledger, const char *flow, str index);
uint32_t scope_find(struct ledger *ledger, const char *flow, str index);
/* The index that such a name stands for. Also terminated. */
str scope_index(struct ledger *ledger, const char *flow, uint32_t name);

#endif
