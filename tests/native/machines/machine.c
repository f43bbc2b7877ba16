#include "machine.h"

#include "base/math.h"
#include "context/context.h"
#include "support/file_tree.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

#define WRAP(name)                                                                                 \
    __typeof__(name) real_##name __asm__("__real_" #name), wrapped_##name __asm__("__wrap_" #name)
WRAP(fopen);
WRAP(statfs);
WRAP(dlopen);
WRAP(dlsym);

static file_tree tree;

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

/* ---- Files ---- */

void give_files(const char *const *files) {
    for (; *files; files += 2)
        write_into_tree(&tree, files[0], files[1]);
}

void limit_memory(int64_t bytes) {
    char text[32];
    snprintf(text, sizeof text, "%" PRId64 "\n", bytes);
    GIVE_FILES("proc/self/cgroup", "0::/\n", "sys/fs/cgroup/memory.max", text);
}

FILE *wrapped_fopen(const char *path, const char *mode) {
    static const char *const made_up[] = {"/proc/self/cgroup", "/proc/self/mountinfo",
                                          "/proc/meminfo", "/sys/fs/cgroup"};
    char moved[PATH_MAX];
    snprintf(moved, sizeof moved, "%s%s", tree.root, path);
    for (int i = 0; i < FY_COUNT_OF(made_up); i++)
        if (starts_with(path, made_up[i]))
            return real_fopen(moved, mode);
    return real_fopen(path, mode);
}

const char *path_on_machine(const char *name) {
    char *path = NULL;
    require(asprintf(&path, "%s/%s", tree.root, name) > 0);
    return path;
}

const char *give_folder(const char *name) {
    const char *path = path_on_machine(name);
    require(mkdir(path, 0700) == 0);
    return path;
}

static const char *ram_folders[4];
static int ram_folder_count;

void hold_in_ram(const char *folder) {
    require(ram_folder_count < FY_COUNT_OF(ram_folders));
    ram_folders[ram_folder_count++] = folder;
}

int wrapped_statfs(const char *path, struct statfs *facts) {
    int result = real_statfs(path, facts);
    facts->f_type = EXT4_SUPER_MAGIC;
    for (int i = 0; i < ram_folder_count; i++)
        if (strcmp(path, ram_folders[i]) == 0)
            facts->f_type = TMPFS_MAGIC;
    return result;
}

/* ---- Drivers ---- */

static struct library {
    const char *part, *path;
    int loads;
} libraries[8];
static int library_count;

void give_library(const char *part, const char *path) {
    require(library_count < FY_COUNT_OF(libraries));
    libraries[library_count++] = (struct library){part, path};
}

static struct library *find_library(const char *name) {
    for (int i = 0; i < library_count; i++)
        if (strstr(name, libraries[i].part))
            return &libraries[i];
    return NULL;
}

int loads_of(const char *part) {
    const struct library *given = find_library(part);
    require(given);
    return given->loads;
}

void *wrapped_dlopen(const char *name, int flags) {
    static const char *const drivers[] = {"libcuda", "libnvrtc",  "libvulkan", "libOpenCL",
                                          "libwgpu", "libwebgpu", "libcufft"};
    struct library *given = find_library(name);
    for (int i = 0; i < FY_COUNT_OF(drivers) && !given; i++)
        if (strstr(name, drivers[i]))
            return NULL;
    if (given)
        given->loads++;
    return real_dlopen(given && given->path ? given->path : name, flags);
}

void *wrapped_dlsym(void *library, const char *name) {
    return disguise(name, real_dlsym(library, name));
}

/* Returns its `stand_in`. */
static void *give_stand_in(const char *name, const char *folder, const char *file) {
    char *path = NULL;
    require(asprintf(&path, STAND_INS "/%s/%s", folder, file) > 0);
    give_library(name, path);
    void *library = real_dlopen(path, RTLD_NOW);
    require(library);
    return real_dlsym(library, "stand_in");
}

stand_in_driver *give_cuda(stand_in_driver driver) {
    stand_in_driver *own = give_stand_in("libcuda.so.1", "driver", "libcuda.so.1");
    *own = driver;
    return own;
}

stand_in_compiler *give_nvrtc(const char *release, const char *name) {
    const char *file = starts_with(release, "13") ? "libnvrtc.so.13" : "libnvrtc.so.12";
    return give_stand_in(name ? name : file, release, file);
}

stand_in_transformer *give_cufft(const char *name) {
    return give_stand_in(name, "cufft", "libcufft.so");
}

/* ---- What Ferry makes of it ---- */

static ferry_device_info devices[32];

static const ferry_device_info *find_listed(const char *id) {
    size_t count = 0;
    assert_ok(ferry_list_devices(devices, FY_COUNT_OF(devices), &count));
    for (const ferry_device_info *each = devices; each < devices + count; each++)
        if (id ? strcmp(each->id, id) == 0 : each->is_default)
            return each;
    fail_with("%s is not listed", id ? id : "the default");
}

ferry_device_info listed_device(const char *id) {
    return *find_listed(id);
}

const char *default_device(void) {
    return find_listed(NULL)->id;
}

ferry_context *open_device(const char *name, uint64_t memory) {
    ferry_context *context = NULL;
    assert_ok(ferry_open(&(ferry_options){name, .memory = memory}, &context));
    return context;
}

int64_t budget_of(const char *name, uint64_t memory) {
    ferry_context *context = open_device(name, memory);
    int64_t budget = context->cache.device->budget;
    assert_ok(ferry_close(context));
    return budget;
}

/* ---- Running ---- */

/* The stand-ins' images must stay out of the real kernel cache. */
static int run_here(const struct CMUnitTest *test) {
    setenv("FERRY_CACHE_DIR", give_folder("cache"), true);
    unsetenv("FERRY_DEVICE");
    return _cmocka_run_group_tests(test->name, test, 1, NULL, NULL);
}

int run_on_new_machines(const struct CMUnitTest *tests, size_t count) {
    int failures = 0;
    for (const struct CMUnitTest *test = tests; test < tests + count; test++) {
        tree = make_file_tree();
        fflush(NULL);
        pid_t child = fork();
        if (child == 0) {
            int failed = run_here(test);
            fflush(NULL);
            _exit(failed);
        }
        int status = -1;
        failures += child < 0 || waitpid(child, &status, 0) != child || status != 0;
        remove_file_tree(&tree);
    }
    printf("%d of %zu failed\n", failures, count);
    return failures > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
