/*
 * What --incremental keeps from one run to the next: both sides of the comparison as they were.
 * The index's side is brought up to date by the proof, which also notices deletes, and a topic's
 * by reading on. So a run finds just what a full one would, and asks the servers only for changes.
 */
#ifndef VERIFY_IMAGE_H
#define VERIFY_IMAGE_H

#include "verify/scan/compare.h"

/* Loads the last image, if it was made with the same settings, and starts the next. */
struct image *image_open(struct compare *compare, const char *path, struct escrow_err *err);
void image_free(struct image **image);
/*
 * For a topic: gives the join what was read before, and sets each lane's known record, after which
 * the reading goes on. Does neither if the topic is no longer the same.
 */
int image_reuse_source(struct image *image, struct escrow_err *err);
/* Notes the last record that was read of a lane. */
void image_note(struct image *image, const struct reread_change *change);
/* Before the refresh. */
int image_learn_histories(struct image *image, struct escrow_err *err);
/*
 * Stores the unchanged documents, and adds parts for the rest. Sets `reused_out`, by target, for
 * those that need no scan.
 */
int image_reuse_index(struct image *image, bool refreshed, struct scroll *scroll, bool *reused_out,
                      struct escrow_err *err);
int image_add(struct image *image, enum join_side side, const struct join_entry *entry,
              struct escrow_err *err);
int image_keep(struct image *image, struct escrow_err *err);

#endif
