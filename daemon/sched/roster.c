#include "daemon/sched/roster.h"

#include "daemon/sched/peer.h"
#include "proto/clock.h"

#include <utlist.h>

void roster_init(roster *self)
{
    memset(self, 0, sizeof *self);
    pthread_mutex_init(&self->lock, NULL);
    self->group_count = 1;
}

static void copy_label(char *to, const char *label)
{
    size_t length = strnlen(label, ROSTER_LABEL_SIZE - 1);
    for (int back = 0; back < 3 && length > 0 && (label[length] & 0xc0) == 0x80; back++)
        length--; /* the cut would fall inside a character */
    memcpy(to, label, length);
    to[length] = '\0';
}

static roster_group *idler_of(roster_group *one, roster_group *other)
{
    return other->members == 0 && (!one || other->left_ns < one->left_ns) ? other : one;
}

/* `label` is escaped. */
static roster_group *find_group(roster *self, uid_t user, const char *label)
{
    roster_group *idlest = NULL, *idlest_own = NULL;
    size_t own = 0;
    for (roster_group *each = self->groups + 1; each < self->groups + self->group_count; each++) {
        if (each->user == user && strcmp(each->label, label) == 0)
            return each;
        own += each->user == user;
        idlest = idler_of(idlest, each);
        idlest_own = each->user == user ? idler_of(idlest_own, each) : idlest_own;
    }
    roster_group *place = own == ROSTER_MAX_USER_GROUPS ? idlest_own
                          : self->group_count <= ROSTER_MAX_GROUPS
                              ? &self->groups[self->group_count++]
                              : idlest;
    if (!place)
        return self->groups;
    *place = (roster_group){.user = user};
    memcpy(place->label, label, strlen(label) + 1);
    return place;
}

void roster_join(roster *self, peer *link, const char *label)
{
    roster_entry *entry = &link->entry;
    char escaped[sizeof self->groups->label];
    copy_label(entry->label, label);
    text_escape(entry->label, escaped, sizeof escaped);
    entry->home = self;
    entry->joined_ns = clock_ns();

    pthread_mutex_lock(&self->lock);
    entry->id = ++self->last_id;
    entry->group = find_group(self, link->user, escaped);
    entry->group->members++;
    DL_APPEND2(self->peers, link, entry.prev, entry.next);
    pthread_mutex_unlock(&self->lock);
}

void roster_leave(peer *link)
{
    roster *self = link->entry.home;
    if (!self)
        return;
    pthread_mutex_lock(&self->lock);
    roster_group *group = link->entry.group;
    meter_read(&link->meter, &group->departed);
    group->members--;
    group->left_ns = clock_ns();
    DL_DELETE2(self->peers, link, entry.prev, entry.next);
    pthread_mutex_unlock(&self->lock);
}
