#include "common/yaml_file.h"

#include "common/data.h"
#include "plugin/yaml_json.h"

int yaml_file_read(const char *path, struct escrow_buf *json, struct escrow_err *err)
{
    struct escrow_buf text = {0};
    struct buf converted = {0};
    int result = data_read_text(path, &text, err) < 0
                     ? -1
                     : yaml_json(escrow_buf_str(&text), &converted, err);
    escrow_buf_add(json, buf_str(&converted));
    buf_free(&converted);
    free(text.ptr);
    return result;
}
