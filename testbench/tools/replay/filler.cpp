#include "testbench/tools/replay/filler.hpp"

#include <algorithm>
#include <vector>

#include "nim/wire/build.hpp"

namespace nim::replay {
namespace {

using wire::Operation;

/// Where `data` is shorter than `payload`, the frame is as if cut off behind its headers.
StoredFrame rebuilt(const FrameInfo& model, const wire::TransportHeaders& headers, Bytes payload,
                    std::span<const std::uint8_t> data) {
  const wire::Route& route = model.parsed.route;
  const std::size_t length = wire::roce_frame_length(route, headers.opcode, payload.value);
  const std::size_t offset = wire::roce_header_length(route, headers.opcode);
  std::vector<std::uint8_t> bytes(length);
  wire::write_roce_headers(bytes, route, headers, payload.value);
  std::ranges::copy(data, std::span(bytes).subspan(offset).begin());
  wire::seal_roce_frame(bytes, offset + payload.value);
  bytes.resize(data.size() < payload.value ? offset : length);
  return {{.number = model.number,
           .time = model.time,
           .length = {length},
           .parsed = wire::parse_frame(bytes, length, length)},
          sim::Payload::copy_of(bytes)};
}

StoredFrame frame_like(const FrameInfo& model, wire::Opcode opcode, Psn psn, Bytes payload,
                       bool asks) {
  return rebuilt(model,
                 {.opcode = opcode,
                  .ack_request = asks,
                  .partition_key = model.headers().partition_key,
                  .destination_qp = model.headers().destination_qp,
                  .psn = psn},
                 payload, std::vector<std::uint8_t>(payload.value));
}

}  // namespace

StoredFrame without_delivery_headers(const StoredFrame& request) {
  wire::TransportHeaders headers = request.headers();
  headers.delivery.reset();
  headers.telemetry.reset();
  return rebuilt(request, headers, {request.parsed.payload_length},
                 request.payload_in(request.stored.bytes()));
}

bool Filler::lead_up_to(const Sighting& request, const Connection& connection, const Send& send) {
  const FrameInfo& frame = *request.frame;
  const wire::OpcodeInfo& opcode = frame.opcode();
  // An empty WRITE needs no key, no receive and no data.
  const auto send_nothing = [&](Position at, bool asks) {
    send(frame_like(frame, wire::Opcode::rc_write_only, connection.psn_at(at), 0_B, asks));
  };
  has_filled_ |= request.unseen > 0;
  for (Position at = request.at - request.unseen; at < request.at; ++at) {
    if (!open_) {
      send_nothing(at, false);
      continue;
    }
    const bool is_write = open_->operation == Operation::write;
    const bool ends = is_write ? open_->left <= connection.mtu
                               : opcode.first || opcode.operation != open_->operation;
    const Bytes size = is_write && ends ? open_->left : connection.mtu;
    send(frame_like(frame, wire::rc_segment_opcode(open_->operation, false, ends),
                    connection.psn_at(at), size, false));
    open_ = ends ? std::nullopt : std::optional(Open{open_->operation, excess(open_->left, size)});
  }
  if (!opcode.first && !open_ && has_filled_) {
    send_nothing(request.at, frame.headers().ack_request);
    return false;
  }
  const Bytes left =
      opcode.first ? Bytes{frame.headers().reth.length} : open_.value_or(Open{}).left;
  open_ = opcode.last
              ? std::nullopt
              : std::optional(Open{opcode.operation, excess(left, {frame.parsed.payload_length})});
  return true;
}

}  // namespace nim::replay
