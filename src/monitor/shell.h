/* Commands for people to paste. */
#ifndef MONITOR_SHELL_H
#define MONITOR_SHELL_H

#include "base/buf.h"

/*
 * Appends `word`, which has no NUL, as one word of a shell. What it appends is UTF-8 without
 * control characters: those are written in the $'...' of POSIX.1-2024, bash, ksh and zsh.
 */
void shell_add_word(struct buf *out, str word);

#endif
