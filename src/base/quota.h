/* The CPU time that control groups allow this process. */
#ifndef FY_BASE_QUOTA_H
#define FY_BASE_QUOTA_H

#include <stdint.h>

/* In CPUs, rounded up: the least that its group or any above it grants, in version 1 or 2. With no
 * limit, INT64_MAX. `root` goes before /proc and /sys, and is "" except in tests. */
int64_t fy_cpu_quota(const char *root);

#endif
