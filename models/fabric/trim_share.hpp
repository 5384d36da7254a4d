// Keeps a flood of trimmed packets, whose class is strict, from starving the data behind them.
#pragma once

#include <cstdint>

#include "models/fabric/config.hpp"

namespace nim::fabric {

/// Sizes are wire bytes.
class TrimShare {
 public:
  explicit TrimShare(const SwitchConfig& config)
      : owed_per_byte_((1 - config.trim_share) / config.trim_share), slack_(config.max_frame) {}

  /// For a trimmed packet that would go ahead of another class. If it may, it is charged.
  [[nodiscard]] bool lets_pass(Bytes size) {
    if (owed_ >= slack_) {
      return false;
    }
    owed_ += Bytes{static_cast<std::uint64_t>(owed_per_byte_ * static_cast<double>(size.value))};
    return true;
  }
  void on_other_class(Bytes size) { owed_ = excess(owed_, size); }

 private:
  double owed_per_byte_;
  Bytes slack_;
  Bytes owed_;
};

}  // namespace nim::fabric
