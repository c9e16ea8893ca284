#include "proto/text.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

#define ESCAPE_BYTES 4

static bool is_visible(wchar_t character)
{
    const int width = wcwidth(character);
    return width > 0 || (width == 0 && iswctype((wint_t)character, wctype("combining")));
}

int text_escape(const char *text, char *to, size_t size)
{
    size_t used = 0;
    int columns = 0;
    for (const char *end = text + strlen(text); text < end;) {
        wchar_t character = 0;
        const size_t left = (size_t)(end - text);
        const size_t length = mbrtowc(&character, text, left, &(mbstate_t){0});
        const bool is_kept = length <= left && is_visible(character);
        if (used + (is_kept ? length : ESCAPE_BYTES) >= size)
            break;
        if (is_kept) {
            memcpy(to + used, text, length);
            text += length;
            used += length;
            columns += wcwidth(character);
        } else {
            used += (size_t)snprintf(to + used, size - used, "\\x%02x", (unsigned char)*text++);
            columns += ESCAPE_BYTES;
        }
    }
    to[used] = '\0';
    return columns;
}
