/* The feed of a joined flow that listens to CDC topics. */
#ifndef DAEMON_TOPIC_FEED_H
#define DAEMON_TOPIC_FEED_H

#include "source/sql/join/dirty.h"

feed_listen topic_feed_listen;
/* Opens the decoder; `connects`: and asks for the topics. */
int topic_feed_check(const struct conf *conf, const struct conf_flow *flow, bool connects,
                     struct escrow_err *err);

#endif
