// Any bytes as a frame: through the parser, the CM decoder, a switch's parser and ECN marking.
#include <algorithm>
#include <boost/endian/conversion.hpp>
#include <vector>

#include "nim/wire/cm.hpp"
#include "nim/wire/congestion.hpp"
#include "nim/wire/parse.hpp"
#include "nim/wire/switch_headers.hpp"
#include "testbench/tests/fuzz/require.hpp"

namespace nim::fuzz {
namespace {

using Frame = std::vector<std::uint8_t>;

constexpr std::size_t longest_frame = 16'384;

void check_cm(std::span<const std::uint8_t> payload) {
  namespace cm = wire::cm;
  const auto decoded = cm::decode(payload);
  const auto* const message = std::get_if<cm::Message>(&decoded);
  if (message == nullptr) {
    require(!name_of(std::get<cm::MadDefect>(decoded)).empty(), "a CM defect has a name");
    return;
  }
  require(cm::decode(cm::encode(*message)) == decoded, "a CM message survives encoding");
  if (const auto* const request = std::get_if<cm::Request>(&message->body)) {
    const auto header = cm::decode_ip_request(request->private_data);
    require(!header || cm::decode_ip_request(cm::encode(*header)) == header,
            "an IP CM header survives encoding");
  }
}

void check_marking(Frame frame, std::size_t length, const wire::ParsedFrame& before) {
  const Frame original = frame;
  const bool marked = wire::mark_congestion(frame);
  require(marked || frame == original, "a frame that cannot be marked stays as it is");
  if (before.defect != wire::Defect::none || !before.is_ip) {
    return;
  }
  require(marked == (before.route.ecn != wire::Ecn{}), "just the ECN-capable frames are marked");
  const wire::ParsedFrame after = wire::parse_frame(frame, length, longest_frame);
  require(after.defect == wire::Defect::none && after.icrc == before.icrc &&
              after.route.dscp == before.route.dscp,
          "marking does no harm");
  require(!marked || after.route.ecn == wire::Ecn::congestion, "a mark can be read back");
}

/// Each frame has an allocation of just its size, so that any read beyond it is seen.
void check(const Frame& frame, std::size_t length) {
  const wire::ParsedFrame parsed = wire::parse_frame(frame, length, longest_frame);
  require(!name_of(parsed.defect).empty(), "a defect has a name");
  const wire::SwitchHeaders headers = wire::read_switch_headers(frame);
  if (parsed.names_qp() && parsed.defect == wire::Defect::none) {
    const std::size_t end = std::size_t{parsed.payload_offset} + parsed.payload_length;
    require(parsed.has_bth && parsed.payload_offset <= frame.size() && end + 4 <= length,
            "the payload and the ICRC lie within the frame");
    require(frame.size() < length || parsed.icrc == wire::IcrcResult::good ||
                parsed.kind == wire::FrameKind::trimmed,
            "a whole frame passes only with a good ICRC, or trimmed");
    require(headers.roce, "a switch takes for RoCE what the parser does");
    const auto payload = std::span{frame}.first(std::min(end, frame.size()));
    check_cm(Frame(payload.begin() + parsed.payload_offset, payload.end()));
  }
  check_marking(frame, length, parsed);
}

/// As if an IPv4 header of 20 bytes began at `start`. Few mutations would get past it otherwise.
Frame with_ip_checksum(Frame frame, std::size_t start) {
  boost::endian::store_big_u16(&frame[start + 10], 0);
  unsigned sum = 0;
  for (std::size_t word = start; word < start + 20; word += 2) {
    sum += boost::endian::load_big_u16(&frame[word]);
  }
  const auto checksum = static_cast<std::uint16_t>(0xFFFFU - (sum % 0xFFFFU));
  boost::endian::store_big_u16(&frame[start + 10], checksum);
  return frame;
}

void check_whole_and_cut(const Frame& frame) {
  check(frame, std::max(frame.size(), wire::min_frame_bytes));
  // Without its last byte the ICRC is unchecked, which opens the way to all that follows it.
  if (!frame.empty()) {
    check({frame.begin(), frame.end() - 1}, frame.size());
    const std::size_t snap_length = std::min<std::size_t>(frame.front(), frame.size());
    check({frame.data(), frame.data() + snap_length}, frame.size());
  }
}

}  // namespace
}  // namespace nim::fuzz

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer calls it
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace nim::fuzz;
  const Frame frame(data, data + size);
  check_whole_and_cut(frame);
  for (const std::size_t start : {14U, 18U, 22U}) {  // Behind 0, 1 or 2 tags.
    if (start + 20 <= size && frame[start] == 0x45) {
      check_whole_and_cut(with_ip_checksum(frame, start));
    }
  }
  return 0;
}
