// What the bench needs of anything that drives traffic, and the measurements they share.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "nim/sim/frame.hpp"
#include "nim/sim/histogram.hpp"
#include "nim/sim/statistics.hpp"
#include "testbench/workloads/life.hpp"

namespace nim::workloads {

/// Completions that a thread takes before it turns to posting.
inline constexpr int poll_burst = 16;

struct DataCheck {
  Bytes bytes_checked;
  std::uint64_t mismatches = 0;  ///< Writes or frames that were wrong, repeated or missing.
};

class Workload {
 public:
  virtual ~Workload() = default;

  /// Its messages or frames.
  [[nodiscard]] virtual std::uint64_t items() const = 0;
  [[nodiscard]] virtual std::uint64_t items_done() const = 0;
  /// The longest that it may show no progress and still be healthy.
  [[nodiscard]] virtual Time longest_silence() const = 0;
  /// From its start until its last work was done; to `never` while some is left.
  [[nodiscard]] virtual std::pair<Time, Time> active() const = 0;
  /// Adds a phrase if work is left, given that nothing more will happen.
  virtual void describe_unfinished(std::vector<std::string>& out) const = 0;
  /// Whether, from now on, what its software does on one node can matter on another only through
  /// the network, or within one of its `clusters`. Nodes may then run ahead of one another.
  [[nodiscard]] virtual bool leaves_nodes_apart() const { return false; }
  [[nodiscard]] virtual std::vector<std::vector<std::uint32_t>> clusters() const { return {}; }
  /// The checks that can be made only once all has come to rest.
  virtual void finish() {}
  /// For a time series. It must change no result.
  virtual void sample(sim::Samples& /*out*/, Time /*now*/) {}
  /// Shows `sink` each message that succeeds from now on; an empty one ends that.
  virtual void show_lives(const LifeSink& /*sink*/) {}
  /// Adds to each sender's group in the bench's `tree` how full its bound on messages was.
  virtual void report_windows(sim::Statistics& /*tree*/) const {}
  /// Adds its entry to the report.
  virtual void measure(nlohmann::ordered_json& report) const = 0;
};

/// From a frame's first bit in to the first bit of its answer out, at one node's cages.
class PortToPort {
 public:
  /// Unless the timeline is no sample of that.
  void add(const Timeline& timeline, Time first_bit_out);
  /// Writes `port_to_port_ns` and `port_to_port_breakdown_ps`.
  void measure(nlohmann::ordered_json& entry) const;

 private:
  sim::Histogram totals_;
  Time longest_;
  Timeline slowest_;
};

[[nodiscard]] double to_ns(Time time);
/// `samples`, then percentiles, mean and jitter, which are null if there is no sample.
[[nodiscard]] nlohmann::ordered_json summarise_ns(const sim::Histogram& times);
/// Null for an empty span.
[[nodiscard]] nlohmann::ordered_json per_second(double count, Time span);
[[nodiscard]] nlohmann::ordered_json gbps(Bytes amount, Time span);

}  // namespace nim::workloads
