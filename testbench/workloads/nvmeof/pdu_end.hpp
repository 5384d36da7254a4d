// One end of an NVMe/TCP connection: PDUs to a stream and back. It has no digests and no padding.
#pragma once

#include <cstdint>

#include "testbench/workloads/nvmeof/capsules.hpp"
#include "testbench/workloads/tcp/end.hpp"

namespace nim::workloads::nvmeof {

struct Pdu {
  enum class Type : std::uint8_t {
    connection_request = 0,
    connection_response = 1,
    command = 4,
    response = 5,
    data_to_controller = 6,
    data_to_host = 7,
    ready_to_transfer = 9,
  };

  Type type{};
  sim::Payload capsule;  ///< Of a command or a response, without any data.
  // Of the last three. A command's data is one PDU.
  CommandId command;
  Bytes length;
};

class PduEnd : public tcp::End {
 public:
  using End::End;

 protected:
  /// With those that its thread adds in the same turn. Without `push`, another follows at once.
  void send(const Pdu& pdu, const sim::Payload& data = {}, bool push = true);

 private:
  /// Returns what its data is to be. Without that, `on_pdu` gets the data.
  [[nodiscard]] virtual std::optional<sim::Content> expected_in(const Pdu& pdu) = 0;
  /// Once its data, of `size`, is read too.
  virtual void on_pdu(const Pdu& pdu, Bytes size, const sim::Payload& data) = 0;

  void on_data(const sim::Payload& data) final;
  [[nodiscard]] Bytes header_left() const;
  void begin_pdu();
  void take_data(const sim::Payload& part);

  sim::Payload header_;
  Pdu pdu_;
  std::optional<sim::Content> expected_;
  sim::Payload data_;
  Bytes data_size_;
  Bytes data_read_;
};

}  // namespace nim::workloads::nvmeof
