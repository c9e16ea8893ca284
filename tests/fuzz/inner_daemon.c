#include "tests/fuzz/inner_daemon.h"

#include "tests/fuzz/require.h"
#include "tests/support/daemon.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

static test_daemon place; /* only its folder and its notifications */
static pthread_t thread;

static char *in_folder(char path[sizeof place.socket], const char *name)
{
    snprintf(path, sizeof place.socket, "%s/%s", place.folder, name);
    return path;
}

static void *serve(void *unused)
{
    char cache[sizeof place.socket], state[sizeof place.socket];
    char *arguments[] = {"ckd",
                         "--config",
                         "/dev/null",
                         "--backend",
                         "cpu",
                         "--socket",
                         place.socket,
                         "--pool-cap",
                         "16M",
                         "--cache-dir",
                         in_folder(cache, "cache"),
                         "--state-dir",
                         in_folder(state, "state"),
                         NULL};
    REQUIRE(ckd_main(CK_COUNTOF(arguments) - 1, arguments) == EXIT_SUCCESS);
    return unused;
}

static void stop(void)
{
    REQUIRE(kill(getpid(), SIGTERM) == 0 && pthread_join(thread, NULL) == 0);
    alarm(0);
    test_daemon_cleanup(&place);
}

static void start(void)
{
    char notify[sizeof place.socket], news[512] = "";
    test_daemon_init(&place);
    setenv("NOTIFY_SOCKET", in_folder(notify, "notify"), true);
    setenv("UV_THREADPOOL_SIZE", "4", true);
    struct sigaction interrupt; /* which is meant for the test */
    sigaction(SIGINT, NULL, &interrupt);
    REQUIRE(pthread_create(&thread, NULL, serve, NULL) == 0);
    while (!strstr(news, "READY=1")) {
        memset(news, 0, sizeof news);
        REQUIRE(TEMP_FAILURE_RETRY(recv(place.notify, news, sizeof news - 1, 0)) >= 0);
    }
    shutdown(place.notify, SHUT_RD); /* or later ones would fill the socket, and block */
    sigaction(SIGINT, &interrupt, NULL);
    atexit(stop);
}

const char *inner_daemon_folder(void)
{
    if (!*place.folder)
        start();
    return place.folder;
}

const char *inner_daemon_socket(void)
{
    inner_daemon_folder();
    return place.socket;
}
