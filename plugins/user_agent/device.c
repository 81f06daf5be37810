#include "user_agent/device.h"

/* Each of `words` has a bar after it. One that starts with = is a whole name, and others parts. */
static bool has_any(str name, const char *words)
{
    for (const char *bar; (bar = strchr(words, '|')); words = bar + 1)
        if (*words == '=' ? str_equal(name, slice(words + 1, bar))
                          : name.len && memmem(name.ptr, name.len, words, (size_t)(bar - words)))
            return true;
    return false;
}

enum device_type device_type_of(enum list list, str name)
{
    static const char *const phones[] = {
        [LIST_BROWSERS] = "Mobile|iOS|Android|Opera Mini|BlackBerry|",
        [LIST_SYSTEMS] = "=Android|=iOS|Phone|Mobile|BlackBerry|Firefox OS|KaiOS|Sailfish|Maemo|",
        [LIST_DEVICES] = ""};
    static const char *const desktops[] = {
        [LIST_BROWSERS] = "=Chrome|=Chromium|=Edge|=Firefox|=IE|=Opera|=Safari|=Vivaldi|",
        [LIST_SYSTEMS] = "=Windows|Mac OS X|Chrome OS|Linux|Ubuntu|Debian|Fedora|SUSE|BSD|Solaris|",
        [LIST_DEVICES] = ""};
    if (has_any(name, list == LIST_DEVICES ? "=Spider|" : "bot|Bot|spider|Spider|crawler|Crawler|"))
        return DEVICE_ROBOT;
    if (has_any(name, "iPad|Tablet|Kindle|FireOS|"))
        return DEVICE_TABLET;
    return has_any(name, phones[list])     ? DEVICE_PHONE
           : has_any(name, desktops[list]) ? DEVICE_DESKTOP
                                           : DEVICE_OTHER;
}

const char *device_type_name(enum device_type type)
{
    static const char *const names[] = {"Other", "Desktop", "Phone", "Tablet", "Robot"};
    return names[type];
}
