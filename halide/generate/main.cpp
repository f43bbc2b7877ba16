/* Halide's usual generator program, but for running many commands, each ended by "--". Halide.h is
 * slow to compile and libHalide to load, so every generator is in this one unit. */
#include <Halide.h>

#include <cstring>
#include <iostream>
#include <vector>

#include "all_generators.h"

static int generate(std::vector<char *> &arguments) {
    int count = static_cast<int>(arguments.size());
#if FY_HALIDE_VERSION == 14
    return Halide::Internal::generate_filter_main(count, arguments.data(), std::cerr);
#else
    return Halide::Internal::generate_filter_main(count, arguments.data());
#endif
}

int main(int argc, char **argv) {
    std::vector<char *> arguments{argv[0]};
    for (int i = 1; i < argc; i++) {
        if (std::strcmp(argv[i], "--") != 0) {
            arguments.push_back(argv[i]);
            continue;
        }
        try {
            if (generate(arguments) != 0)
                return 1;
        } catch (const Halide::Error &error) {
            std::cerr << error.what() << '\n';
            return 1;
        }
        arguments.resize(1);
    }
    return 0;
}
