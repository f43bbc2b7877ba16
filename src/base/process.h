/* What the process has and is: CPUs, threads, libraries, and whether it has forked. */
#ifndef FY_BASE_PROCESS_H
#define FY_BASE_PROCESS_H

#include "base/status.h"

#include <pthread.h>

/* By affinity and by the control group's quota; at least 1. */
int fy_allowed_cpus(void);
int64_t fy_physical_memory(void);

/* The thread has an 8 MiB stack, and leaves asynchronous signals to the application's threads. */
bool fy_start_thread(pthread_t *thread, void *(*run)(void *), void *argument);

/* Differs between a process and any child that it forks after the first call. */
unsigned fy_fork_generation(void);

/* One of a run of waits for another thread or a device: it spins, then yields, then sleeps as
 * `rounds`, which starts at 0, grows. */
void fy_back_off(unsigned *rounds);

typedef struct fy_symbol {
    const char *name;
    size_t offset; /* of its function pointer in the table */
} fy_symbol;

/* Loads the first of `names`, which ends with NULL, and fills `table`. It stays loaded. */
ferry_status fy_load_library(const char *const *names, const fy_symbol *symbols, int count,
                             void *table);

#endif
