#include "daemon/fault/vitals.h"

#include <sys/param.h>

#define ERRAND_NS_PER_BYTE 20 /* pinning takes 0.5 */

void vitals_begin_errand(vitals *self, uint64_t bytes)
{
    self->errand_allowance_ns += bytes * ERRAND_NS_PER_BYTE;
    self->errands++;
}

void vitals_end_errand(vitals *self, uint64_t bytes)
{
    self->errands_ended++;
    self->errands--;
    self->errand_allowance_ns -= bytes * ERRAND_NS_PER_BYTE;
}

uint64_t vitals_oldest_flight_ns(const vitals *self)
{
    uint64_t oldest_ns = UINT64_MAX;
    for (const vitals_post *each = self->posts; each < self->posts + VITALS_FLIGHTS; each++)
        if (each->user_count > 0)
            oldest_ns = MIN(oldest_ns, each->began_ns);
    return oldest_ns;
}

bool vitals_may_hold_up(const vitals *self, const vitals_post *post)
{
    return post->user_count > 0 &&
           (post < self->posts + VITALS_FLIGHTS || post->began_ns <= vitals_oldest_flight_ns(self));
}

uint64_t vitals_allowance_ns(const vitals *self)
{
    double total_ns = (double)self->errand_allowance_ns;
    for (const vitals_post *each = self->posts; each < self->posts + VITALS_POSTS; each++)
        if (vitals_may_hold_up(self, each))
            total_ns += (double)each->allowance_ns;
    return (uint64_t)MIN(total_ns, 0x1p63);
}
