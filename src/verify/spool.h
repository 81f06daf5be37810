/*
 * A file of byte strings, written in order and read back. It is temporary, and gone with the
 * process however that ends, or a draft that spool_keep() puts in place whole. One thread each.
 *
 * Layout, little-endian: strings, each after its 32-bit length. A kept file goes on with a summary
 * in JSON, the summary's 64-bit position, the XXH3 of all that, and the 8 bytes "escrowV1".
 */
#ifndef VERIFY_SPOOL_H
#define VERIFY_SPOOL_H

#include <jansson.h>

#include "base/buf.h"
#include "base/fs.h"

struct spool;

int spool_write_fd(int fd, str bytes, struct escrow_err *err);
int spool_read_fd(int fd, char *to, size_t len, uint64_t at, struct escrow_err *err);

/* Makes no file until it has more than fits its buffer. */
struct spool *spool_new(void);
/* Makes the folder of `path` when that is absent. */
struct spool *spool_draft(const char *path, struct escrow_err *err);
int spool_keep(struct spool *spool, const json_t *summary, struct escrow_err *err);
/* NULL when the file is absent, damaged or of another version: what is kept can be made again. */
struct spool *spool_load(const char *path, json_t **summary_out);
/* The same for a file that is only a summary. */
int spool_put_summary(const char *path, const json_t *summary, struct escrow_err *err);
json_t *spool_get_summary(const char *path);
void spool_free(struct spool **spool);

/* Where the next string will go. */
uint64_t spool_end(const struct spool *spool);
int spool_add(struct spool *spool, str bytes, struct escrow_err *err);
/* Reads the string at *at, valid until the next call, and moves *at on. 1, 0 at the end, or -1. */
int spool_next(struct spool *spool, uint64_t *at, str *bytes_out, struct escrow_err *err);

#endif
