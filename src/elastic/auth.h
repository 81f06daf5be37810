/* Puts escrow's own credentials on a request. Private to this folder. */
#ifndef ELASTIC_AUTH_H
#define ELASTIC_AUTH_H

#include <curl/curl.h>

#include "base/buf.h"
#include "conf/conf.h"

struct auth;

/* Reads the files that the credentials are in. */
struct auth *auth_open(const struct conf_elastic *conf, struct escrow_err *err);
void auth_close(struct auth **auth);
/*
 * Sets the handle's options and gives `headers` with its own added. A file that has changed is read
 * again first. For SigV4 it also puts the query in `path` into the form that is signed.
 */
struct curl_slist *auth_apply(struct auth *auth, CURL *easy, struct buf *path,
                              struct curl_slist *headers);

#endif
