// The bytes themselves: a resend repeats them, and a READ or atomic returns what is in memory.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "testbench/checker/memory_record.hpp"
#include "testbench/checker/requester_rules.hpp"

namespace nim::checker {

class DataRules {
 public:
  /// Notes an RC request's payload, or holds a resend to it.
  void judge_payload(const Packet& packet, const Sending& sending, const FlowContext& flow);
  /// `is_refused` if the responder must not carry it out.
  void on_request_sent(const Packet& packet, const Sending& sending, bool is_refused,
                       const FlowContext& flow);
  /// A response to a request that the log holds.
  void on_response_sent(const Packet& packet, const FlowContext& flow);
  /// Whatever lies before `position` has been carried out.
  void on_answered(Position position, const FlowContext& flow);

 private:
  struct Digest {
    Position at = 0;
    std::uint64_t frame = 0;
    std::uint32_t size = 0;
    std::uint32_t crc = 0;
  };
  struct Fetch {
    MemoryRecord::Visit visit;
    std::shared_ptr<MemoryRecord::Atomic> atomic;
  };

  void carry_out(const Packet& packet, Position at, MemoryRecord& memory, const FlowContext& flow);
  /// Under selective repeat a WRITE may land before any unanswered change to the same bytes.
  void look_for_race(const Message& write, const FlowContext& flow);
  [[nodiscard]] std::optional<std::uint64_t> oldest_open() const;

  std::vector<Digest> digests_;
  std::map<Position, Fetch> fetches_;
  /// The turns of the messages that change memory and are unanswered, by their first PSN.
  std::map<Position, std::uint64_t> open_;
  std::optional<Position> racing_;  ///< The first PSN of the newest such WRITE.
};

}  // namespace nim::checker
