#include "testbench/workloads/frame_stream.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <boost/endian/conversion.hpp>
#include <nlohmann/json.hpp>

#include "nim/wire/build.hpp"
#include "testbench/system/node.hpp"

namespace nim::workloads {
namespace {

constexpr std::uint16_t discard_port = 9;
// After the Ethernet, IPv4 and UDP headers: the stream's number, the frame's, then a pattern.
constexpr std::size_t number_offset = 42;
constexpr std::size_t sequence_offset = number_offset + 2;
constexpr std::size_t pattern_offset = sequence_offset + 8;

}  // namespace

FrameStream::FrameStream(FramesConfig config, std::uint16_t number, Time warmup,
                         DataCheck& data_check)
    : config_(std::move(config)), number_(number), warmup_(warmup), data_check_(&data_check) {
  const PortId in{static_cast<std::uint8_t>(config_.port)};
  const bool to_host = config_.to == FrameTarget::host;
  const system::NodeId target = to_host ? system::NodeId{0} : system::tester_node;
  const PortId target_port = to_host ? in : PortId{static_cast<std::uint8_t>(1 - in.value)};
  route_ = {.destination_mac = system::mac_of(target, target_port),
            .source_mac = system::mac_of(system::tester_node, in),
            .source_ip = system::ip_of(system::tester_node, in, wire::IpVersion::v4),
            .destination_ip = system::ip_of(target, target_port, wire::IpVersion::v4),
            .dscp = static_cast<std::uint8_t>(config_.priority * 8),
            .ecn = wire::Ecn::not_capable};
}

Time FrameStream::next_due() const {
  return sent_ == config_.count ? Time::never()
                                : config_.start + (config_.interval.value_or(Time{}) * sent_);
}

sim::Payload FrameStream::build(std::uint64_t sequence) const {
  sim::Payload frame = sim::Payload::allocate(config_.size - Bytes{wire::fcs_bytes});
  const std::span<std::uint8_t> bytes = frame.writable();
  wire::write_udp_frame(bytes, route_, discard_port);
  boost::endian::store_big_u16(&bytes[number_offset], number_);
  boost::endian::store_big_u64(&bytes[sequence_offset], sequence);
  sim::generate({number_, config_.size * sequence}, bytes.subspan(pattern_offset));
  return frame;
}

Frame FrameStream::take_next() {
  sim::Payload bytes = build(sent_++);
  return {.length = bytes.size(),
          .stored = std::move(bytes),
          .tag{.kind = FrameTag::Kind::test_frame, .source = number_}};
}

std::optional<std::uint16_t> FrameStream::number_in(std::span<const std::uint8_t> frame) {
  if (frame.size() < pattern_offset) {
    return std::nullopt;
  }
  return boost::endian::load_big_u16(&frame[number_offset]);
}

void FrameStream::on_departed(const FrameTransfer& transfer) {
  if (transfer.frame.tag.source == number_) {
    departures_.push_back(transfer.at);
  }
}

void FrameStream::on_delivered(std::span<const std::uint8_t> frame, Time time) {
  const std::uint64_t sequence = boost::endian::load_big_u64(&frame[sequence_offset]);
  data_check_->bytes_checked += Bytes{frame.size()};
  const sim::Payload expected = build(sequence);
  if (sequence < next_expected_ || sequence >= sent_ ||
      !std::ranges::equal(frame, expected.bytes())) {
    ++data_check_->mismatches;
    return;
  }
  for (; next_expected_ <= sequence; ++next_expected_) {
    last_ = {departures_.at(0), time};
    departures_.pop_front();
  }
  ++delivered_;
  // The rate to the host also rests on departures, so those of the warm-up must stay out.
  if ((config_.to == FrameTarget::host ? last_.departed : time) >= warmup_) {
    first_measured_ = measured_++ == 0 ? last_ : first_measured_;
  }
}

void FrameStream::on_forwarded(const FrameTransfer& transfer) {
  if (transfer.at >= warmup_ && transfer.frame.timeline) {
    port_to_port_.add(*transfer.frame.timeline, transfer.at);
  }
}

Time FrameStream::longest_silence() const {
  return config_.start + config_.interval.value_or(Time{});
}

std::pair<Time, Time> FrameStream::active() const {
  return {config_.start,
          delivered_ > 0 && sent_ == config_.count ? last_.delivered : Time::never()};
}

void FrameStream::describe_unfinished(std::vector<std::string>& out) const {
  if (sent_ < config_.count) {
    out.push_back(fmt::format("workload {}: {} of {} frames are unsent", config_.name,
                              config_.count - sent_, config_.count));
  }
}

void FrameStream::measure(nlohmann::ordered_json& report) const {
  nlohmann::ordered_json& entry = report["workloads"][config_.name];
  entry["frames_sent"] = sent_;
  entry["frames_delivered"] = delivered_;
  entry["frames_dropped"] = sent_ - delivered_;
  // From the first delivery to the last, which spans one frame fewer than came.
  const std::uint64_t frames = std::max<std::uint64_t>(measured_, 1) - 1;
  const Bytes wire_cost = config_.size + Bytes{wire::preamble_bytes + wire::gap_bytes};
  Time span = measured_ == 0 ? Time{} : last_.delivered - first_measured_.delivered;
  if (config_.to == FrameTarget::host && measured_ > 0) {
    // The host can take a backlog faster than it came, which says nothing of the wire.
    span = std::max(span, last_.departed - first_measured_.departed);
  }
  entry["frames_per_s"] = per_second(static_cast<double>(frames), span);
  entry["wire_gbps"] = gbps(wire_cost * frames, span);
  port_to_port_.measure(entry);
}

}  // namespace nim::workloads
