#include "common/field.h"

#include "common/path.h"

int field_open(struct field *field, str name, struct escrow_err *err)
{
    return is_template(name) ? template_parse(&field->name, name, err)
                             : path_from_name(&field->path, name, true, err);
}

str field_path(struct field *field, struct escrow_change *change, struct escrow_err *err)
{
    if (field->name.count &&
        path_from_name(&field->path, template_render(&field->name, change), true, err) < 0)
        return ESCROW_NONE;
    return escrow_buf_str(&field->path);
}

void field_free(struct field *field)
{
    template_free(&field->name);
    free(field->path.ptr);
}
