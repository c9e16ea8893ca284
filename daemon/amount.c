#include "daemon/amount.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define DIGITS "0123456789"

uint64_t amount_read(const char *text)
{
    static const char units[] = "KMGT";
    const char *rest = text + strspn(text, DIGITS);
    const bool has_fraction = *rest == '.';
    if (has_fraction)
        rest += 1 + strspn(rest + 1, DIGITS);
    rest += strspn(rest, " ");

    const char *unit = *rest ? strchr(units, toupper((unsigned char)*rest)) : NULL;
    rest += unit != NULL;
    const bool is_spelt_right = !*rest || strcasecmp(rest, "B") == 0 ||
                                (unit && strcasecmp(rest, "i") == 0) ||
                                (unit && strcasecmp(rest, "iB") == 0);
    /* Without a unit, "1.000" may mean a thousand. */
    if (!is_spelt_right || !isdigit((unsigned char)*text) || (has_fraction && !unit))
        return 0;
    const unsigned shift = unit ? 10 * (unsigned)(unit - units + 1) : 0;
    const long double amount = strtold(text, NULL) * (long double)(UINT64_C(1) << shift);
    return amount < 0x1p63L ? (uint64_t)amount : 0;
}

uint64_t amount_read_percent(const char *text)
{
    char *rest = NULL;
    const uint64_t number = strtoull(text, &rest, 10);
    const bool is_percent = strcmp(rest + strspn(rest, " "), "%") == 0;
    return is_percent && isdigit((unsigned char)*text) && number <= 100 ? number : 0;
}
