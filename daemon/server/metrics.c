#include "daemon/server/metrics.h"

#include "daemon/fault/blame.h"
#include "daemon/log.h"
#include "daemon/server/exposition.h"

#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define MAX_SCRAPERS 32u
#define PATIENCE_SECONDS 10u

/* Takes the response, which may be NULL. Scrapers come too seldom to keep a place. */
static enum MHD_Result respond(struct MHD_Connection *scraper, unsigned status,
                               struct MHD_Response *response, const char *header, const char *value)
{
    if (!response)
        return MHD_NO;
    MHD_add_response_header(response, header, value);
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close");
    const enum MHD_Result result = MHD_queue_response(scraper, status, response);
    MHD_destroy_response(response);
    return result;
}

static struct MHD_Response *hint(void)
{
    static char text[] = "Try GET /metrics\n";
    return MHD_create_response_from_buffer(sizeof text - 1, text, MHD_RESPMEM_PERSISTENT);
}

/* NOLINTBEGIN(readability-non-const-parameter): the library gives the signature. */
static enum MHD_Result on_request(void *services, struct MHD_Connection *scraper, const char *path,
                                  const char *method, const char *version, const char *upload,
                                  size_t *upload_bytes, void **state)
/* NOLINTEND(readability-non-const-parameter) */
{
    (void)version, (void)upload, (void)upload_bytes, (void)state;
    blame_spare_this_thread();
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
        return respond(scraper, MHD_HTTP_METHOD_NOT_ALLOWED, hint(), MHD_HTTP_HEADER_ALLOW,
                       "GET, HEAD");
    if (strcmp(path, "/metrics") != 0)
        return respond(scraper, MHD_HTTP_NOT_FOUND, hint(), MHD_HTTP_HEADER_CONTENT_TYPE,
                       "text/plain");
    size_t length = 0;
    char *text = exposition_write(services, &length);
    struct MHD_Response *response =
        text ? MHD_create_response_from_buffer(length, text, MHD_RESPMEM_MUST_FREE) : NULL;
    if (!response)
        free(text);
    return respond(scraper, MHD_HTTP_OK, response, MHD_HTTP_HEADER_CONTENT_TYPE, EXPOSITION_TYPE);
}

/* Fills in a port that was 0. After -1, errno says why. */
static int listen_at(metrics_choice *where)
{
    socklen_t length = sizeof *where;
    const int fd = socket(where->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return -1;
    if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        bind(fd, &where->any, length) == 0 && listen(fd, MAX_SCRAPERS) == 0 &&
        getsockname(fd, &where->any, &length) == 0)
        return fd;
    const int cause = errno;
    close(fd);
    errno = cause;
    return -1;
}

metrics *metrics_start(const metrics_choice *where, service_list *services)
{
    if (where->any.sa_family == AF_UNSPEC)
        return NULL;
    metrics_choice bound = *where;
    const int fd = listen_at(&bound);
    /* The socket is the library's from here on, even if it fails. */
    metrics *self =
        fd < 0 ? NULL
               : MHD_start_daemon(MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL,
                                  on_request, services, MHD_OPTION_LISTEN_SOCKET, fd,
                                  MHD_OPTION_CONNECTION_LIMIT, MAX_SCRAPERS,
                                  MHD_OPTION_CONNECTION_TIMEOUT, PATIENCE_SECONDS, MHD_OPTION_END);
    const int cause = errno;

    char host[INET6_ADDRSTRLEN] = "", port[8] = "", address[sizeof host + sizeof port + 2];
    (void)getnameinfo(&bound.any, sizeof bound, host, sizeof host, port, sizeof port,
                      NI_NUMERICHOST | NI_NUMERICSERV);
    snprintf(address, sizeof address, bound.any.sa_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host,
             port);
    if (self)
        log_line(LOG_INFO, "serving metrics at http://%s/metrics", address);
    else
        log_line(LOG_ERR, "cannot serve metrics at %s, until a reload: %s", address,
                 strerror(cause));
    return self;
}

void metrics_stop(metrics *self)
{
    if (self)
        MHD_stop_daemon(self);
}
