/* Who is connected, for operators. Not for a device's thread, which only counts on meters. */
#pragma once

#include "daemon/sched/meter.h"
#include "proto/text.h"

#include <ckclient.h>
#include <pthread.h>
#include <sys/types.h>

#define ROSTER_LABEL_SIZE 64
#define ROSTER_MAX_GROUPS 128
#define ROSTER_MAX_USER_GROUPS 32

/* The clients of one user that have one label, past and present. An empty group may give its place
 * to a new one. */
typedef struct roster_group {
    uid_t user;
    char label[TEXT_ESCAPED_SIZE(ROSTER_LABEL_SIZE)]; /* escaped, so that no two look the same */
    uint64_t members;
    uint64_t left_ns; /* when a member last did */
    reading departed;
} roster_group;

typedef struct roster {
    pthread_mutex_t lock;
    struct peer *peers; /* in the order of their arrival */
    uint64_t last_id;
    size_t group_count;
    roster_group groups[1 + ROSTER_MAX_GROUPS]; /* the first takes those who find no place */
} roster;

/* A peer's part. It does not change between joining and leaving, but for the list's links. */
typedef struct roster_entry {
    roster *home; /* NULL until it joins */
    roster_group *group;
    uint64_t id, joined_ns;
    char label[ROSTER_LABEL_SIZE];
    struct peer *prev, *next;
} roster_entry;

void roster_init(roster *self);

/* Keeps as many whole characters of the label as fit. The peer has its account. */
void roster_join(roster *self, struct peer *link, const char *label);

/* Once none of its runs is left. It need not have joined. */
void roster_leave(struct peer *link);
