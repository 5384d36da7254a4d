// Puts the frames that have delivery numbers in the order in which RC sent them. What was lost,
// trimmed or overtaken before the tap is stood in for by a copy from further on.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "testbench/tools/replay/frame_info.hpp"

namespace nim::replay {

class SendingOrder {
 public:
  using Frames = std::deque<sim::Ref<StoredFrame>>;

  /// As it is read ahead.
  void admit(const sim::Ref<StoredFrame>& frame);
  /// Settles the turn of the first frame, and puts before it the stand-ins for what it has passed.
  void arrange(Frames& ahead);
  [[nodiscard]] bool is_in_use() const { return !streams_.empty(); }

 private:
  struct Stream {
    std::multimap<std::uint32_t, sim::Ref<StoredFrame>> copies;  ///< Read ahead, by number.
    std::optional<wire::DeliveryNumber> next;
    std::optional<Psn> newest_psn;
    // Of the newest first copy.
    std::uint32_t sent_ns = 0;
    Time seen;

    /// The first to have left.
    [[nodiscard]] const StoredFrame* earliest(wire::DeliveryNumber number) const;
    void move_on(const FrameInfo& frame);
  };
  using IpBytes = decltype(wire::IpAddress::bytes);
  /// From where, to where, and whether of responses.
  using Name = std::tuple<IpBytes, IpBytes, Qpn, bool>;

  [[nodiscard]] static Name name_of(const FrameInfo& frame);
  void arrange_numbered(StoredFrame& frame, const wire::DeliveryHeader& header, Stream& stream);
  /// An ACK shows that the responses before its PSN were sent.
  void arrange_before_ack(const FrameInfo& ack, Stream& stream);
  void stand_in(const StoredFrame& copy, const FrameInfo& before, Stream& stream);

  std::map<Name, Stream> streams_;
  std::vector<sim::Ref<StoredFrame>> stand_ins_;
  std::size_t arranged_ = 0;  ///< The frames at the front that have had their turn settled.
};

}  // namespace nim::replay
