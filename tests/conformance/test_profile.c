/* Profiles. Times vary, so these check only what must hold whatever they are. */
#include "base/math.h"
#include "context/context.h"
#include "context/profile.h"
#include "support/check_device.h"
#include "support/fixture.h"
#include "support/foreign_kernel.h"
#include "support/json.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { H = 256, W = 256, BYTES = H * W * 4, MOST_BATCHES = 2048 };

static const char bump[] = "kernel bump(in i32 a[h][w], out i32 b[h][w]) for (y < h, x < w) {"
                           "    b[y][x] = a[y][x] + 1;"
                           "}";

/* What a trace holds for one activity. Times are in microseconds. */
typedef struct track {
    double id, spans, bytes, time, end;
    struct {
        double begin, end; /* both 0 if it has no span */
    } batches[MOST_BATCHES];
} track;

/* The last profile that was taken. */
static ferry_profile_totals totals;
static char *description, *trace;
static track tracks[FY_ACTIVITY_COUNT];

static void read_span(const char *event, track *on) {
    const char *args = json_member(event, "args");
    double begin = json_number(event, "ts"), time = json_number(event, "dur");
    require(begin >= on->end - 1e-4 && time >= 0 && begin + time <= totals.seconds * 1e6 + 1e-4);
    on->spans++;
    on->bytes += json_number(args, "bytes");
    on->time += time;
    on->end = begin + time;
    if (!json_member(args, "batch"))
        return;
    int batch = (int)json_number(args, "batch");
    require(batch >= 0 && batch < MOST_BATCHES);
    if (on->batches[batch].end == 0)
        on->batches[batch].begin = begin;
    on->batches[batch].end = on->end;
}

static void read_event(const char *event) {
    int owners = 0;
    for (int i = 0; i < FY_ACTIVITY_COUNT; i++) {
        if (json_is(event, "name", "thread_name") &&
            json_is(json_member(event, "args"), "name", fy_activity_names[i]))
            tracks[i].id = json_number(event, "tid");
        if (json_is(event, "ph", "X") && json_number(event, "tid") == tracks[i].id) {
            read_span(event, &tracks[i]);
            owners++;
        }
    }
    assert_int_equal(owners, json_is(event, "ph", "X"));
}

static char *kept_text(char *text) {
    char *copy = memcpy(host_memory(strlen(text) + 1), text, strlen(text) + 1);
    ferry_free_text(text);
    return copy;
}

static void begin_profile(void) {
    assert_ok(ferry_begin_profile(current_context()));
}

/* Also checks that the trace is JSON, and that each track is named and in order. */
static void end_profile(void) {
    ferry_profile *profile = NULL;
    assert_ok(ferry_end_profile(current_context(), &profile));
    assert_ok(ferry_get_profile_totals(profile, -1, &totals));
    assert_ok(ferry_describe_profile(profile, &description));
    assert_ok(ferry_trace_profile(profile, &trace));
    ferry_release_profile(profile);
    description = kept_text(description);
    trace = kept_text(trace);
    memset(tracks, 0, sizeof tracks);
    const char *events = json_member(json_parse(trace), "traceEvents");
    for (const char *event = json_first(events); event; event = json_next(event))
        read_event(event);
}

static void assert_says(const char *phrase, bool expected) {
    if ((strstr(description, phrase) != NULL) != expected)
        fail_with("\"%s\" should%s be in:\n%s", phrase, expected ? "" : " not", description);
}

/* As the description has it. */
static long calls_of(const char *kernel) {
    char start[64];
    snprintf(start, sizeof start, "\n    %s ", kernel);
    const char *line = strstr(description, start);
    return line ? strtol(strstr(line, " ms ") + 4, NULL, 10) : 0;
}

static ferry_array *image(void) {
    int32_t *values = host_memory(BYTES);
    for (int i = 0; i < H * W; i++)
        values[i] = i;
    return wrap(values, FERRY_I32, SHAPE(H, W));
}

static void run_bump(ferry_kernel *kernel) {
    ferry_array *b = image();
    assert_ok(ferry_launch(kernel, ARGS({"a", image()}, {"b", b, .fetch = true})));
    const int32_t *result = read_back(b);
    for (int i = 0; i < H * W; i++)
        require(result[i] == i + 1);
}

static void need_own_memory(void) {
    if (device_has_own_memory())
        return;
    print_message("skipped: nothing moves on a device that shares host memory\n");
    skip();
}

static fy_device *the_device(void) {
    return current_context()->cache.device;
}

TEST(totals_and_trace_agree_with_the_statistics) {
    begin_context((ferry_options){.batch = BYTES / 8});
    ferry_kernel *kernel = compile(bump);
    begin_profile();
    run_bump(kernel);
    end_profile();
    ferry_stats stats = current_stats();
    require(stats.batches >= 8 && stats.bytes_up == (device_has_own_memory() ? BYTES : 0));
    assert_int_equal(totals.batches, stats.batches);
    assert_int_equal(totals.bytes_up, stats.bytes_up);
    assert_int_equal(totals.bytes_down, stats.bytes_down);
    assert_int_equal(totals.copy_commands, stats.copy_commands);
    assert_int_equal(totals.peak_device_bytes, stats.peak_device_bytes);
    assert_int_equal(totals.slow_routes, 0);
    const double times[] = {totals.compiling, totals.packing,     totals.uploading,
                            totals.computing, totals.downloading, totals.unpacking};
    const uint64_t bytes[] = {0, stats.bytes_up,   stats.bytes_up,
                              0, stats.bytes_down, stats.bytes_down};
    for (int i = 0; i < FY_ACTIVITY_COUNT; i++) {
        bool is_active = device_has_own_memory() || i == FY_COMPILING || i == FY_COMPUTING;
        require(tracks[i].id > 0 && (tracks[i].spans > 0) == is_active);
        assert_int_equal(tracks[i].bytes, bytes[i]);
        require(fabs(tracks[i].time - times[i] * 1e6) <= 0.002 * tracks[i].spans);
    }
    require(totals.compiling > 0 && tracks[FY_COMPUTING].spans >= (double)stats.batches);
    assert_int_equal(calls_of("bump"), stats.batches);
    assert_says(stats.kernels_loaded ? "load bump" : "compile bump", true);
    assert_says("no slow routes", true);
}

TEST(a_profile_holds_only_its_own_time) {
    ferry_kernel *kernel = compile(bump);
    ferry_array *a = image(), *b = image();
    begin_profile();
    assert_ok(ferry_launch(kernel, ARGS({"a", a}, {"b", b})));
    end_profile();
    assert_ok(ferry_launch(kernel, ARGS({"a", a}, {"b", b})));
    begin_profile();
    assert_ok(ferry_launch(kernel, ARGS({"a", a}, {"b", b})));
    end_profile();
    require(totals.batches == 1 && totals.bytes_up == 0 && totals.compiling == 0);
    require(calls_of("bump") == 1 && tracks[FY_UPLOADING].spans == 0);
    assert_null(the_device()->timeline);
}

TEST(more_commands_than_are_watched_at_once) {
    begin_context((ferry_options){.batch = 128});
    ferry_kernel *kernel = compile(bump);
    begin_profile();
    run_bump(kernel);
    end_profile();
    require(totals.batches >= 2048 && tracks[FY_COMPUTING].spans >= (double)totals.batches);
    assert_int_equal(tracks[FY_UPLOADING].bytes, totals.bytes_up);
    assert_int_equal(tracks[FY_UNPACKING].bytes, totals.bytes_down);
}

TEST(a_full_timeline_says_so_and_keeps_its_totals) {
    begin_context((ferry_options){.batch = BYTES / 8});
    ferry_kernel *kernel = compile(bump);
    for (int is_full = 0; is_full < 2; is_full++) {
        begin_profile();
        if (is_full)
            the_device()->timeline->max_intervals = 3;
        run_bump(kernel);
        end_profile();
        assert_int_equal(strstr(trace, "dropped") != NULL, is_full);
        assert_int_equal(calls_of("bump"), totals.batches);
    }
    double spans = 0;
    for (int i = 0; i < FY_ACTIVITY_COUNT; i++)
        spans += tracks[i].spans;
    assert_int_equal(spans, 3);
}

TEST(names_are_escaped_and_bounded_in_number) {
    begin_profile();
    fy_device *device = the_device();
    fy_note_slow_route(device, 1, "a \"b\" \\ \n \xff");
    for (int i = 0; i < 1000; i++) {
        fy_note_slow_route(device, 1, "route %d", i);
        fy_end_host_work(device, fy_begin_host_work(device), FY_COMPILING, 1, "\"%d\"", i);
    }
    end_profile();
    require(strstr(trace, "a \\\"b\\\" \\\\ \\u000a \\ufffd"));
    assert_int_equal(totals.slow_routes, FY_MAX_SLOW_ROUTES);
    assert_int_equal(tracks[FY_COMPILING].bytes, 1000);
    assert_says("Yet other routes were taken (874 times, 874 bytes)", true);
    assert_says("(others)", true);
}

TEST(short_rows_are_slow_routes) {
    need_own_memory();
    ferry_array *whole = image();
    assert_ok(ferry_upload(whole));
    for (int is_narrow = 0; is_narrow < 2; is_narrow++) {
        assert_ok(ferry_write(slice(whole, is_narrow ? "[:, 2:4]" : "[2:4, :]")));
        begin_profile();
        assert_ok(ferry_upload(whole));
        end_profile();
        assert_int_equal(totals.slow_routes, 2 * is_narrow);
        assert_int_equal(calls_of("copy (built in)"), is_narrow);
        assert_says("An upload went through scratch", is_narrow);
        assert_says("runs shorter than 64 bytes (1 time, 2048 bytes)", is_narrow);
    }
}

TEST(eviction_is_a_slow_route) {
    need_own_memory();
    begin_context((ferry_options){.memory = 5 * BYTES / 2});
    for (int held = 0; held < 3; held++) {
        begin_profile();
        assert_ok(ferry_upload(image()));
        end_profile();
        assert_says("evicted from the device to make room (1 time, 256 KiB)", held == 2);
        assert_in_range(totals.peak_device_bytes, fy_min(held + 1, 2) * BYTES, 5 * BYTES / 2);
    }
}

TEST(misuse_gets_a_clear_error) {
    ferry_context *context = current_context();
    ferry_profile *profile = NULL;
    char *text = NULL;
    assert_fails(ferry_begin_profile(NULL), FERRY_ERROR_ARGUMENT, "context");
    assert_fails(ferry_end_profile(context, &profile), FERRY_ERROR_ARGUMENT, "no profile");
    begin_profile();
    assert_fails(ferry_begin_profile(context), FERRY_ERROR_ARGUMENT, "already");
    assert_fails(ferry_end_profile(context, NULL), FERRY_ERROR_ARGUMENT, "profile");
    assert_ok(ferry_end_profile(context, &profile));
    begin_profile(); /* closing ends this one, and leaves the first whole */
    end_context();
    assert_ok(ferry_get_profile_totals(profile, 0, &totals));
    assert_fails(ferry_get_profile_totals(profile, 1, &totals), FERRY_ERROR_ARGUMENT, "device 1");
    assert_fails(ferry_get_profile_totals(profile, -2, &totals), FERRY_ERROR_ARGUMENT, "device -2");
    assert_fails(ferry_get_profile_totals(NULL, 0, &totals), FERRY_ERROR_ARGUMENT, "profile");
    assert_fails(ferry_describe_profile(NULL, &text), FERRY_ERROR_ARGUMENT, "profile");
    assert_fails(ferry_trace_profile(profile, NULL), FERRY_ERROR_ARGUMENT, "json");
    ferry_release_profile(profile);
    ferry_release_profile(NULL);
}

TEST(a_failed_job_is_profiled_and_still_reported) {
    ferry_kernel *kernel =
        compile("kernel pick(in i32 a[n], out i32 b[n]) for (i < n) { b[i] = a[a[i] + 1]; }");
    int32_t values[] = {0, 1, 2, 3};
    begin_profile();
    assert_ok(ferry_launch(
        kernel, ARGS({"a", wrap(values, FERRY_I32, SHAPE(4))}, {"b", zeros(FERRY_I32, SHAPE(4))})));
    end_profile();
    assert_int_equal(calls_of("pick"), 1);
    assert_int_equal(tracks[FY_DOWNLOADING].bytes, totals.bytes_down);
    assert_int_not_equal(ferry_finish(current_context()), FERRY_OK);
}

TEST(a_lost_device_ends_the_recording) {
    if (!device_is_checking()) {
        print_message("skipped: only the checking device fails on demand\n");
        skip();
    }
    for (int calls = 1; calls < 40; calls += 3) {
        ferry_context *context = begin_context((ferry_options){.batch = BYTES / 16});
        ferry_kernel *kernel = compile(bump);
        ferry_array *a = image(), *b = image();
        ferry_profile *profile = NULL;
        begin_profile();
        check.countdowns[CHECK_WAIT] = calls;
        assert_ok(ferry_launch(kernel, ARGS({"a", a}, {"b", b, .fetch = true})));
        assert_fails(ferry_end_profile(context, &profile), FERRY_ERROR_DEVICE, "lost");
        require(!profile && !the_device()->timeline);
        assert_fails(ferry_begin_profile(context), FERRY_ERROR_DEVICE, "lost");
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(totals_and_trace_agree_with_the_statistics),
        cmocka_unit_test(a_profile_holds_only_its_own_time),
        cmocka_unit_test(more_commands_than_are_watched_at_once),
        cmocka_unit_test(a_full_timeline_says_so_and_keeps_its_totals),
        cmocka_unit_test(names_are_escaped_and_bounded_in_number),
        cmocka_unit_test(short_rows_are_slow_routes),
        cmocka_unit_test(eviction_is_a_slow_route),
        cmocka_unit_test(misuse_gets_a_clear_error),
        cmocka_unit_test(a_failed_job_is_profiled_and_still_reported),
        cmocka_unit_test(a_lost_device_ends_the_recording),
    };
    return RUN_ON_DEVICE(argc, argv, tests);
}
