#include "testbench/workloads/nvmeof/pdu_end.hpp"

#include <algorithm>
#include <utility>

#include "testbench/workloads/nvmeof/field.hpp"

namespace nim::workloads::nvmeof {
namespace {

namespace pdu_field {
constexpr Field type{0, 1};
constexpr Field flags{1, 1};
constexpr Field header_length{2, 1};
constexpr Field data_offset{3, 1};
constexpr Field whole_length{4, 4};
constexpr Field command{8, 2};
constexpr Field transfer_tag{10, 2};
constexpr Field most_data{12, 4};  // In a connection response.
constexpr Field length{16, 4};
}  // namespace pdu_field

constexpr Bytes common_header = 8_B;

bool is_about_data(Pdu::Type type) { return type >= Pdu::Type::data_to_controller; }

sim::Payload header_of(const Pdu& pdu, Bytes data) {
  using enum Pdu::Type;
  constexpr unsigned last_data_pdu = 0x04;
  const Bytes without_capsule = is_about_data(pdu.type) ? 24_B : 128_B;
  const Bytes size = pdu.capsule.empty() ? without_capsule : common_header + pdu.capsule.size();
  sim::Payload header = sim::Payload::zeros(size);
  const std::span bytes = header.writable();
  pdu_field::type.put(bytes, static_cast<std::uint64_t>(pdu.type));
  pdu_field::header_length.put(bytes, size.value);
  pdu_field::data_offset.put(bytes, data > 0_B ? size.value : 0);
  pdu_field::whole_length.put(bytes, (size + data).value);
  pdu.capsule.copy_to(bytes.subspan(common_header.value));
  if (pdu.type == connection_response) {
    pdu_field::most_data.put(bytes, largest_transfer.value);
  } else if (is_about_data(pdu.type)) {
    pdu_field::flags.put(bytes, pdu.type == ready_to_transfer ? 0 : last_data_pdu);
    pdu_field::command.put(bytes, pdu.command.value);
    pdu_field::transfer_tag.put(bytes, pdu.type == data_to_host ? 0 : pdu.command.value);
    pdu_field::length.put(bytes, pdu.length.value);
  }
  return header;
}

}  // namespace

void PduEnd::send(const Pdu& pdu, const sim::Payload& data, bool push) {
  queue(header_of(pdu, data.size()), push && data.empty());
  if (!data.empty()) {
    queue(data, push);
  }
  wake(thread().now());
}

Bytes PduEnd::header_left() const {
  return header_.size() < common_header
             ? common_header - header_.size()
             : excess(Bytes{pdu_field::header_length.get<std::uint64_t>(header_.bytes())},
                      header_.size());
}

void PduEnd::begin_pdu() {
  const std::span bytes = header_.bytes();
  pdu_ = {pdu_field::type.get<Pdu::Type>(bytes)};
  if (is_about_data(pdu_.type)) {
    pdu_.command = {pdu_field::command.get<std::uint16_t>(bytes)};
    pdu_.length = {pdu_field::length.get<std::uint64_t>(bytes)};
  } else {
    pdu_.capsule = header_.slice(common_header, header_.size() - common_header);
  }
  data_size_ = Bytes{pdu_field::whole_length.get<std::uint64_t>(bytes)} - header_.size();
  data_read_ = 0_B;
  expected_ = data_size_ > 0_B ? expected_in(pdu_) : std::nullopt;
}

void PduEnd::take_data(const sim::Payload& part) {
  if (expected_) {
    node().data_check.expect(part.holds({expected_->stream, expected_->offset + data_read_}));
    node().data_check.bytes_checked += part.size();
  } else {
    data_.append(part.as_bytes());
  }
  data_read_ += part.size();
}

void PduEnd::on_data(const sim::Payload& data) {
  for (Bytes at; at < data.size();) {
    const bool is_header = header_left() > 0_B;
    const Bytes wanted = is_header ? header_left() : data_size_ - data_read_;
    const sim::Payload part = data.slice(at, std::min(wanted, data.size() - at));
    at += part.size();
    if (!is_header) {
      take_data(part);
    } else if (header_.append(part.as_bytes()); header_left() == 0_B) {
      begin_pdu();
    }
    if (header_left() == 0_B && data_read_ == data_size_) {
      header_ = {};
      on_pdu(pdu_, data_size_, std::exchange(data_, {}));
    }
  }
}

}  // namespace nim::workloads::nvmeof
