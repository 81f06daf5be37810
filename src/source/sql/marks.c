#include "source/sql/marks.h"

#include "base/mem.h"

void marks_assign(char **text, const char *value)
{
    char *copy = value ? mem_text(str_of(value)) : NULL;
    free(*text);
    *text = copy;
}

void marks_clear(struct marks *marks)
{
    for (size_t i = 0; i < marks->count; i++)
        free(marks->young[i].value);
    free(marks->waiting);
    free(marks->waiting_for);
    free(marks->final);
    *marks = (struct marks){0};
}

void marks_note(struct marks *marks, const char *value, int64_t now_ms, int64_t overlap_ms)
{
    size_t count = marks->count;
    const char *last = count            ? marks->young[count - 1].value
                       : marks->waiting ? marks->waiting
                                        : marks->final;
    if ((last && strcmp(last, value) == 0) || count == MARKS_MOST ||
        (count && now_ms - marks->young[count - 1].seen_ms < overlap_ms / (MARKS_MOST / 2)))
        return;
    marks->young[count].value = mem_text(str_of(value));
    marks->young[count].seen_ms = now_ms;
    marks->count++;
}

static bool oldest_is_due(const struct marks *marks, int64_t now_ms, int64_t overlap_ms)
{
    return marks->count && now_ms - marks->young[0].seen_ms >= overlap_ms;
}

bool marks_are_due(const struct marks *marks, int64_t now_ms, int64_t overlap_ms)
{
    return marks->waiting || oldest_is_due(marks, now_ms, overlap_ms);
}

static bool share_a_name(const char *some, const char *others)
{
    for (size_t len; *(some += strspn(some, " ")); some += len) {
        len = strcspn(some, " ");
        for (const char *at = others; *(at += strspn(at, " ")); at += strcspn(at, " "))
            if (strcspn(at, " ") == len && memcmp(at, some, len) == 0)
                return true;
    }
    return false;
}

static void end_wait(struct marks *marks, const char *open)
{
    if (marks->waiting && !share_a_name(marks->waiting_for, open)) {
        marks_assign(&marks->final, marks->waiting);
        marks_assign(&marks->waiting, NULL);
    }
}

void marks_ripen(struct marks *marks, const char *open, int64_t now_ms, int64_t overlap_ms)
{
    end_wait(marks, open);
    if (marks->waiting)
        return;
    while (oldest_is_due(marks, now_ms, overlap_ms)) {
        free(marks->waiting);
        marks->waiting = marks->young[0].value;
        memmove(marks->young, marks->young + 1, --marks->count * sizeof *marks->young);
    }
    free(marks->waiting_for);
    marks->waiting_for = mem_text(str_of(open));
    end_wait(marks, open);
}
