/* A data file in YAML. */
#ifndef COMMON_YAML_FILE_H
#define COMMON_YAML_FILE_H

#include "common/filter.h"

/* Appends it as JSON, read as a pipeline's file is. */
int yaml_file_read(const char *path, struct escrow_buf *json, struct escrow_err *err);

#endif
