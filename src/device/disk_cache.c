/* An entry is a header, the whole key and the binary, in a file named by the key's hash. It appears
 * by rename, so a reader never sees half of one. */
#include "device/disk_cache.h"

#include "base/memory.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LARGEST_BINARY = 1 << 28 };

typedef struct header {
    char version[16];
    uint64_t key_size, binary_size, binary_hash;
} header;

/* FNV-1a. It finds damage and names files; keys are compared in full. */
static uint64_t hash(const char *bytes, size_t size) {
    uint64_t state = 0xcbf29ce484222325;
    for (size_t i = 0; i < size; i++)
        state = (state ^ (unsigned char)bytes[i]) * 0x100000001b3;
    return state;
}

static header describe(const fy_text *key, const char *binary, size_t size) {
    return (header){"ferry kernel 1", key->length, size, hash(binary, size)};
}

static const char *setting(const char *name) {
    const char *value = secure_getenv(name);
    return value && *value ? value : NULL;
}

static void make_folders(char *path) {
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
}

/* Entries are code that gets loaded, so no other user may have had a hand in them. */
static bool is_private(const struct stat *info) {
    return info->st_uid == geteuid() && (info->st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

static bool find_path(const fy_text *key, bool create, char path[PATH_MAX]) {
    const char *root = setting("FERRY_CACHE_DIR"), *below = "";
    if (!root && (root = setting("XDG_CACHE_HOME")))
        below = "/ferry";
    if (!root && (root = setting("HOME")))
        below = "/.cache/ferry";
    if (!root || strlen(root) > PATH_MAX - 64)
        return false;
    int length = snprintf(path, PATH_MAX, "%s%s/", root, below);
    if (create)
        make_folders(path);
    struct stat info;
    if (stat(path, &info) != 0 || !is_private(&info))
        return false;
    snprintf(path + length, PATH_MAX - length, "%016" PRIx64, hash(key->data, key->length));
    return true;
}

static bool read_entry(FILE *file, const fy_text *key, fy_text *binary) {
    struct stat info;
    header found;
    if (fstat(fileno(file), &info) != 0 || !is_private(&info) ||
        fread(&found, sizeof found, 1, file) != 1 || found.binary_size > LARGEST_BINARY)
        return false;
    size_t size = key->length + found.binary_size;
    char *body = fy_allocate(size);
    bool is_whole = body && fread(body, 1, size, file) == size;
    if (is_whole) {
        header expected = describe(key, body + key->length, found.binary_size);
        is_whole = memcmp(&found, &expected, sizeof found) == 0 &&
                   memcmp(body, key->data, key->length) == 0;
    }
    if (is_whole)
        fy_text_append(binary, body + key->length, found.binary_size);
    fy_free(body);
    return is_whole && !binary->failed;
}

bool fy_disk_cache_load(const fy_text *key, fy_text *binary) {
    char path[PATH_MAX];
    FILE *file = find_path(key, false, path) ? fopen(path, "rbe") : NULL;
    if (!file)
        return false;
    bool found = read_entry(file, key, binary);
    fclose(file);
    return found;
}

static bool write_all(int file, const void *bytes, size_t size) {
    return write(file, bytes, size) == (ssize_t)size;
}

void fy_disk_cache_store(const fy_text *key, const fy_text *binary) {
    char path[PATH_MAX], draft[PATH_MAX + 8];
    if (!find_path(key, true, path))
        return;
    snprintf(draft, sizeof draft, "%s.XXXXXX", path);
    int file = mkostemp(draft, O_CLOEXEC);
    if (file < 0)
        return;
    header head = describe(key, binary->data, binary->length);
    bool written = write_all(file, &head, sizeof head) && write_all(file, key->data, key->length) &&
                   write_all(file, binary->data, binary->length);
    if (close(file) != 0 || !written || rename(draft, path) != 0)
        unlink(draft);
}
