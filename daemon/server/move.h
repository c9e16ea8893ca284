/* Moving a client to another device. All that it holds is made again there while its runs go on
 * where they are, and then the new device takes over its ring. The client notices nothing. */
#pragma once

#include "daemon/server/request.h"

typedef struct move {
    service *to; /* NULL unless a move is under way */
    client *successor;
    holding *held; /* when it began */
    size_t held_count;
    ck_error outcome;
} move;

/* Slow. The caller's requests must wait meanwhile, except for Wake and Release. */
void move_prepare(move *self, const caller *who);

/* For the loop's thread. Makes the switch, if the preparation succeeded and it is still wanted. */
void move_finish(move *self, caller *who, bool is_wanted);
