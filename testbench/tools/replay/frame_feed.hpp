// One pass over a capture: its frames, numbered, timed and parsed.
#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "testbench/capture/capture_reader.hpp"
#include "testbench/tools/replay/frame_info.hpp"
#include "testbench/tools/replay/sending_order.hpp"

namespace nim::replay {

/// The ICRC that a whole frame has, and the one that it should have.
[[nodiscard]] std::optional<std::pair<std::uint32_t, std::uint32_t>> icrcs_of(
    const wire::ParsedFrame& parsed, std::span<const std::uint8_t> bytes);

/// Gives the RoCEv2 and pause frames. Records that are a little out of time order are put in it.
/// Those with delivery numbers come in their `SendingOrder`.
class FrameFeed {
 public:
  struct Settings {
    const capture::Source& source;
    const std::set<FrameNumber>& lost;
    Bytes max_frame;
    bool keeps_payload = false;  ///< That of a datagram is always kept.
    std::size_t depth = 256;     ///< How many frames it reads ahead.
    /// Sees every record, in the order of the file.
    std::function<void(const FrameInfo&, const capture::CapturedFrame&)> on_read;
  };

  explicit FrameFeed(Settings settings)
      : settings_(std::move(settings)), reader_(settings_.source) {}

  /// Null at the end.
  [[nodiscard]] sim::Ref<StoredFrame> next();
  [[nodiscard]] const std::deque<sim::Ref<StoredFrame>>& ahead() const { return ahead_; }
  [[nodiscard]] const capture::CaptureReader& reader() const { return reader_; }

 private:
  [[nodiscard]] bool has_read_enough() const;
  /// False at the end.
  bool read();
  /// Returns the bytes as they were on the wire.
  std::span<const std::uint8_t> parse(const capture::CapturedFrame& captured, FrameInfo& frame);
  [[nodiscard]] Time time_of(const capture::CapturedFrame& captured);

  Settings settings_;
  capture::CaptureReader reader_;
  std::deque<sim::Ref<StoredFrame>> ahead_;
  Bytes bytes_ahead_;
  SendingOrder order_;
  FrameNumber records_ = 0;
  std::optional<std::chrono::nanoseconds> origin_;
  Time latest_;
  std::vector<std::uint8_t> mended_;
  bool has_ended_ = false;
};

}  // namespace nim::replay
