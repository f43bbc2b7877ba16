/* The JSON that --stats writes. */
#ifndef CLI_STATS_FILE_H
#define CLI_STATS_FILE_H

#include "replacement.h"

/* A zeroed one writes nothing. */
typedef struct stats_file {
    const char *name;
    FILE *stream; /* set for "-", a pipe or a device, which cannot be replaced */
    replacement replacement;
} stats_file;

outcome open_stats_file(stats_file *file, const char *name);
outcome write_stats_file(stats_file *file, ferry_context *context, double seconds);
void close_stats_file(stats_file *file);

#endif
