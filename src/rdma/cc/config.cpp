#include "nim/rdma/cc/config.hpp"

namespace nim::rdma::cc {

Bytes Config::state_size() const {
  switch (algorithm) {
    case Algorithm::hpcc:
      return own_state.value_or(Hpcc::state_size);
    case Algorithm::timely:
      return own_state.value_or(Timely::state_size);
    case Algorithm::nscc:
      return own_state.value_or(Nscc::state_size);
    default:
      return own_state.value_or(0_B);
  }
}

std::optional<Rate> Config::min_rate() const {
  switch (algorithm) {
    case Algorithm::dcqcn:
      return dcqcn.min_rate;
    case Algorithm::qcn:
      return qcn.min_rate;
    case Algorithm::hpcc:
      return hpcc.min_rate;
    case Algorithm::timely:
      return timely.min_rate;
    default:
      return std::nullopt;
  }
}

std::unique_ptr<RateControl> Config::make(Rate line_rate) const {
  if (own_algorithm) {
    return own_algorithm(line_rate);
  }
  switch (algorithm) {
    case Algorithm::qcn:
      return std::make_unique<Qcn>(qcn, line_rate);
    case Algorithm::hpcc:
      return std::make_unique<Hpcc>(hpcc, line_rate);
    case Algorithm::timely:
      return std::make_unique<Timely>(timely, line_rate);
    case Algorithm::nscc:
      return std::make_unique<Nscc>(nscc, line_rate);
    default:
      return std::make_unique<Dcqcn>(dcqcn, line_rate);
  }
}

}  // namespace nim::rdma::cc
