/* Hashes, written in Base64. */
#ifndef COMMON_DIGEST_H
#define COMMON_DIGEST_H

#include <openssl/evp.h>

#include "common/filter.h"

/* Zero it first, and free it after a failure too. */
struct digest {
    EVP_MD *method; /* NULL for MurmurHash3 */
    EVP_MD_CTX *context;
};

/* `name` is MurmurHash3, or one of OpenSSL's, such as SHA-1. */
int digest_open(struct digest *digest, const char *name, struct escrow_err *err);
void digest_add(struct digest *digest, str bytes, struct escrow_buf *out);
void digest_free(struct digest *digest);

#endif
