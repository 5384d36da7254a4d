// `nimsim check` alone, which `scripts/run` can start before the other commands are compiled.
#include <iterator>

#include "nim/sim/input_error.hpp"
#include "testbench/cli/commands.hpp"

namespace nim::cli {

ExitCode dispatch(int argc, char** argv) {
  if (argc < 2) {
    throw InputError("give the scenarios or folders to check");
  }
  return check({.paths = {std::next(argv), std::next(argv, argc)}});
}

}  // namespace nim::cli
