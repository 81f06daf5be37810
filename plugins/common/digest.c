#include "common/digest.h"

#include <endian.h>

int digest_open(struct digest *digest, const char *name, struct escrow_err *err)
{
    if (strcmp(name, "MurmurHash3") == 0)
        return 0;
    if (!(digest->context = EVP_MD_CTX_new()))
        abort();
    digest->method = EVP_MD_fetch(NULL, name, NULL);
    return digest->method ? 0 : escrow_fail(err, "this system's OpenSSL does not offer %s", name);
}

void digest_free(struct digest *digest)
{
    EVP_MD_CTX_free(digest->context);
    EVP_MD_free(digest->method);
}

static uint64_t rotate(uint64_t word, int bits)
{
    return word << bits | word >> (64 - bits);
}

static uint64_t avalanche(uint64_t word)
{
    word = (word ^ word >> 33) * UINT64_C(0xff51afd7ed558ccd);
    word = (word ^ word >> 33) * UINT64_C(0xc4ceb9fe1a85ec53);
    return word ^ word >> 33;
}

/* The x64 variant of 128 bits, with seed 0. The cluster writes each half high byte first. */
static unsigned murmur3(str bytes, unsigned char *hash_out)
{
    const uint64_t c1 = UINT64_C(0x87c37b91114253d5), c2 = UINT64_C(0x4cf5ad432745937f);
    uint64_t h1 = 0, h2 = 0;
    for (str rest = bytes;; rest = str_after(rest, 16)) {
        uint64_t block[2] = {0};
        bool whole = rest.len >= 16;
        memcpy(block, rest.ptr, whole ? 16 : rest.len);
        h1 ^= rotate(le64toh(block[0]) * c1, 31) * c2;
        h1 = whole ? (rotate(h1, 27) + h2) * 5 + 0x52dce729 : h1;
        h2 ^= rotate(le64toh(block[1]) * c2, 33) * c1;
        if (!whole)
            break;
        h2 = (rotate(h2, 31) + h1) * 5 + 0x38495ab5;
    }
    h2 ^= bytes.len;
    h1 = (h1 ^ bytes.len) + h2;
    h2 = avalanche(h2 + h1);
    h1 = avalanche(h1) + h2;
    memcpy(hash_out, (uint64_t[]){htobe64(h1), htobe64(h1 + h2)}, 16);
    return 16;
}

void digest_add(struct digest *digest, str bytes, struct escrow_buf *out)
{
    unsigned char hash[EVP_MAX_MD_SIZE];
    unsigned len = 0;
    if (!digest->method)
        len = murmur3(bytes, hash);
    else if (!EVP_DigestInit_ex2(digest->context, digest->method, NULL) ||
             !EVP_DigestUpdate(digest->context, bytes.ptr, bytes.len) ||
             !EVP_DigestFinal_ex(digest->context, hash, &len))
        abort(); /* out of memory */
    char *to = escrow_buf_reserve(out, 2 * sizeof hash);
    out->len += (size_t)EVP_EncodeBlock((unsigned char *)to, hash, (int)len);
}
