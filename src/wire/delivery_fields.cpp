#include "delivery_fields.hpp"

#include <algorithm>

namespace nim::wire::delivery {
namespace {

constexpr unsigned resent_flag = 0x20;
constexpr unsigned wants_receipt_flag = 0x10;
// A receipt has these in the places of `selective_flag` and `wants_receipt_flag`, and below.
constexpr unsigned of_responses_flag = 0x40;
constexpr unsigned marked_flag = 0x10;
constexpr unsigned trimmed_flag = 0x08;

constexpr unsigned flags_shift = 24;
constexpr unsigned time_shift = 44;
constexpr unsigned busy_shift = 24;
constexpr unsigned queue_shift = 8;

constexpr unsigned flag_if(bool condition, unsigned flag) { return condition ? flag : 0; }

/// Only a WRITE's first packet has a RETH in RC.
bool adds_reth(const OpcodeInfo& opcode) {
  return opcode.operation == Operation::write && !opcode.reth;
}

void write_header(FieldWriter& out, const DeliveryHeader& header, unsigned flags) {
  flags |= flag_if(header.selective, selective_flag) | flag_if(header.resent, resent_flag) |
           flag_if(header.wants_receipt, wants_receipt_flag);
  out.u32((flags << flags_shift) | header.number.value());
  out.u32(header.sent_ns);
  out.u16(header.behind);
  out.u16(header.receive);
}

DeliveryHeader read_header(FieldReader& in, std::uint32_t opening) {
  const unsigned flags = opening >> flags_shift;
  return {.selective = (flags & selective_flag) != 0,
          .resent = (flags & resent_flag) != 0,
          .wants_receipt = (flags & wants_receipt_flag) != 0,
          .number = DeliveryNumber{opening},
          .sent_ns = in.u32(),
          .behind = in.u16(),
          .receive = in.u16()};
}

void write_receipt(FieldWriter& out, const Receipt& receipt, unsigned flags) {
  flags |= flag_if(receipt.of_responses, of_responses_flag) | flag_if(receipt.resent, resent_flag) |
           flag_if(receipt.marked, marked_flag) | flag_if(receipt.trimmed, trimmed_flag);
  out.u32((flags << flags_shift) | receipt.number.value());
  out.u32(receipt.sent_ns);
  out.u32((unsigned{receipt.entropy_count} << flags_shift) | receipt.cumulative.value());
  out.u16(receipt.window);
  out.u16(receipt.bitmap_offset);
  out.u64(receipt.bitmap);
  out.u16(receipt.lateness);
  out.u16(0);
  for (const Entropy entropy : receipt.entropies) {
    out.u16(entropy.value);
  }
}

Receipt read_receipt(FieldReader& in, std::uint32_t opening) {
  const unsigned flags = opening >> flags_shift;
  Receipt receipt{.of_responses = (flags & of_responses_flag) != 0,
                  .marked = (flags & marked_flag) != 0,
                  .trimmed = (flags & trimmed_flag) != 0,
                  .resent = (flags & resent_flag) != 0,
                  .number = DeliveryNumber{opening},
                  .sent_ns = in.u32()};
  const std::uint32_t word = in.u32();
  receipt.entropy_count = static_cast<std::uint8_t>(
      std::min<std::size_t>(word >> flags_shift, Receipt::most_entropies));
  receipt.cumulative = DeliveryNumber{word};
  receipt.window = in.u16();
  receipt.bitmap_offset = in.u16();
  receipt.bitmap = in.u64();
  receipt.lateness = in.u16();
  in.skip(2);
  for (Entropy& entropy : receipt.entropies) {
    entropy = {in.u16()};
  }
  return receipt;
}

Telemetry read_telemetry(FieldReader& in) {
  Telemetry telemetry{
      .count = static_cast<std::uint8_t>(std::min<std::size_t>(in.u8(), Telemetry::most_hops))};
  in.skip(word_bytes - 1);
  for (HopRecord& hop : telemetry.hops) {
    const std::uint64_t word = in.u64();
    hop = {.time_ns = static_cast<std::uint32_t>(word >> time_shift),
           .busy_ns = static_cast<std::uint32_t>((word >> busy_shift) % HopRecord::wrap_ns),
           .queue = static_cast<std::uint16_t>(word >> queue_shift),
           .port = static_cast<std::uint8_t>(word)};
  }
  return telemetry;
}

}  // namespace

std::size_t length_of(Opcode plain, bool selective, bool telemetry) {
  const std::size_t echo = telemetry ? telemetry_bytes : 0;
  if (has_receipt(plain)) {
    return receipt_bytes + echo;
  }
  const OpcodeInfo& opcode = info(plain);
  return header_bytes + echo + (selective && adds_reth(opcode) ? reth_bytes : 0) +
         (selective && opcode.operation == Operation::send ? word_bytes : 0);
}

std::size_t length_of(const TransportHeaders& headers) {
  return headers.has_delivery_headers()
             ? length_of(headers.opcode, headers.is_selective(), headers.telemetry.has_value())
             : 0;
}

void write(FieldWriter& out, const HopRecord& hop) {
  out.u64((std::uint64_t{hop.time_ns % HopRecord::wrap_ns} << time_shift) |
          (std::uint64_t{hop.busy_ns % HopRecord::wrap_ns} << busy_shift) |
          (std::uint64_t{hop.queue} << queue_shift) | hop.port);
}

void write(FieldWriter& out, const TransportHeaders& headers) {
  const unsigned flags = flag_if(headers.telemetry.has_value(), telemetry_flag);
  if (has_receipt(headers.opcode)) {
    write_receipt(out, headers.receipt.value_or(Receipt{}), flags);
  } else {
    write_header(out, headers.delivery.value_or(DeliveryHeader{}), flags);
  }
  if (headers.telemetry) {
    out.u8(headers.telemetry->count);
    out.zeros(word_bytes - 1);
    for (const HopRecord& hop : headers.telemetry->hops) {
      write(out, hop);
    }
  }
  if (!headers.delivery || !headers.delivery->selective || has_receipt(headers.opcode)) {
    return;
  }
  if (const OpcodeInfo& opcode = info(headers.opcode); adds_reth(opcode)) {
    out.u64(headers.reth.address);
    out.u32(headers.reth.key.value);
    out.u32(headers.reth.length);
  } else if (opcode.operation == Operation::send) {
    out.u32(headers.delivery->offset);
  }
}

void read(FieldReader in, TransportHeaders& headers) {
  const std::uint32_t opening = in.u32();
  if (has_receipt(headers.opcode)) {
    headers.receipt = read_receipt(in, opening);
  } else {
    headers.delivery = read_header(in, opening);
  }
  if (((opening >> flags_shift) & telemetry_flag) != 0) {
    headers.telemetry = read_telemetry(in);
  }
  if (!headers.delivery || !headers.delivery->selective) {
    return;
  }
  if (const OpcodeInfo& opcode = info(headers.opcode); adds_reth(opcode)) {
    headers.reth = {.address = in.u64(), .key = {in.u32()}, .length = in.u32()};
  } else if (opcode.operation == Operation::send) {
    headers.delivery->offset = in.u32();
  }
}

}  // namespace nim::wire::delivery
