#include "report.h"

#include <errno.h>
#include <string.h>

void complain(const char *format, ...) {
    va_list args;
    va_start(args, format);
    fputs("ferry: ", stderr);
    vfprintf(stderr, format, args);
    fputc('\n', stderr);
    va_end(args);
}

void complain_for_library(ferry_status status, const char *subject) {
    if (status == FERRY_ERROR_SOURCE) /* editors look for FILE:LINE at the start of a line */
        fprintf(stderr, "%s\n", ferry_message());
    else if (subject)
        complain("%s: %s", subject, ferry_message());
    else
        complain("%s", ferry_message());
}

void print_text(char *text) {
    size_t length = strlen(text);
    printf("%s%s", text, length > 0 && text[length - 1] != '\n' ? "\n" : "");
    ferry_free_text(text);
}

outcome flush_output(void) {
    if (fflush(stdout) != 0 || ferror(stdout))
        return FAIL("cannot write to standard output: %s", strerror(errno));
    return SUCCEEDED;
}
