/* Text that a client may have chosen, made safe for a log or a terminal. */
#pragma once

#include <stddef.h>

#define TEXT_ESCAPED_SIZE(size) ((size_t)4 * (size))

/* Keeps the characters that the process's locale shows, and writes every other byte as \xNN:
 * controls, invisible and direction-changing characters, and what is no character. It cuts the text
 * short if `size` is too small, and returns the number of columns that the result fills. */
int text_escape(const char *text, char *to, size_t size);
