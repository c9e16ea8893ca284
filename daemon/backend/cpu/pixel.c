#include "daemon/backend/cpu/pixel.h"

#define ELEMENT_COST 32 /* roughly, in multiply-adds */

typedef struct filtering {
    const step *work;
    view x, result;
    pixel_filter *filter;
} filtering;

static void filter_share(void *context, share part)
{
    const filtering *job = context;
    for (uint64_t i = part.first; i < part.end; i++)
        job->filter(job->work, &job->x, &job->result, pixel_of(&job->result, (int64_t)i));
}

void pixel_each(const step *work, pixel_filter *filter)
{
    filtering job = {work, image_view(work->operands[0].parts), image_view(work->result.parts),
                     filter};
    if (!view_is_empty(&job.result))
        spread_loop(filter_share, &job, (uint64_t)image_pixels(&job.result),
                    ELEMENT_COST * (uint64_t)job.x.shape[IR_IMAGE_CHANNELS]);
}
