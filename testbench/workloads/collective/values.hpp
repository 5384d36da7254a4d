// What a rank's vector holds, and the check of its result. Element i of rank r's input is
// (r + 1) x (2i + 1) x 0x9E3779B1 modulo 2^32, so a sum over ranks has a closed form.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "nim/sim/payload.hpp"
#include "nim/sim/sim_config.hpp"
#include "testbench/system/data_check.hpp"
#include "testbench/workloads/collective/schedule.hpp"
#include "testbench/workloads/common/byte_set.hpp"

namespace nim::workloads::collective {

struct Slice {
  Range range;
  /// The sum of a random 64-bit number for each input in it, so one that is missing or repeated
  /// shows even where the payload is virtual.
  std::uint64_t inputs = 0;
  std::vector<std::uint32_t> values;  ///< None with a virtual payload, nor in a message.
  std::uint32_t envelope = 0;         ///< Which of its sender's messages it is of, if of any.

  /// What it carries if it has no values.
  [[nodiscard]] sim::Content content_at(Bytes within) const {
    return {inputs, range.begin + within};
  }
  /// Whatever it goes into will fail its check.
  void spoil();
  friend bool operator==(const Slice&, const Slice&) = default;
};

/// One channel's part of one rank's vector, for one collective. It stores only the partial sums
/// that are yet to be sent: the input, and results once they are checked, follow from the formula.
class Values {
 public:
  Values(const Call& call, std::uint32_t member, Range vector, const Schedule& schedule,
         sim::PayloadMode payload);

  [[nodiscard]] Slice take(Range range);
  /// `slice` is what came for `range`, a part of the round's `in`.
  void absorb(const Round& round, Range range, Slice slice, system::DataCheck& check);
  [[nodiscard]] bool has_whole_result() const { return has_result(wanted_); }

 private:
  void add_result(Range range) { results_.add(range.begin, range.end); }
  [[nodiscard]] bool has_result(Range range) const {
    return results_.count(range.begin, range.end) == range.size();
  }
  /// The sum of the inputs of these ranks.
  [[nodiscard]] Slice closed_form(IndexRange ranks, Range range) const;
  /// Where a part of an all-to-all's output stands: behind the input, in the order of its sources.
  [[nodiscard]] Range output_of(std::uint32_t source, Range range) const;
  void split_at(Bytes offset);

  bool exchanges_;
  bool has_values_;
  std::uint32_t rank_;
  IndexRange all_;
  Range vector_;
  Range own_block_;
  Range wanted_;
  ByteSet results_;
  std::map<Bytes, Slice> sums_;  ///< By where they begin.
};

}  // namespace nim::workloads::collective
