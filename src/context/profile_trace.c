/* A profile in Chrome's JSON trace format: a process for each device, a thread for each activity,
 * and an event on each line. */
#include "base/json.h"
#include "base/math.h"
#include "context/context.h"
#include "context/profile.h"

#include <inttypes.h>
#include <stdio.h>

enum { NOTES_TRACK = FY_ACTIVITY_COUNT, TRACK_COUNT };

typedef struct tracer {
    fy_text json;
    const char *separator;
    int process;
    const fy_timeline *timeline;
} tracer;

/* Leaves the object open. Viewers want each thread's number unique among all processes. */
static void begin_event(tracer *self, const char *phase, int track, const char *name) {
    fy_text_print(&self->json, "%s{\"ph\":\"%s\",\"pid\":%d,\"tid\":%d,\"name\":", self->separator,
                  phase, self->process, 100 * self->process + track);
    fy_json_string(&self->json, name);
    self->separator = ",\n";
}

/* In microseconds. %f would take its decimal point from the application's locale. */
static void add_time(tracer *self, const char *key, int64_t time) {
    fy_text_print(&self->json, ",\"%s\":%" PRId64 ".%03d", key, time / 1000, (int)(time % 1000));
}

static void add_name(tracer *self, const char *kind, int track, const char *name) {
    begin_event(self, "M", track, kind);
    fy_text_print(&self->json, ",\"args\":{\"name\":");
    fy_json_string(&self->json, name);
    fy_text_print(&self->json, "}}");
}

static void add_track(tracer *self, int track) {
    add_name(self, "thread_name", track, track == NOTES_TRACK ? "notes" : fy_activity_names[track]);
    begin_event(self, "M", track, "thread_sort_index");
    fy_text_print(&self->json, ",\"args\":{\"sort_index\":%d}}", track);
}

/* It ends a nanosecond early, so that a reader's rounding cannot make it overlap the next. */
static void add_interval(tracer *self, const fy_interval *interval) {
    begin_event(self, "X", (int)interval->subject->activity, interval->subject->name);
    add_time(self, "ts", interval->begin - self->timeline->begin);
    add_time(self, "dur", fy_max(interval->end - interval->begin - 1, 0));
    fy_text_print(&self->json, ",\"args\":{\"bytes\":%" PRId64, interval->bytes);
    if (interval->batch != FY_NO_BATCH)
        fy_text_print(&self->json, ",\"batch\":%" PRId64, interval->batch);
    fy_text_print(&self->json, "}}");
}

static void add_note(tracer *self, const fy_tally *note) {
    begin_event(self, "i", NOTES_TRACK, note->name);
    add_time(self, "ts", note->first - self->timeline->begin);
    fy_text_print(&self->json,
                  ",\"s\":\"t\",\"args\":{\"count\":%" PRId64 ",\"bytes\":%" PRId64 "}}",
                  note->count, note->bytes);
}

static void add_device(tracer *self, const struct fy_profiled_device *device) {
    const fy_timeline *timeline = self->timeline = device->timeline;
    char name[sizeof device->info.id + sizeof device->info.name + 4];
    snprintf(name, sizeof name, "%s (%s)", device->info.id, device->info.name);
    self->process++;
    add_name(self, "process_name", 0, name);
    for (int track = 0; track < TRACK_COUNT; track++)
        add_track(self, track);
    for (int i = 0; i < timeline->interval_count; i++)
        add_interval(self, &timeline->intervals[i]);
    for (int i = 0; i < timeline->slow_route_count; i++)
        add_note(self, &timeline->slow_routes[i]);
    if (timeline->dropped > 0)
        add_note(self, &(fy_tally){"The timeline was full, so its last spans were dropped",
                                   .count = timeline->dropped, .first = timeline->end});
}

ferry_status ferry_trace_profile(const ferry_profile *profile, char **json) {
    FY_REQUIRE(json != NULL);
    *json = NULL;
    FY_REQUIRE(profile != NULL);
    tracer self = {.separator = "\n"};
    fy_text_print(&self.json, "{\"displayTimeUnit\":\"ms\",\"traceEvents\":[");
    for (int i = 0; i < profile->device_count; i++)
        add_device(&self, &profile->devices[i]);
    fy_text_print(&self.json, "\n]}\n");
    return fy_text_hand_over(&self.json, FERRY_OK, json);
}
