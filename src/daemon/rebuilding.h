/*
 * The daemon's part in `escrow rebuild` (conf/rebuild.h). A request names the "flow", and a "step":
 *
 *   reload    takes up a rebuild that has just begun
 *   overtake  stops the flow if "halts", and then runs its twin to the source's end; with "back",
 *             the other way round. It is asked again until the answer is "done"
 *   release   lets both follow the source again
 *   adopt     makes the twin's acks, whose keys are the payload, the flow's
 *   end       removes the twin; with "keeps", the flow goes on with the twin's index
 *   forget    takes the acks of a twin that was removed out of the ledger
 *
 * With "keeps", the "order" of an overtake must have stood ever since. An order lapses soon after
 * its last request, so a command that is killed leaves nothing stopped.
 */
#ifndef DAEMON_REBUILDING_H
#define DAEMON_REBUILDING_H

#include "daemon/engine.h"

json_t *rebuilding_serve(struct engine *engine, const json_t *request, str payload,
                         struct escrow_err *err);
/* Appends the key of an ack to a payload. */
void rebuilding_pack(struct buf *payload, struct hash key);

#endif
