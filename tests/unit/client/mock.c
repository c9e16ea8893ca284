#include "tests/unit/client/mock.h"

#include "proto/ckd.pb-c.h"
#include "proto/frame.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define FIRST_BUFFER_BYTES (1 << 20)

static void must(bool worked, const char *what)
{
    if (!worked) {
        perror(what);
        abort();
    }
}

static int memory_file(off_t bytes)
{
    const int fd = memfd_create("mock", MFD_CLOEXEC);
    must(fd >= 0 && ftruncate(fd, bytes) == 0, "memfd");
    return fd;
}

static void welcome(mock *self, const Wire__Hello *hello)
{
    snprintf(self->label, sizeof self->label, "%s", hello->label);
    const int fds[] = {memory_file(sizeof(ring)), memory_file(FIRST_BUFFER_BYTES)};
    self->ring = mmap(NULL, sizeof(ring), PROT_READ | PROT_WRITE, MAP_SHARED, fds[0], 0);
    must(self->ring != MAP_FAILED, "mmap");
    Wire__Welcome greeting = WIRE__WELCOME__INIT;
    greeting.version = self->version;
    greeting.instance = self->instance;
    greeting.first_buffer_bytes = FIRST_BUFFER_BYTES;
    Wire__Reply reply = WIRE__REPLY__INIT;
    reply.welcome = &greeting;
    frame_send(self->socket, &reply.base, fds, hello->first_buffer ? 2 : 1, true, NULL);
    close(fds[0]);
    close(fds[1]);
}

static void answer(mock *self, const Wire__Request *request)
{
    const int kind = (int)request->kind_case;
    self->buffers += kind == WIRE__REQUEST__KIND_CREATE_BUFFER;
    self->programs += kind == WIRE__REQUEST__KIND_CREATE_PROGRAM;
    self->releases += kind == WIRE__REQUEST__KIND_RELEASE;
    self->wakes += kind == WIRE__REQUEST__KIND_WAKE;

    Wire__DeviceInfo device = WIRE__DEVICE_INFO__INIT;
    Wire__Info info = WIRE__INFO__INIT;
    info.n_devices = 1;
    info.devices = &(Wire__DeviceInfo *){&device};
    Wire__Reply reply = WIRE__REPLY__INIT;
    reply.info = &info;
    Wire__Version version = WIRE__VERSION__INIT;
    reply.n_versions = 1;
    reply.versions = &(Wire__Version *){&version};
    Wire__Tuning endless = WIRE__TUNING__INIT;
    endless.job = 1;
    reply.tuning = &endless;
    if (kind == self->refuses) {
        reply.status = CK_ERR_NOT_FOUND;
        reply.message = (char *)"the mock refuses";
    }
    if (kind == self->ignores)
        self->ignored++;
    else if (kind == self->dies_on)
        shutdown(self->socket, SHUT_RDWR);
    else if (kind == WIRE__REQUEST__KIND_HELLO)
        welcome(self, request->hello);
    else if (kind != WIRE__REQUEST__KIND_RELEASE && kind != WIRE__REQUEST__KIND_WAKE)
        frame_send(self->socket, &reply.base, NULL, 0, true, NULL);
}

static void *serve(void *argument)
{
    mock *self = argument;
    self->socket = accept(self->listener, NULL, NULL);
    frame_reader reader = {0};
    bool whole;
    while (frame_read(&reader, self->socket, &whole, NULL) == CK_OK) {
        if (!whole) {
            poll(&(struct pollfd){.fd = self->socket, .events = POLLIN}, 1, -1);
            continue;
        }
        ProtobufCMessage *request;
        must(frame_unpack(&reader, &wire__request__descriptor, &request, NULL) == CK_OK, "unpack");
        answer(self, (Wire__Request *)request);
        frame_reset(&reader);
    }
    frame_reset(&reader);
    return NULL;
}

void mock_listen(mock *self)
{
    *self = (mock){.folder = "/tmp/ckd-mock-XXXXXX", .socket = -1, .version = WIRE_VERSION};
    must(mkdtemp(self->folder), "mkdtemp");
    snprintf(self->path, sizeof self->path, "%s/socket", self->folder);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    memcpy(address.sun_path, self->path, sizeof self->path);
    self->listener = socket(AF_UNIX, SOCK_STREAM, 0);
    must(bind(self->listener, (struct sockaddr *)&address, sizeof address) == 0 &&
             listen(self->listener, 0) == 0,
         "listen");
}

static void join(mock *self)
{
    if (self->thread) {
        pthread_join(self->thread, NULL);
        close(self->socket);
    }
    self->thread = 0;
    self->socket = -1;
}

static void unmap(mock *self)
{
    if (self->ring)
        munmap(self->ring, sizeof(ring));
    self->ring = NULL;
}

void mock_serve(mock *self)
{
    join(self);
    unmap(self);
    self->instance++;
    self->head = 0;
    must(pthread_create(&self->thread, NULL, serve, self) == 0, "pthread_create");
}

void mock_die(mock *self)
{
    if (self->thread)
        shutdown(self->socket, SHUT_RDWR);
    join(self);
}

void mock_stop(mock *self)
{
    join(self);
    unmap(self);
    close(self->listener);
    unlink(self->path);
    rmdir(self->folder);
}

ring_entry mock_take(mock *self)
{
    while (self->ring->tail == self->head)
        sched_yield();
    ring_entry entry = {.tensors = self->tensors};
    must(ring_pop(self->ring, &self->head, &entry, NULL) == CK_OK, "ring_pop");
    return entry;
}

void mock_finish(mock *self, ck_ticket ticket, ck_status status)
{
    if (status != CK_OK)
        snprintf(self->ring->messages[ticket % RING_DEPTH], CK_MESSAGE_SIZE,
                 "run %" PRIu64 " broke", ticket);
    self->ring->completions[ticket % RING_DEPTH] = ring_completion(ticket, status);
    if (atomic_exchange(&self->ring->client_asleep, 0))
        frame_send(self->socket, NULL, NULL, 0, true, NULL);
}

void mock_await_sleeper(mock *self)
{
    while (!self->ring->client_asleep)
        sched_yield();
}
