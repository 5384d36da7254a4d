#pragma once

#include <iostream>
#include <string>

#include "testbench/scenario/load.hpp"
#include "testbench/scenario/user_text.hpp"

namespace nim::cli {

/// For the commands that run only a study's base point. Says nothing of any other file.
inline void note_if_study(const std::string& file) {
  if (scenario::is_study(file)) {
    std::cerr << "nimsim: " + scenario::printable(file) +
                     " is a study; this runs one point, and nimsim sweep all\n";
  }
}

}  // namespace nim::cli
