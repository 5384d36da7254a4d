// What has landed in receive buffers, held until a completion tells whose it is.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory_resource>
#include <unordered_map>
#include <utility>

#include "nim/sim/lent_fifo.hpp"
#include "nim/sim/payload.hpp"

namespace nim::workloads {

class ReceiveBuffers {
 public:
  struct Contents {
    sim::LentFifo<sim::Payload> parts;
    std::multimap<Bytes, sim::Payload> scattered;  ///< By offset, in place of `parts`.
    Bytes size;                                    ///< Up to the first hole.
    Time landed;

    /// Whether it is the start of what stands at `expected`.
    [[nodiscard]] bool holds(sim::Content expected) const {
      for (const auto& [within, data] : scattered) {
        if (within > size || !data.holds({expected.stream, expected.offset + within})) {
          return false;
        }
      }
      for (std::size_t part = 0; part < parts.size(); ++part) {
        if (!parts[part].holds(expected)) {
          return false;
        }
        expected.offset += parts[part].size();
      }
      return true;
    }
  };

  /// With `may_restart`, as on UC, a new message may replace one that was abandoned.
  explicit ReceiveBuffers(bool may_restart) : may_restart_(may_restart) {}

  /// Returns whether the data follows on from what the buffer has.
  bool land(std::uint64_t slot, Bytes within, const sim::Payload& data, Time at) {
    Contents& contents = open_[slot];
    if (may_restart_ && within == 0_B) {
      contents = {};
    }
    if (within != contents.size) {
      return false;
    }
    contents.parts.push(data);
    contents.size += data.size();
    contents.landed = at;
    return true;
  }

  /// For selective repeat, in any order and perhaps twice. Returns what the contents grow by.
  Bytes scatter(std::uint64_t slot, Bytes within, const sim::Payload& data, Time at) {
    Contents& contents = open_[slot];
    const Bytes before = contents.size;
    for (auto part = contents.scattered.emplace(within, data);
         part != contents.scattered.end() && part->first <= contents.size; ++part) {
      contents.size = std::max(contents.size, part->first + part->second.size());
    }
    contents.landed = at;
    return contents.size - before;
  }

  /// From now until it is taken, though nothing has landed yet.
  void open(std::uint64_t slot) { open_.try_emplace(slot); }
  [[nodiscard]] bool is_open(std::uint64_t slot) const { return open_.contains(slot); }

  [[nodiscard]] Contents take(std::uint64_t slot) {
    const auto found = open_.find(slot);
    if (found == open_.end()) {
      return {};
    }
    Contents contents = std::move(found->second);
    open_.erase(found);
    return contents;
  }

 private:
  bool may_restart_;
  std::pmr::unsynchronized_pool_resource recycled_;
  std::pmr::unordered_map<std::uint64_t, Contents> open_{&recycled_};
};

}  // namespace nim::workloads
