// Entries are built from 16 B segments, in the style of mlx5. Fields are big-endian.
#include "nim/sim/work_queue.hpp"

#include <algorithm>

#include <boost/endian/conversion.hpp>

namespace nim {
namespace {

using boost::endian::load_big_u24;
using boost::endian::load_big_u32;
using boost::endian::load_big_u64;
using boost::endian::store_big_u24;
using boost::endian::store_big_u32;
using boost::endian::store_big_u64;

constexpr std::size_t segment = 16;
constexpr std::size_t length_field = 4;

// The control segment, which opens with a doorbell. Then the remote address or the datagram's
// target, and an atomic's operands, where there are any. Then any inline data, and the list.
constexpr std::size_t wqe_opcode = 8;
constexpr std::size_t wqe_blocks = 9;
constexpr std::size_t wqe_flags = 10;
constexpr std::size_t wqe_entries = 11;
constexpr std::size_t wqe_immediate = 12;
enum class WqeFlag : std::uint8_t { inline_data, signalled, fenced, solicited, datagram, repeat };

constexpr std::size_t cqe_source_qp = 24;
constexpr std::size_t cqe_psn = 28;
constexpr std::size_t cqe_immediate = 36;
constexpr std::size_t cqe_size = 44;
constexpr std::size_t cqe_flags = 50;
constexpr std::size_t cqe_status = 51;
constexpr std::size_t cqe_doorbell = 52;
constexpr std::size_t cqe_opcode = 63;
enum class CqeFlag : std::uint8_t { solicited, immediate, invalidated, bad_checksum };

template <class Flag>
void put(std::uint8_t& flags, Flag flag, bool value) {
  flags |= static_cast<std::uint8_t>((value ? 1U : 0U) << static_cast<unsigned>(flag));
}

template <class Flag>
bool has(std::uint8_t flags, Flag flag) {
  return ((flags >> static_cast<unsigned>(flag)) & 1U) != 0;
}

bool names_remote_memory(WorkOpcode opcode) {
  return !is_send(opcode) && !is_receive(opcode) && opcode != WorkOpcode::tso;
}

/// In whole segments.
std::size_t inline_bytes(const sim::Payload& data) {
  return data.empty() ? 0 : segment * ceil_div(Bytes{length_field} + data.size(), Bytes{segment});
}

std::size_t data_segment(WorkOpcode opcode, bool datagram) {
  if (is_atomic(opcode)) {
    return 3 * segment;
  }
  return datagram || names_remote_memory(opcode) ? 2 * segment : segment;
}

void store(const Doorbell& doorbell, std::span<std::uint8_t> bytes) {
  bytes[0] = doorbell.epoch.value;
  store_big_u24(&bytes[1], doorbell.queue);
  store_big_u32(&bytes[4], doorbell.count);
}

}  // namespace

Bytes total_size(const BufferList& list) {
  Bytes total;
  for (const Buffer& buffer : list) {
    total += buffer.size;
  }
  return total;
}

BufferList part_of(const BufferList& list, Bytes offset, Bytes size) {
  BufferList part;
  for (const Buffer& buffer : list) {
    const Bytes taken = std::min(size, excess(buffer.size, offset));
    if (taken > 0_B) {
      part.push_back(buffer.part(offset, taken));
    }
    offset = excess(offset, buffer.size);
    size -= taken;
  }
  return part;
}

Bytes max_inline(WorkOpcode opcode, bool datagram) {
  return (ring_block * max_wqe_blocks) - Bytes{data_segment(opcode, datagram) + length_field};
}

std::uint8_t receive_blocks(std::size_t list_entries) {
  return static_cast<std::uint8_t>(ceil_div(Bytes{segment * (1 + list_entries)}, ring_block));
}

std::uint32_t Wqe::blocks() const {
  const Bytes data{inline_bytes(inline_data) + (segment * local.size())};
  const Bytes length = Bytes{data_segment(opcode, target.has_value())} + data;
  return std::max<std::uint32_t>(least_blocks,
                                 static_cast<std::uint32_t>(ceil_div(length, ring_block)));
}

sim::Payload Wqe::encode() const {
  sim::Payload encoded = sim::Payload::zeros(ring_block * blocks());
  const std::span<std::uint8_t> bytes = encoded.writable();
  store({qp.value, index, epoch}, bytes);
  bytes[wqe_opcode] = static_cast<std::uint8_t>(opcode);
  bytes[wqe_blocks] = static_cast<std::uint8_t>(encoded.size() / ring_block);
  bytes[wqe_entries] = static_cast<std::uint8_t>(local.size());
  put(bytes[wqe_flags], WqeFlag::inline_data, !inline_data.empty());
  put(bytes[wqe_flags], WqeFlag::signalled, signalled);
  put(bytes[wqe_flags], WqeFlag::fenced, fenced);
  put(bytes[wqe_flags], WqeFlag::solicited, solicited);
  put(bytes[wqe_flags], WqeFlag::datagram, target.has_value());
  put(bytes[wqe_flags], WqeFlag::repeat, is_repeat);
  store_big_u32(&bytes[wqe_immediate],
                opcode == WorkOpcode::send_invalidate ? remote_key.value : immediate);
  if (target) {
    store_big_u32(&bytes[segment], target->address.value);
    store_big_u32(&bytes[segment + 4], target->qp.value);
    store_big_u32(&bytes[segment + 8], target->key.value);
  } else if (names_remote_memory(opcode)) {
    store_big_u64(&bytes[segment], remote_address.value);
    store_big_u32(&bytes[segment + 8], remote_key.value);
  }
  if (is_atomic(opcode)) {
    store_big_u64(&bytes[2 * segment], swap_or_add);
    store_big_u64(&bytes[(2 * segment) + 8], compare);
  }
  std::span<std::uint8_t> data = bytes.subspan(data_segment(opcode, target.has_value()));
  if (!inline_data.empty()) {
    store_big_u32(data.data(), static_cast<std::uint32_t>(inline_data.size().value));
    inline_data.copy_to(data.subspan(length_field));
    data = data.subspan(inline_bytes(inline_data));
  }
  for (const Buffer& buffer : local) {
    store_big_u32(data.data(), static_cast<std::uint32_t>(buffer.size.value));
    store_big_u32(&data[4], buffer.key.value);
    store_big_u64(&data[8], buffer.address.value);
    data = data.subspan(segment);
  }
  return encoded;
}

Bytes Wqe::encoded_size(std::span<const std::uint8_t> bytes) {
  return ring_block * bytes[wqe_blocks];
}

Wqe Wqe::decode(const sim::Payload& bytes) {
  const std::span<const std::uint8_t> in = bytes.bytes();
  const Doorbell head = Doorbell::decode(in);
  const std::uint8_t flags = in[wqe_flags];
  Wqe wqe{.opcode = static_cast<WorkOpcode>(in[wqe_opcode]),
          .epoch = head.epoch,
          .signalled = has(flags, WqeFlag::signalled),
          .fenced = has(flags, WqeFlag::fenced),
          .solicited = has(flags, WqeFlag::solicited),
          .is_repeat = has(flags, WqeFlag::repeat),
          .least_blocks = in[wqe_blocks],
          .qp{head.queue},
          .index = head.count};
  (wqe.opcode == WorkOpcode::send_invalidate ? wqe.remote_key.value : wqe.immediate) =
      load_big_u32(&in[wqe_immediate]);
  if (has(flags, WqeFlag::datagram)) {
    wqe.target = {{load_big_u32(&in[segment])},
                  {load_big_u32(&in[segment + 4])},
                  {load_big_u32(&in[segment + 8])}};
  } else if (names_remote_memory(wqe.opcode)) {
    wqe.remote_address = {load_big_u64(&in[segment])};
    wqe.remote_key = {load_big_u32(&in[segment + 8])};
  }
  if (is_atomic(wqe.opcode)) {
    wqe.swap_or_add = load_big_u64(&in[2 * segment]);
    wqe.compare = load_big_u64(&in[(2 * segment) + 8]);
  }
  std::size_t data = data_segment(wqe.opcode, wqe.target.has_value());
  if (has(flags, WqeFlag::inline_data)) {
    wqe.inline_data = bytes.slice(Bytes{data + length_field}, Bytes{load_big_u32(&in[data])});
    data += inline_bytes(wqe.inline_data);
  }
  for (std::uint8_t entry = 0; entry < in[wqe_entries]; ++entry, data += segment) {
    wqe.local.push_back(
        {{load_big_u64(&in[data + 8])}, {load_big_u32(&in[data])}, {load_big_u32(&in[data + 4])}});
  }
  return wqe;
}

sim::Payload Cqe::encode() const {
  sim::Payload encoded = sim::Payload::zeros(ring_block);
  const std::span<std::uint8_t> bytes = encoded.writable();
  store_big_u32(&bytes[cqe_source_qp], source_qp.value);
  store_big_u32(&bytes[cqe_psn], psn.value());
  store_big_u32(&bytes[cqe_immediate], invalidated ? invalidated->value : immediate.value_or(0));
  store_big_u32(&bytes[cqe_size], static_cast<std::uint32_t>(size.value));
  put(bytes[cqe_flags], CqeFlag::solicited, solicited);
  put(bytes[cqe_flags], CqeFlag::immediate, immediate.has_value());
  put(bytes[cqe_flags], CqeFlag::invalidated, invalidated.has_value());
  put(bytes[cqe_flags], CqeFlag::bad_checksum, bad_checksum);
  bytes[cqe_status] = static_cast<std::uint8_t>(status);
  store({qp.value, index, epoch}, bytes.subspan(cqe_doorbell));
  bytes[cqe_opcode] = static_cast<std::uint8_t>(opcode);
  return encoded;
}

Cqe Cqe::decode(std::span<const std::uint8_t> bytes) {
  const Doorbell request = Doorbell::decode(bytes.subspan(cqe_doorbell));
  Cqe cqe{.qp{request.queue},
          .opcode = static_cast<WorkOpcode>(bytes[cqe_opcode]),
          .status = static_cast<CompletionStatus>(bytes[cqe_status]),
          .size{load_big_u32(&bytes[cqe_size])},
          .index = request.count,
          .epoch = request.epoch,
          .solicited = has(bytes[cqe_flags], CqeFlag::solicited),
          .source_qp{load_big_u32(&bytes[cqe_source_qp])},
          .psn = Psn{load_big_u32(&bytes[cqe_psn])},
          .bad_checksum = has(bytes[cqe_flags], CqeFlag::bad_checksum)};
  if (has(bytes[cqe_flags], CqeFlag::immediate)) {
    cqe.immediate = load_big_u32(&bytes[cqe_immediate]);
  }
  if (has(bytes[cqe_flags], CqeFlag::invalidated)) {
    cqe.invalidated = MemoryKey{load_big_u32(&bytes[cqe_immediate])};
  }
  return cqe;
}

bool Cqe::is_valid(std::span<const std::uint8_t> bytes) { return bytes[cqe_opcode] != 0; }

sim::Payload Event::encode() const {
  sim::Payload encoded = sim::Payload::zeros(ring_block);
  store_big_u32(encoded.writable().data(), subject);
  encoded.writable()[cqe_opcode] = static_cast<std::uint8_t>(kind);
  return encoded;
}

Event Event::decode(std::span<const std::uint8_t> bytes) {
  return {static_cast<Kind>(bytes[cqe_opcode]), load_big_u32(bytes.data())};
}

sim::Payload Doorbell::encode() const {
  sim::Payload encoded = sim::Payload::allocate(8_B);
  store(*this, encoded.writable());
  return encoded;
}

Doorbell Doorbell::decode(std::span<const std::uint8_t> bytes) {
  return {.queue = load_big_u24(&bytes[1]), .count = load_big_u32(&bytes[4]), .epoch{bytes[0]}};
}

sim::Payload host_word(std::uint64_t value) {
  sim::Payload word = sim::Payload::allocate(atomic_size);
  boost::endian::store_little_u64(word.writable().data(), value);
  return word;
}

std::uint64_t value_of_word(const sim::Payload& word) {
  return boost::endian::load_little_u64(word.as_bytes().bytes().data());
}

}  // namespace nim
