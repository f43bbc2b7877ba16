/* A made-up machine. The linker sends the library's fopen(), statfs(), dlopen() and dlsym() here,
 * so it sees only the control groups and drivers that a test has given it. Ferry learns of those
 * once, so each test runs in a process of its own. */
#ifndef TESTS_NATIVE_MACHINES_MACHINE_H
#define TESTS_NATIVE_MACHINES_MACHINE_H

#include "stand_ins.h"
#include "support/test.h"

/* The body of main(). */
int run_on_new_machines(const struct CMUnitTest *tests, size_t count);

/* A test that gets a row of a table as its `*state`. The row has a `name`. */
#define ROW_TEST(function, row) ((struct CMUnitTest){(row).name, function, .initial_state = &(row)})

/* ---- Files ---- */

/* Names below /proc and /sys, without the first slash, each before its text; NULL ends them. */
void give_files(const char *const *files);
#define GIVE_FILES(...) give_files((const char *[]){__VA_ARGS__, NULL})

/* A group of version 2, of which nothing is used yet. */
void limit_memory(int64_t bytes);

/* Where a name of the machine's really is. give_folder() also makes it. */
const char *path_on_machine(const char *name);
const char *give_folder(const char *name);

/* Folders are on disk unless this is called. */
void hold_in_ram(const char *folder);

/* ---- Drivers ---- */

/* Lets the library load those that have `part` in their name: this machine's own, or else `path`.
 */
void give_library(const char *part, const char *path);

/* The stand-ins, which are there if the build has CUDA. `release` is 12.4, 12.9 or 13.0, and `name`
 * what it can be loaded by; with NULL, the usual one. */
stand_in_driver *give_cuda(stand_in_driver driver);
stand_in_compiler *give_nvrtc(const char *release, const char *name);
stand_in_transformer *give_cufft(const char *name);

/* How many times the library has loaded what has `part` in its name, as given above. */
int loads_of(const char *part);

/* Gives "vulkan", "opencl" or "webgpu" a device for each letter of `kinds`: `d` for a discrete GPU,
 * `i` for an integrated one and `s` for software. Software drivers play them all, and claim
 * CLAIMED_MEMORY. WebGPU has just one. If the driver is absent, the test is skipped. */
void give_devices(const char *api, const char *kinds);
#define CLAIMED_MEMORY (INT64_C(400) << 30)

/* For machine.c: what dlsym() is to give in the place of a driver's function. */
void *disguise(const char *name, void *function);

/* ---- What Ferry makes of it ---- */

ferry_device_info listed_device(const char *id);
const char *default_device(void);
ferry_context *open_device(const char *name, uint64_t memory);
int64_t budget_of(const char *name, uint64_t memory);

#endif
