/* Running a program, and the private folder that holds its files. */
#ifndef FY_BACKENDS_CPU_PROCESS_H
#define FY_BACKENDS_CPU_PROCESS_H

#include "base/text.h"

#include <limits.h>

typedef struct fy_file_name {
    char text[PATH_MAX];
} fy_file_name;

/* Makes a folder under $TMPDIR that only this user can enter. */
ferry_status fy_scratch_create(fy_file_name *folder);

/* Removes the folder and the files in it. */
void fy_scratch_remove(const fy_file_name *folder);

/* `name` is a short one. */
fy_file_name fy_scratch_file(const fy_file_name *folder, const char *name);

ferry_status fy_write_new_file(const char *path, const void *bytes, size_t size);
ferry_status fy_append_file(const char *path, fy_text *contents);

/* Finds an executable as a shell would. */
bool fy_find_program(const char *name, fy_file_name *path);

/* Runs the program at `arguments[0]` to its end, with no input and all its output in `log`.
 * Where the host reaps children itself, the exit status is lost and `succeeded` is true. */
ferry_status fy_run_program(const char *const *arguments, const char *log, bool *succeeded);

#endif
