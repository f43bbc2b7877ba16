/* The little of cmocka that tests/unit/test_pack.c uses, since a cross compiler comes without it.
 * The first failure ends the program. */
#ifndef TESTS_NEON_CMOCKA_H
#define TESTS_NEON_CMOCKA_H

#include <stdio.h>
#include <stdlib.h>

struct CMUnitTest {
    const char *name;
    void (*run)(void **state);
};

#define cmocka_unit_test(test)                                                                     \
    { #test, test }
#define cmocka_run_group_tests(tests, setup, teardown)                                             \
    run_tests(tests, sizeof(tests) / sizeof *(tests))

#define print_message printf
#define print_error(text) fputs(text, stderr)
#define vprint_error(format, arguments) vfprintf(stderr, format, arguments)
#define _fail(file, line) (fprintf(stderr, "%s:%d: failed\n", file, line), exit(EXIT_FAILURE))

static inline int run_tests(const struct CMUnitTest *tests, size_t count) {
    for (size_t i = 0; i < count; i++) {
        puts(tests[i].name);
        fflush(stdout);
        tests[i].run(NULL);
    }
    return EXIT_SUCCESS;
}

#endif
