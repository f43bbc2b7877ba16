#include "backends/cpu/process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LONGEST_NAME = 64 };

static ferry_status fail_on(const char *action, const char *path, int error) {
    return FY_FAIL(error == ENOMEM ? FERRY_ERROR_MEMORY : FERRY_ERROR_FILE, "cannot %s '%s': %s",
                   action, path, strerror(error));
}

ferry_status fy_scratch_create(fy_file_name *folder) {
    const char *parent = getenv("TMPDIR");
    parent = parent && *parent ? parent : "/tmp";
    /* A relative path is made to start with a dot, so that it cannot pass for an option. */
    int length = snprintf(folder->text, sizeof folder->text, "%s%s/ferry-XXXXXX",
                          *parent == '/' ? "" : "./", parent);
    errno = ENAMETOOLONG;
    if (length >= (int)sizeof folder->text - LONGEST_NAME || !mkdtemp(folder->text))
        return FY_FAIL(FERRY_ERROR_FILE, "cannot make a folder in '%s': %s; set TMPDIR to another",
                       parent, strerror(errno));
    return FERRY_OK;
}

void fy_scratch_remove(const fy_file_name *folder) {
    DIR *listing = opendir(folder->text);
    if (listing) {
        for (const struct dirent *entry; (entry = readdir(listing));)
            unlinkat(dirfd(listing), entry->d_name, 0);
        closedir(listing);
    }
    rmdir(folder->text);
}

fy_file_name fy_scratch_file(const fy_file_name *folder, const char *name) {
    fy_file_name path = *folder;
    size_t length = strlen(path.text);
    snprintf(path.text + length, sizeof path.text - length, "/%s", name);
    return path;
}

ferry_status fy_write_new_file(const char *path, const void *bytes, size_t size) {
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0)
        return fail_on("create", path, errno);
    int error = 0;
    for (size_t done = 0; done < size && !error;) {
        ssize_t written = write(file, (const char *)bytes + done, size - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno != EINTR)
            error = errno;
    }
    if (close(file) != 0 && !error && errno != EINTR)
        error = errno;
    return error ? fail_on("write", path, error) : FERRY_OK;
}

/* Reads to the end, closes the file, and returns any error number. */
static int drain(int file, fy_text *contents) {
    char chunk[4096];
    ssize_t size;
    while ((size = read(file, chunk, sizeof chunk)) > 0 || (size < 0 && errno == EINTR))
        if (size > 0)
            fy_text_append(contents, chunk, (size_t)size);
    int error = size < 0 ? errno : 0;
    close(file);
    return error;
}

ferry_status fy_append_file(const char *path, fy_text *contents) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    int error = file < 0 ? errno : drain(file, contents);
    return error ? fail_on("read", path, error) : fy_text_status(contents);
}

static bool is_program(const char *path) {
    struct stat about;
    return stat(path, &about) == 0 && S_ISREG(about.st_mode) && access(path, X_OK) == 0;
}

bool fy_find_program(const char *name, fy_file_name *path) {
    const int room = sizeof path->text;
    if (strchr(name, '/'))
        return snprintf(path->text, room, "%s", name) < room && is_program(path->text);
    const char *folders = getenv("PATH");
    for (folders = folders ? folders : "/usr/bin:/bin"; *folders;) {
        int length = (int)strcspn(folders, ":");
        if (length > 0 && snprintf(path->text, room, "%.*s/%s", length, folders, name) < room &&
            is_program(path->text))
            return true;
        folders += length + (folders[length] == ':');
    }
    return false;
}

/* The child must not inherit blocked or ignored signals: it waits for children of its own. */
static int spawn_with(const char *const *arguments, const posix_spawn_file_actions_t *actions,
                      pid_t *child) {
    posix_spawnattr_t attributes;
    int error = posix_spawnattr_init(&attributes);
    if (error)
        return error;
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGPIPE);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    error =
        posix_spawn(child, arguments[0], actions, &attributes, (char *const *)arguments, environ);
    posix_spawnattr_destroy(&attributes);
    return error;
}

static int spawn(const char *const *arguments, int output, pid_t *child) {
    posix_spawn_file_actions_t actions;
    int error = posix_spawn_file_actions_init(&actions);
    if (error)
        return error;
    error = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (!error)
        error = posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    if (!error)
        error = posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (!error)
        error = spawn_with(arguments, &actions, child);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

/* The output goes to a file. A pipe would stay open, and hang this, if the host forked meanwhile.
 */
ferry_status fy_run_program(const char *const *arguments, const char *log, bool *succeeded) {
    int output = open(log, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (output < 0)
        return fail_on("create", log, errno);
    pid_t child, ended;
    int error = spawn(arguments, output, &child), status = 0;
    close(output);
    if (error)
        return FY_FAIL(error == ENOMEM ? FERRY_ERROR_MEMORY : FERRY_ERROR_NO_DEVICE,
                       "cannot run '%s': %s", arguments[0], strerror(error));
    /* With SIGCHLD ignored this still waits for the child, and then fails with ECHILD. */
    do
        ended = waitpid(child, &status, 0);
    while (ended < 0 && errno == EINTR);
    *succeeded = ended < 0 || (WIFEXITED(status) && WEXITSTATUS(status) == 0);
    return FERRY_OK;
}
