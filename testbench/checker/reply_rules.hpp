// Matches each READ response and atomic acknowledgement to the request, or the duplicate of it,
// that it answers.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "testbench/checker/request_log.hpp"

namespace nim::checker {

/// The opcode and size of a READ response, with `left` bytes still to send.
void judge_read_size(const Packet& packet, Position left, const FlowContext& flow);

/// Whether a duplicate READ or atomic, at `at`, asks for no more than `original` did.
[[nodiscard]] bool is_answerable(const Packet& duplicate, Position at, const Message& original,
                                 std::uint32_t mtu);

/// An atomic acknowledgement returns what the first for that atomic did.
void judge_atomic_result(const Packet& packet, const Message& atomic, Findings& findings);

class ReplyRules {
 public:
  struct Place {
    Position at = 0;
    bool is_new = false;  ///< No response has covered it yet.
    bool skips = false;   ///< Nor the one before it in its message.
    bool is_all_answered = false;
  };

  void on_duplicate_delivered(const Packet& request, Position at, const FlowContext& flow);
  /// These return whether the packet is part of a repeat.
  [[nodiscard]] bool on_read_response(const Packet& packet, const Place& place,
                                      const Message& message, const FlowContext& flow);
  [[nodiscard]] bool on_atomic_ack(const Packet& packet, const Place& place, Message& message,
                                   const FlowContext& flow);
  /// Any response but a READ's comes between the packets of one.
  void interrupt();

 private:
  struct Duplicate {
    Position at = 0;
    std::uint32_t length = 0;
    bool answerable = false;
    std::uint64_t count = 1;
  };
  /// The packets that answer one READ request.
  struct Reply {
    Position origin = 0;
    Position next = 0;
    std::uint32_t length = 0;
    bool is_repeat = false;
  };

  [[nodiscard]] std::optional<Duplicate> take_duplicate(Position at, bool answerable);
  /// The newest interrupted reply whose `field` is `at`.
  [[nodiscard]] std::optional<Reply> take_reply(Position Reply::* field, Position at);
  [[nodiscard]] std::optional<Reply> legal_reply(const Packet& packet, Position at, bool is_new,
                                                 const Message& message);
  /// One that frames which the tap did not see would make legal.
  [[nodiscard]] std::optional<Reply> unseen_reply(const Packet& packet, const Place& place,
                                                  const Message& message, const FlowContext& flow);
  /// Whether it may answer a duplicate that the tap missed.
  [[nodiscard]] bool excuse_repeat(const Packet& packet, const Place& place, const Message& message,
                                   const FlowContext& flow);
  [[nodiscard]] Reply illegal_reply(const Packet& packet, Position at, bool is_new,
                                    const Message& message, const FlowContext& flow);

  std::vector<Duplicate> duplicates_;
  std::optional<Reply> running_;
  std::vector<Reply> interrupted_;
  std::uint64_t last_reply_ps_ = 0;
  Doubt unasked_;
};

}  // namespace nim::checker
