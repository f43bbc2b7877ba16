#include "base/quota.h"

#include "base/math.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static FILE *open_in(const char *folder, const char *name) {
    char path[PATH_MAX];
    return snprintf(path, sizeof path, "%s/%s", folder, name) < PATH_MAX ? fopen(path, "re") : NULL;
}

/* The first two numbers of a file, or zeros. */
static void read_numbers(const char *folder, const char *name, int64_t *numbers) {
    char line[64] = "", *rest = line;
    FILE *file = open_in(folder, name);
    if (file && !fgets(line, sizeof line, file))
        line[0] = '\0';
    if (file)
        fclose(file);
    for (int i = 0; i < 2; i++)
        numbers[i] = strtoll(rest, &rest, 10);
}

static int64_t quota_in(const char *folder, bool is_unified) {
    int64_t numbers[3];
    read_numbers(folder, is_unified ? "cpu.max" : "cpu.cfs_quota_us", numbers);
    if (!is_unified && numbers[0] > 0)
        read_numbers(folder, "cpu.cfs_period_us", numbers + 1);
    return numbers[0] > 0 && numbers[1] > 0 ? fy_ceil_div(numbers[0], numbers[1]) : INT64_MAX;
}

/* A container may see its own group at the top of the mount, whatever path the kernel reports. The
 * walk gets there too, past folders that do not exist. */
static int64_t least_quota(const char *root, const char *group, bool is_unified) {
    char folder[PATH_MAX];
    int top = snprintf(folder, sizeof folder, "%s/sys/fs/cgroup%s", root, is_unified ? "" : "/cpu");
    if (top >= PATH_MAX)
        return INT64_MAX;
    snprintf(folder + top, sizeof folder - top, "%s", strcmp(group, "/") == 0 ? "" : group);
    int64_t least = quota_in(folder, is_unified);
    for (char *slash; (slash = strrchr(folder + top, '/'));) {
        *slash = '\0';
        least = fy_min(least, quota_in(folder, is_unified));
    }
    return least;
}

static bool lists_cpu(char *controllers) {
    for (char *name; (name = strsep(&controllers, ","));)
        if (strcmp(name, "cpu") == 0)
            return true;
    return false;
}

int64_t fy_cpu_quota(const char *root) {
    FILE *groups = open_in(root, "proc/self/cgroup");
    if (!groups)
        return least_quota(root, "/", true);
    int64_t least = INT64_MAX;
    /* Each line is NUMBER:CONTROLLERS:GROUP. Version 2 names no controllers. */
    for (char line[PATH_MAX]; fgets(line, sizeof line, groups);) {
        char *group = line;
        line[strcspn(line, "\n")] = '\0';
        strsep(&group, ":");
        char *controllers = strsep(&group, ":");
        bool is_unified = group && controllers[0] == '\0';
        if (group && (is_unified || lists_cpu(controllers)))
            least = fy_min(least, least_quota(root, group, is_unified));
    }
    fclose(groups);
    return least;
}
