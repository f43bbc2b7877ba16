#include "base/status.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char message[FY_MESSAGE_SIZE];

const char *ferry_message(void) {
    return message;
}

void fy_set_message(const char *format, ...) {
    char formatted[FY_MESSAGE_SIZE];
    va_list args;
    va_start(args, format);
    vsnprintf(formatted, sizeof formatted, format, args);
    va_end(args);
    memcpy(message, formatted, strlen(formatted) + 1);
}

void fy_failure_keep(fy_failure *failure, ferry_status status) {
    if (status == FERRY_OK || failure->status != FERRY_OK)
        return;
    failure->status = status;
    memcpy(failure->message, message, strlen(message) + 1);
}

ferry_status fy_failure_raise(const fy_failure *failure) {
    if (failure->status != FERRY_OK)
        fy_set_message("%s", failure->message);
    return failure->status;
}
