#include "monitor/page.h"

/* Defines index_html and so on. */
#include "monitor/page.inc"

#define PAGE_FILE(path, type, bytes)                                                               \
    {path, type "; charset=utf-8", (const char *)(bytes), sizeof(bytes)}

static const struct {
    const char *path, *type, *bytes;
    size_t len;
} files[] = {
    PAGE_FILE("/", "text/html", index_html),
    PAGE_FILE("/style.css", "text/css", style_css),
    PAGE_FILE("/icon.svg", "image/svg+xml", icon_svg),
    PAGE_FILE("/page.js", "text/javascript", page_js),
    PAGE_FILE("/plot.js", "text/javascript", plot_js),
    PAGE_FILE("/text.js", "text/javascript", text_js),
};

bool page_serve(const char *path, struct web_answer *answer)
{
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        if (strcmp(path, files[i].path) == 0) {
            answer->type = files[i].type;
            buf_add(&answer->body, (str){files[i].bytes, files[i].len});
            return true;
        }
    }
    return false;
}
