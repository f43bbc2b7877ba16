#include "stats_file.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

static bool is_stream(const struct stat *file, FILE *stream) {
    struct stat other;
    return fstat(fileno(stream), &other) == 0 && is_same_file(file, &other);
}

outcome open_stats_file(stats_file *file, const char *name) {
    struct stat found;
    bool exists = stat(name, &found) == 0;
    file->name = name;
    if (strcmp(name, "-") == 0 || (exists && is_stream(&found, stdout)))
        file->stream = stdout;
    else if (exists && is_stream(&found, stderr))
        file->stream = stderr;
    else if (exists && !S_ISREG(found.st_mode))
        file->stream = fopen(name, "we");
    else
        return plan_replacement(&file->replacement, name) == SUCCEEDED
                   ? begin_replacement(&file->replacement)
                   : FAILED;
    return file->stream ? SUCCEEDED : FAIL("%s: cannot write: %s", name, strerror(errno));
}

static outcome describe(fy_text *json, ferry_context *context, double seconds) {
    ferry_device_info device;
    ferry_stats stats;
    TRY(check(ferry_get_device(context, &device)));
    TRY(check(ferry_get_stats(context, &stats)));
    const struct {
        const char *key;
        uint64_t value;
    } counts[] = {
        {"batches", stats.batches},
        {"bytes_up", stats.bytes_up},
        {"bytes_down", stats.bytes_down},
        {"copy_commands", stats.copy_commands},
        {"peak_device_bytes", stats.peak_device_bytes},
        {"kernels_compiled", stats.kernels_compiled},
        {"kernels_loaded", stats.kernels_loaded},
    };
    fy_text_print(json, "{\n  \"device\": ");
    append_json_string(json, device.id);
    fy_text_print(json, ",\n  \"device_name\": ");
    append_json_string(json, device.name);
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++)
        fy_text_print(json, ",\n  \"%s\": %" PRIu64, counts[i].key, counts[i].value);
    fy_text_print(json, ",\n  \"seconds\": %.6f\n}\n", seconds);
    return check(fy_text_status(json));
}

static bool put(const stats_file *file, const char *text) {
    if (file->stream)
        return fputs(text, file->stream) >= 0 && fflush(file->stream) == 0;
    return dprintf(file->replacement.fd, "%s", text) == (int)strlen(text);
}

outcome write_stats_file(stats_file *file, ferry_context *context, double seconds) {
    if (!file->name)
        return SUCCEEDED;
    fy_text json = {0};
    outcome result = describe(&json, context, seconds);
    if (result == SUCCEEDED && !put(file, json.data))
        result = FAIL("%s: cannot write: %s", file->name, strerror(errno));
    fy_text_free(&json);
    return result;
}

void close_stats_file(stats_file *file) {
    if (file->stream && file->stream != stdout && file->stream != stderr)
        fclose(file->stream);
    end_replacement(&file->replacement);
}
